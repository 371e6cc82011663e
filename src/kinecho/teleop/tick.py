"""What `Session.step` returns."""

import io
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinecho.base.arrays import Array
from kinecho.control.cameras import Frame
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import TickRecord
from kinecho.rig.rig import Rig


class Tick:
    """One tick of a session: what the robot was told, where it is, and why any side is not following.

    Joints are in the order of `Session.joint_names`, in radians or metres. A pose is (7,): xyz and then wxyz, in the
    rig's world. Modes and reasons are strings, so `tick.modes["right"] == "following"` works.
    """

    def __init__(
        self,
        rig: Rig,
        record: TickRecord,
        frames: Mapping[str, Frame],
        *,
        start_ns: int,
        sides_with_targets: Collection[str],
        refusal: Reason,
        messages: tuple[str, ...],
    ) -> None:
        self.t = (record.now_ns - start_ns) / 1e9
        """Seconds since the session's first tick."""
        self.sent: Array = record.sent.copy()
        """The command that the guard let through."""
        self.measured: Array = record.measured.q.copy()
        """Where the joints were, just before that command."""
        self.modes: dict[str, Mode] = {}
        """For each side: `following`, `paused`, `holding` after a fault, or `stopped`."""
        self.reasons: dict[str, Reason] = {}
        """For each side that is not following, why not. A reason's `text` explains it."""
        self.refusal = refusal
        """Why the last `engage()` was dropped, or empty."""
        self.messages = messages
        """What the command would have printed since the last step."""
        self.frames = frames
        """Each camera's newest picture as a JPEG, with its times."""
        self.record = record
        """All that the tick consumed and decided, as an episode stores it. Do not change it."""
        self._rig = rig
        self._note_modes(sides_with_targets)

    def __repr__(self) -> str:
        sides = [f"{side}={mode}" for side, mode in self.modes.items()]
        reasons = {side: str(reason) for side, reason in self.reasons.items()}
        return f"Tick(t={self.t:.3f}, {', '.join(sides)}, reasons={reasons})"

    @property
    def following(self) -> bool:
        """Whether any side is following."""
        return Mode.FOLLOWING in self.modes.values()

    @property
    def holding(self) -> bool:
        """Whether a fault is holding any side, which then needs a new `engage()`."""
        return Mode.HOLDING in self.modes.values()

    @cached_property
    def tips(self) -> dict[str, Array]:
        """The pose of each arm's tip, and of a head's, at the measured joints."""
        model = self._rig.assembly.model
        q = self.record.measured.q
        return {side: np.array(model.pose(q, tip.link).flat()) for side, tip in self._rig.tips.items()}

    @property
    def targets(self) -> dict[str, Array]:
        """The pose that each followed wrist or head asks of its tip."""
        return {limb.side: np.array(limb.target.flat()) for limb in self.record.limbs if limb.target is not None}

    @property
    def objects(self) -> dict[str, Array]:
        """The pose of each loose object, drawer and door, in simulation."""
        return {name: np.array(pose.flat()) for name, pose in self.record.measured.objects.items()}

    @property
    def scene_joints(self) -> dict[str, float]:
        """The value of each hinge and slide of the scene, in simulation."""
        return dict(self.record.measured.scene_joints)

    @property
    def forces(self) -> dict[str, Array]:
        """For each hand that feels, the force on five fingers in newtons, thumb first."""
        return {name: forces.copy() for name, forces in self.record.measured.forces_n.items()}

    @cached_property
    def pictures(self) -> dict[str, NDArray[np.uint8]]:
        """Each camera's newest picture, as (height, width, 3) RGB. One that has sent none yet is left out."""
        return {name: np.array(Image.open(io.BytesIO(x.jpeg)).convert("RGB")) for name, x in self.frames.items()}

    def _note_modes(self, sides_with_targets: Collection[str]) -> None:
        """A side that joint targets drive has their mode, unless a person's hand has taken it over."""
        states: dict[str, tuple[Mode, Reason]] = {limb.side: (limb.mode, limb.cause) for limb in self.record.limbs}
        policy = self.record.policy
        for side in sides_with_targets:
            if policy is not None and states.get(side, (None,))[0] is not Mode.FOLLOWING:
                states[side] = (policy.mode, policy.cause)
        for side, (mode, cause) in states.items():
            self.modes[side] = mode
            if mode is not Mode.FOLLOWING:
                self.reasons[side] = cause
        for side in self._rig.joints if not states else ():
            self.modes[side] = Mode.PAUSED
            self.reasons[side] = Reason.NO_INPUT
