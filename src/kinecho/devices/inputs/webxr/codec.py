"""What the headset's page sends for each of its frames, as samples. WebXR has x right, y up and z back.

{"t": ms, "head": pose, "left": hand, "right": hand}, where a pose is x, y, z, qx, qy, qz, qw and a hand is either
{"wrist": pose, "joints": 25 x 3 numbers} or {"grip": pose, "buttons": values}. What is not tracked is null.
After a press of stop, each has "stop": true until the rig has stopped.
"""

import math
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.input_spec import InputSpec
from kinecho.control.sample_defects import defect
from kinecho.devices.inputs.messages import MalformedError, nanoseconds
from kinecho.human.hand.grip import grip_keypoints
from kinecho.human.hand.keypoints import JOINT_ORDERS
from kinecho.human.samples import (
    NOTHING,
    SIDES,
    TRACKED,
    Flag,
    HandSample,
    HeadSample,
    Sample,
    Side,
    StampedSample,
    Tracked,
)
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

MAX_BYTES = 16384
SPEC = InputSpec({"left": HandSample, "right": HandSample, "head": HeadSample}, name="headset", palm_wxyz=rot.NO_TURN)
R_WORLD_XR = np.array([[0.0, 0.0, -1.0], [-1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])
T_WORLD_XR = Pose(wxyz=rot.from_matrix(R_WORLD_XR))
T_WRIST_PALM = Pose(wxyz=rot.from_matrix(np.array([[0.0, -1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])))
T_GRIP_PALM: dict[Side, Pose] = {
    side: Pose((-0.025 * x, 0.075, 0.0), rot.from_matrix(np.array([[x, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, x, 0.0]])))
    for side, x in zip(SIDES, (1.0, -1.0), strict=True)
}
"""A grip's origin is in the fist, about 8 cm from the wrist."""
TRIGGER = 0
SQUEEZE = 1
STICK = 3
LOWER = 4
UPPER = 5
"""The last two are A or X, and B or Y."""
_POSE_ALONE = SPEC.taking(fingers=False)
_REPEATS = 4
"""A headset may track hands less often than it draws, and send each pose this many times more."""


class Decoder:
    """Decodes one browser's frames, and leaves out the poses that it merely repeats."""

    def __init__(self) -> None:
        self.buttons: dict[Side, list[float]] = {}
        """Of each side that holds a controller."""
        self._last: dict[Tracked, tuple[Pose | None, int]] = {}

    def feed(self, frame: dict[str, Any], arrived_ns: int, transit_ns: int) -> list[StampedSample]:
        """Raise `MalformedError` on garbage. NaN, which JSON turns into null, is passed on for the tick to judge."""
        device_ns = nanoseconds(frame["t"], 1e6)
        buttons: dict[Side, list[float]] = {}
        try:
            found = {part: _sample(part, frame[part], buttons) for part in TRACKED}
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise MalformedError(str(error)) from None
        self.buttons = buttons
        samples = []
        for part, sample in found.items():
            flags = (Flag.UNTRACKED,) if sample.pose is None else ()
            stamped = StampedSample(part, sample, device_ns, arrived_ns, flags, transit_ns)
            if not self._is_repeat(stamped):
                samples.append(stamped)
        return samples

    def _is_repeat(self, stamped: StampedSample) -> bool:
        pose = stamped.sample.pose
        last, count = self._last.get(stamped.side, (None, 0))
        count = count + 1 if pose is not None and pose == last else 0
        self._last[stamped.side] = pose, count
        return 0 < count <= _REPEATS and not defect(stamped, _POSE_ALONE)


def _sample(part: Tracked, given: Any, buttons: dict[Side, list[float]]) -> Sample:
    """Read one part of a frame. A controller's buttons are added to `buttons`."""
    if given is None:
        return NOTHING
    if part not in SIDES:
        return HeadSample(pose_in_world(given) @ T_WORLD_XR.inverse())
    if "buttons" not in given:
        keypoints = _numbers(given["joints"]).reshape(25, 3)[JOINT_ORDERS[25]]
        return HandSample(pose_in_world(given["wrist"]) @ T_WRIST_PALM, keypoints)
    buttons[part] = [*_numbers(given["buttons"][:8]).tolist(), *[0.0] * 8]
    wrist = None if given["grip"] is None else pose_in_world(given["grip"]) @ T_GRIP_PALM[part]
    return HandSample(wrist, grip_keypoints(part, np.nan_to_num(buttons[part][TRIGGER])))


def _numbers(values: Any) -> Array:
    if not isinstance(values, list) or not all(x is None or type(x) in (int, float) for x in values):
        raise MalformedError("these are no numbers")
    return np.array([math.nan if x is None else x for x in values], float)


def pose_in_world(values: Any) -> Pose:
    """Return a pose that the page sent, from the world's axes. Its own axes are still WebXR's."""
    x, y, z, i, j, k, w = _numbers(values).tolist()
    return T_WORLD_XR @ Pose((x, y, z), (w, i, j, k))
