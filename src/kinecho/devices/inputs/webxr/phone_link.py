"""A phone's frames as commands. Nothing here reads a clock or a socket.

{"t": ms, "phone": pose or null, "hold": bool, "grip": share or null, "presses": [names]}

A pose is as in `codec`. The hand copies the phone's motion only while `hold` is true.
"""

import math
from collections.abc import Mapping
from typing import Any

from kinecho.control.input_spec import Timing
from kinecho.devices.inputs.messages import MalformedError, nanoseconds
from kinecho.devices.inputs.steering.sender import SenderClock, grip_of
from kinecho.devices.inputs.steering.steering import Command, Steering
from kinecho.devices.inputs.steering.tool import Tool
from kinecho.devices.inputs.webxr.codec import pose_in_world
from kinecho.human.samples import Action, Event, Flag, HeadSample, Side
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

TIMING = Timing(max_age_s=0.2, delay_s=0.04, repeats_mean_frozen=False)
"""A phone tracks itself with its camera, thirty times a second."""
REST_S = 0.5
"""The link may stall for this long while nothing is held."""
_OTHER_ARM = "arm"
_PRESSES = (Action.CLUTCH, Action.FREEZE, Action.RESET, Action.TAKE, Action.FAILURE, _OTHER_ARM)
_MAX_PRESSES = 4
_AHEAD = (0.0, 1.0, -1.0)
"""In the phone's own axes: between its top edge and its camera, so that it may be held flat or upright."""


class PhoneLink:
    """The robot's forward is the way that the phone pointed when the operator engaged."""

    def __init__(self, tools: Mapping[Side, Tool], max_age_s: float) -> None:
        self.steering = Steering(tools, max_age_s=max_age_s, rest_s=REST_S)
        self.clock = SenderClock()
        self._world_from_room_wxyz = rot.NO_TURN
        self._held: Pose | None = None
        """The phone's last pose, if it was held then."""

    def restart(self) -> None:
        """Forget the phone's clock and place, since the next frame may have others."""
        self.clock.device_clock.reset()
        self._held = None
        self.steering.lose_controls()

    def feed(self, frame: dict[str, Any], arrived_ns: int, transit_ns: int) -> list[Event]:
        """Take one frame, and return its presses. Raise `MalformedError` on garbage."""
        try:
            device_ns = nanoseconds(frame["t"], 1e6)
            pose = None if frame["phone"] is None else pose_in_world(frame["phone"])
            is_held = frame["hold"] is True
            grip = grip_of(frame["grip"])
            presses = [_PRESSES[_PRESSES.index(name)] for name in frame["presses"][:_MAX_PRESSES]]
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise MalformedError(str(error)) from None
        flaw = self._flaw(pose, is_held)
        if flaw:
            self.steering.reject(flaw, arrived_ns)
            return [Event(Action.FREEZE)] if Action.FREEZE in presses else []
        captured_ns = self.clock.capture_time(device_ns, arrived_ns)
        if captured_ns is None:
            return []
        captured_ns -= transit_ns
        if self.clock.is_rewound:
            self._held = None
            return self.steering.pauses()
        self._steer(pose, is_held, grip, captured_ns, arrived_ns)
        if self.steering.is_stale(captured_ns, arrived_ns):
            return [Event(Action.FREEZE)] if Action.FREEZE in presses else []
        if _OTHER_ARM in presses:
            self.steering.choose_other()
        return [Event(press) for press in presses if isinstance(press, Action)]

    def _flaw(self, pose: Pose | None, is_held: bool) -> Flag | None:
        """The pose is needed while the pad is held, and to give the heading before an engage."""
        if pose is None:
            return Flag.UNTRACKED if is_held or not self.steering.is_following else None
        return Flag.INVALID if HeadSample(pose).pose_defect(zero_is_placeholder=is_held) else None

    def _steer(self, pose: Pose | None, is_held: bool, grip: float | None, captured_ns: int, arrived_ns: int) -> None:
        steering = self.steering
        self._note_heading(pose)
        if pose is None or not is_held:
            self._held = None
            steering.command(Command(grip=grip), captured_ns, arrived_ns)
        elif pose != self._held:  # A phone in a hand is never quite still, so a repeat is no sign of life.
            step = self._step(self._held or pose, pose)
            self._held = pose
            steering.command(Command(step=step, grip=grip), captured_ns, arrived_ns)

    def _note_heading(self, pose: Pose | None) -> None:
        if pose is not None and not self.steering.is_following:
            x, y, _ = rot.rotate(rot.normalize(pose.wxyz), _AHEAD)
            self._world_from_room_wxyz = rot.from_rotvec((0.0, 0.0, -math.atan2(y, x)))

    def _step(self, last: Pose, pose: Pose) -> Pose:
        axes = self._world_from_room_wxyz
        turn = rot.normalize(rot.multiply(pose.wxyz, rot.inverse(last.wxyz)))
        shift = rot.rotate(axes, rot.subtract(pose.xyz, last.xyz))
        return Pose(shift, rot.multiply(rot.multiply(axes, turn), rot.inverse(axes)))
