"""A motion's file, opened for the viewer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from kinecho.base.errors import InputError
from kinecho.kinematics.model import Model
from kinecho.retarget.carried import MotionKind, carried_robot, kind_of
from kinecho.retarget.motion import Motion
from kinecho.retarget.rejudging import Rejudge
from kinecho.retarget.review import Review, Trouble, carried_review
from kinecho.robots.catalog import load_robot
from kinecho.ui.drawing.looks import with_meshes
from kinecho.ui.drawing.picture import Picture
from kinecho.ui.viewer.clip import About, Moment, Point
from kinecho.ui.viewer.panels import Panel, Span
from kinecho.ui.viewer.scenes.arms import ArmScene
from kinecho.ui.viewer.scenes.bodies import BodyScene
from kinecho.ui.viewer.scenes.hands import HandScene
from kinecho.ui.viewer.scenes.robot import Robot, Style

NOTHING_TO_JUDGE = "It carries no person or targets to be judged against."
_JUDGED_NOW = "Its file holds no verdict for these joints, so it was judged just now, from what it carries."
_WITHIN_LIMITS = "Over the whole motion, every figure is within its limit."
_MARK_S = 1 / 60
"""A mark reaches this far past its first and last frame. Humanoids are judged at 30 frames a second."""


class Scene(Protocol):
    """What is drawn of one kind of motion."""

    robot: Robot

    def picture(self, row: int, style: Style) -> Picture:
        """Draw one row of the motion."""


SCENES: dict[MotionKind, Callable[[Motion, Model, Path], Scene]] = {
    "arm": ArmScene,
    "humanoid": BodyScene,
    "hand": HandScene,
}


class MotionClip:
    """The `Clip` of a motion."""

    def __init__(self, path: Path, robot: str | None = None, mesh_folders: Sequence[Path] = ()) -> None:
        """`robot` is drawn in place of the motion's own. Meshes that have moved are looked for in `mesh_folders`."""
        motion = Motion.load(path)
        if (np.diff(motion.t) < 0.0).any():
            raise InputError(f"{path}, at t", "its times step back", "Give each frame a later time than the last.")
        if robot is None:
            model = carried_robot(motion, path)
            description = with_meshes(model.description, mesh_folders)
            model = model if description is model.description else Model(description)
        else:
            model = load_robot(robot)
            without_maps = {key: text for key, text in motion.texts.items() if not key.endswith("_map")}
            motion = replace(motion, texts=without_maps)  # Its maps describe its own robot.
        self.scene = SCENES[kind_of(motion, model)](motion, model, path)
        self.t = motion.t
        self.looks = self.scene.robot.looks
        self.panels: dict[str, Panel] = {}
        self._subtitle = describe(motion)
        self._remark = ""
        self._review = carried_review(motion) or self._judge(motion, model, path)
        self._marks = self._review.marks if self._review else []
        self._marked_s = np.array([(mark.start_s - _MARK_S, mark.end_s + _MARK_S) for mark in self._marks]).reshape(
            -1, 2
        )

    def about(self) -> About:
        about = About(subtitle=self._subtitle, standing="unjudged", remark=self._remark, notes=self.looks.notes)
        review = self._review
        if review is None:
            return about
        name_of = self.scene.robot.name_of
        return replace(
            about,
            standing=review.verdict,
            remark=self._remark or ("" if review.causes else _WITHIN_LIMITS),
            causes=[Point(cause.text, cause.at_s) for cause in review.causes],
            guesses=review.notes,
            curves=review.curves,
            spans=[Span(x.start_s, x.end_s, f"{x.trouble}: {name_of(x.link)}", x.trouble) for x in review.marks],
        )

    def moment(self, row: int, *, collision: bool) -> Moment:
        troubles = defaultdict[Trouble, list[str]](list)
        starts_s, ends_s = self._marked_s.T
        for index in np.flatnonzero((starts_s <= self.t[row]) & (self.t[row] <= ends_s)):
            mark = self._marks[index]
            troubles[mark.trouble].append(mark.link)
        named = {trouble: sorted(set(map(self.scene.robot.name_of, links))) for trouble, links in troubles.items()}
        return Moment(self.scene.picture(row, Style(collision, troubles)), named)

    def close(self) -> None:
        """It has nothing running."""

    def _judge(self, motion: Motion, model: Model, path: Path) -> Review | None:
        try:
            review = Rejudge(model).review(motion, path)
        except InputError as error:  # It can still be watched.
            self._remark = f"It cannot be judged: {error.cause}."
            return None
        self._remark = _JUDGED_NOW if review else NOTHING_TO_JUDGE
        return review


def describe(motion: Motion) -> str:
    """Return how a motion was made, in a few words."""
    method = motion.texts.get("method")
    parts = [f"by the {method} method" if method else "", motion.texts.get("tracked", "")]
    return ", ".join(filter(None, parts))
