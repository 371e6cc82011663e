"""A dataset's columns of state and action: their names, their meanings, and their values for a clip.

LeRobot, openpi and GR00T each can make `action` relative while they train, to the state at which a chunk of actions
begins, and none can tell that it was relative already. So relative actions get other columns, unless a user names them
as the action, in a format whose trainers never do that unasked.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Indices
from kinecho.datasets.clips import Clip
from kinecho.datasets.naming import Naming
from kinecho.datasets.options import ActionChoice
from kinecho.datasets.person import PERSON_COLUMNS
from kinecho.datasets.rig_kinematics import RigKinematics
from kinecho.datasets.shape import Shape
from kinecho.datasets.tips import TipSpan, relative_tip_rows, tip_rows, tip_spans

STATE = "observation.state"
ACTION = "action"
OBJECTS = "observation.environment_state"
STATE_TIPS = "observation.tips"
ACTION_TIPS = "action.tips"
RELATIVE_ACTION = "action.relative"
RELATIVE_TIPS = "action.relative_tips"

_OBJECT_AXES = ("x", "y", "z", "qw", "qx", "qy", "qz")
_TIP_FORM = (
    "x, y and z in metres, then the first two rows of the rotation matrix. After it comes a gripper's opening, "
    "from 0 (shut) to 1 (open), or a hand's joints in radians or metres. Those are absolute."
)
_TIPS_AS_STATE = {STATE: "observation.joints", STATE_TIPS: STATE}
_RENAMED: dict[ActionChoice, dict[str, str]] = {
    "joints": {},
    "tips": {ACTION: "action.joints", ACTION_TIPS: ACTION, **_TIPS_AS_STATE},
    "relative": {ACTION: "action.joints", RELATIVE_ACTION: ACTION},
    "relative-tips": {ACTION: "action.joints", RELATIVE_TIPS: ACTION, **_TIPS_AS_STATE},
}
"""LeRobot's policies learn from `observation.state` and `action` alone, so other columns can take those names."""


@dataclass(frozen=True, slots=True)
class Column:
    """What the numbers of one column are."""

    names: list[str]
    meaning: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Columns:
    """How a dataset shows its takes' joints."""

    shape: Shape
    naming: Naming
    kinematics: RigKinematics | None = None
    """That of the largest group of takes. None if nothing needs it."""
    tips: bool = False
    relative: bool = False
    action: ActionChoice = "joints"
    person: bool = False

    @property
    def order(self) -> Indices:
        """For each of the naming's columns, where its joint is among the rig's."""
        return np.array([self.shape.joint_names.index(joint) for joint in self.naming.joints], np.intp)

    @property
    def tip_spans(self) -> list[TipSpan]:
        """The layout of the columns of tips. It is empty if there are none."""
        return tip_spans(self.kinematics) if self.kinematics and self.tips else []

    def described(self) -> dict[str, Column]:
        """Return every column of state and action that the dataset has, by its name in LeRobot."""
        joints = [column.name for column in self.naming.columns]
        tips = [name for span in self.tip_spans for name in span.names]
        key = self._key
        columns = {
            ACTION: Column(joints, f"The commanded joints, absolute, in {self.naming.units}."),
            STATE: Column(joints, f"The measured joints, in {self.naming.units}."),
        }
        if self.shape.objects:
            poses = [f"{name}.{axis}" for name in self.shape.objects for axis in _OBJECT_AXES]
            slides = [f"{name}.pos" for name in self.shape.scene_joints]
            meaning = "Each object's pose in the rig's world, as metres and a quaternion."
            more = " Then each of the scene's hinges and slides, in radians or metres." if slides else ""
            columns[OBJECTS] = Column(poses + slides, meaning + more)
        if tips:
            for name, source in ((ACTION_TIPS, ACTION), (STATE_TIPS, STATE)):
                columns[name] = Column(tips, f"Each tip's pose in the rig's world at `{key(source)}`: {_TIP_FORM}")
        if self.relative:
            named = zip(joints, self._is_gripper(), strict=True)
            changes = [name if stays else name.rpartition(".")[0] + ".delta" for name, stays in named]
            meaning = f"`{key(ACTION)}` minus `{key(STATE)}` of the same row. A gripper's command stays absolute."
            columns[RELATIVE_ACTION] = Column(changes, meaning)
        if self.relative and tips:
            meaning = f"Each pose of `{key(ACTION_TIPS)}` in the frame of that of `{key(STATE_TIPS)}` in the same row"
            columns[RELATIVE_TIPS] = Column(tips, f"{meaning}: {_TIP_FORM}")
        if self.person:
            columns |= {name: Column(*column) for name, column in PERSON_COLUMNS.items()}
        return {key(name): column for name, column in columns.items()}

    def convert(self, clip: Clip, kinematics: RigKinematics | None) -> Clip:
        """Return a clip in the dataset's units, with the columns that follow from its joints.

        `kinematics` is that of the clip's own take, whose robots may be mounted elsewhere than the others'.
        """
        measured = clip.columns[STATE].astype(float)
        commanded = clip.columns[ACTION].astype(float)
        made: dict[str, NDArray[Any]] = {
            ACTION: self.naming.from_si(commanded[:, self.order]),
            STATE: self.naming.from_si(measured[:, self.order]),
        }
        if kinematics and self.tip_spans:
            made[ACTION_TIPS] = tip_rows(kinematics, commanded)
            made[STATE_TIPS] = tip_rows(kinematics, measured)
        if self.relative:
            made[RELATIVE_ACTION] = np.where(self._is_gripper(), made[ACTION], made[ACTION] - made[STATE])
        if self.relative and self.tip_spans:
            made[RELATIVE_TIPS] = relative_tip_rows(self.tip_spans, made[STATE_TIPS], made[ACTION_TIPS])
        columns = clip.columns | {name: rows.astype(np.float32) for name, rows in made.items()}
        return replace(clip, columns={self._key(name): rows for name, rows in columns.items()})

    def _key(self, name: str) -> str:
        return _RENAMED[self.action].get(name, name)

    def _is_gripper(self) -> list[bool]:
        assert self.kinematics is not None
        motors = {gripper.joint for gripper in self.kinematics.grippers.values()}
        return [joint in motors for joint in self.naming.joints]
