"""A virtual person in the gloves. An act is a generator that moves their hands, and yields once a frame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array
from kinecho.devices.inputs.rokoko import lights
from kinecho.human.hand.curl import CURLS
from kinecho.human.samples import SIDES, Side
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat

FRAME_S = 0.012
Act = Iterator[None]

PALM_DOWN = rot.from_matrix(np.array([[0.0, -1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, -1.0]]))
"""`R_world_hub` for a flat hand pointing forward. The glove's axes are x right, y to the wrist and z down."""
CENTRES: dict[Side, Pose] = {"left": Pose((0.0, 0.2, 0.0), PALM_DOWN), "right": Pose((0.0, -0.2, 0.0), PALM_DOWN)}
OPEN = (0.0,) * len(CURLS)
FIST = (1.0,) * len(CURLS)

# Open-to-fist turns and the open thumb's orientation, as measured on one real wearer. Lengths are typical ones.
_FIST_RAD = {"left": np.radians([76, 166, 201, 198, 175]), "right": np.radians([55, 161, 182, 188, 165])}
_OPEN_THUMB: dict[Side, Quat] = {"left": (0.81, 0.08, -0.47, 0.34), "right": (0.72, 0.05, 0.58, -0.37)}
_KNUCKLES_X_M = (0.026, 0.006, -0.013, -0.03)
_BONES_M = (0.042, 0.046, 0.043, 0.034)
_RELAXED_RAD = math.radians(15.0)
_TREMOR_HZ = (0.3, 1.1, 9.0)
_TREMOR_M = (6e-4, 3e-4, 1.5e-4)
_TREMOR_RAD = (4e-3, 2e-3, 1e-3)


@dataclass(slots=True)
class VirtualHand:
    """Where a hand is, and how far each finger is curled, from 0 to 1."""

    pose: Pose
    """`T_world_hub`, as intended. The world's origin is between the hands, with x forward and z up."""
    curls: Array


class Wearer:
    """Two hands with a natural tremor. Whatever is set as `act` moves them."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.hands = {side: VirtualHand(CENTRES[side], np.array(OPEN)) for side in SIDES}
        self.presses: list[tuple[Side, str]] = []
        """Button presses not yet sent."""
        self.act: Act = iter(())
        self.light = lights.OFF
        """The colour that a calibration shows on the gloves' rings."""
        self._phases = {side: self.rng.uniform(0.0, math.tau, (6, 3)) for side in SIDES}
        self._rates = math.tau * np.array(_TREMOR_HZ) * self.rng.uniform(0.85, 1.15, (6, 3))
        self._sizes = np.array([_TREMOR_M] * 3 + [_TREMOR_RAD] * 3)

    def trembling_pose(self, side: Side, t_s: float) -> Pose:
        """Return `T_world_hub`, with the tremor at this time."""
        x, y, z, roll, pitch, yaw = (self._sizes * np.sin(self._rates * t_s + self._phases[side])).sum(axis=1).tolist()
        return self.hands[side].pose @ Pose((x, y, z), rot.from_rotvec((roll, pitch, yaw)))

    def finger_sensors(self, side: Side) -> list[Pose]:
        """Return `T_hub_sensor`, thumb first. A finger's sensor is on its middle bone, and the thumb's on its first."""
        curls = self.hands[side].curls.tolist()
        turns = _FIST_RAD[side].tolist()
        thumb_x = -1.0 if side == "right" else 1.0
        bend = curls[0] * turns[0]
        swing = math.radians(25.0 + 60.0 * curls[5])
        reach = 0.045 - 0.004 * bend
        xyz = (thumb_x * (0.02 + reach * math.cos(swing)), -0.015 * math.cos(bend), 0.015 + reach * math.sin(swing))
        wxyz = rot.multiply(rot.from_rpy((-bend, -0.3 * thumb_x * curls[5], 0.0)), rot.normalize(_OPEN_THUMB[side]))
        sensors = [Pose(xyz, wxyz)]
        for curl, turn, x, bone in zip(curls[1:5], turns[1:], _KNUCKLES_X_M, _BONES_M, strict=True):
            angle = _RELAXED_RAD + curl * turn
            y = -0.04 - bone * math.cos(0.45 * angle) - 0.013 * math.cos(angle)
            z = 0.012 + bone * math.sin(0.45 * angle) + 0.013 * math.sin(angle)
            sensors.append(Pose((thumb_x * x, y, z), rot.from_rotvec((-angle, 0.0, 0.0))))
        return sensors

    def keypoints(self, side: Side) -> Array:
        """Return the 21 keypoints in the hub's frame, bent as the sensors are."""
        curls = self.hands[side].curls.tolist()
        thumb_x = -1.0 if side == "right" else 1.0
        swing = math.radians(25.0 + 60.0 * curls[5])
        wrist = np.array([0.0, 0.05, 0.012])
        points = [wrist, np.array([0.02 * thumb_x, 0.025, 0.02])]
        for joint, length in enumerate((0.044, 0.033, 0.027)):
            angle = 0.7 + joint * (0.1 + 0.4 * curls[0])
            out = math.cos(angle)
            direction = np.array([thumb_x * out * math.cos(swing), -math.sin(angle), out * math.sin(swing)])
            points.append(points[-1] + length * direction)
        for curl, turn, x, bone in zip(curls[1:5], _FIST_RAD[side][1:], _KNUCKLES_X_M, _BONES_M, strict=True):
            points.append(np.array([thumb_x * x, -0.04, 0.012]))
            for share, length in ((0.45, bone), (1.0, 0.026), (1.25, 0.022)):
                angle = share * (_RELAXED_RAD + curl * turn)
                points.append(points[-1] + length * np.array([0.0, -math.cos(angle), math.sin(angle)]))
        return np.array(points)

    def press(self, side: Side, kind: str = "SinglePress") -> None:
        """Press a glove's button. `kind` is an RCSP `ButtonPushType`."""
        self.presses.append((side, kind))

    def wait(self, seconds: float) -> Act:
        """Keep still."""
        for _ in range(round(seconds / FRAME_S)):
            yield

    def move(self, side: Side, seconds: float, pose: Pose | None = None, curls: Sequence[float] | None = None) -> Act:
        """Go to a pose, a hand shape or both, with the least jerk. The time taken varies, as a person's does."""
        hand = self.hands[side]
        frames = max(1, round(seconds * self.rng.uniform(0.9, 1.25) / FRAME_S))
        start = VirtualHand(hand.pose, hand.curls)
        for frame in range(1, frames + 1):
            s = frame / frames
            share = s**3 * (10.0 - 15.0 * s + 6.0 * s * s)
            if pose is not None:
                hand.pose = start.pose.toward(pose, share)
            if curls is not None:
                hand.curls = start.curls + share * (np.array(curls) - start.curls)
            yield
