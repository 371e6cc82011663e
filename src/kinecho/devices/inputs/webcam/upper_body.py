"""From one camera's scenes to an operator's wrists and head, live.

Only the directions of the trunk and the arms are taken, and put on a body of fixed size. So the robot does not move
when the operator steps aside, and it reaches alike for a tall one and a short one.
"""

import math

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.input_spec import InputSpec, Timing
from kinecho.devices.inputs.input import Reading
from kinecho.devices.inputs.webcam.fusion import R_WORLD_CAMERA
from kinecho.human.hand.geometry import hanging_palm
from kinecho.human.samples import (
    NOTHING,
    SIDES,
    Action,
    Event,
    Flag,
    HandSample,
    HeadSample,
    Sample,
    StampedSample,
    Tracked,
)
from kinecho.human.video.camera import Camera, facing
from kinecho.human.video.footage import Identity
from kinecho.human.video.landmarks import HIPS, SHOULDERS, both
from kinecho.human.video.scenes import SEEN, Scene, Sight
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.vectors import unit

SPEC = InputSpec(
    {"left": HandSample, "right": HandSample, "head": HeadSample},
    name="body camera",
    fingers=False,
    palm_wxyz=rot.NO_TURN,
    timing=Timing(max_age_s=0.2, delay_s=0.04, repeats_mean_frozen=False, spiky=True),
)
_STRANGEST = 0.6
"""Of `Identity.strangeness`. A robot moves on this, so less is allowed than in a video."""
_MOST_TURNED_RAD = math.radians(70.0)
_HIPS = np.array([0.0, 0.0, 0.93])
_TRUNK_M = 0.5
_HALF_WIDTH_M = 0.19
_UPPER_ARM_M = 0.3
_FOREARM_M = 0.26
_EYES = (0.08, 0.0, 0.24)
"""From between the shoulders."""
_PALMS = {side: rot.multiply(rot.from_rotvec((0.0, -math.pi / 2, 0.0)), hanging_palm(side)) for side in SIDES}
"""With the forearms pointing forward, and the palms facing each other."""


class UpperBody:
    """Follows one operator, who faces a level camera. Whoever takes their place has to engage anew."""

    def __init__(self, fov_deg: float) -> None:
        self.advice = ""
        """What keeps the operator from being followed, if anything does."""
        self._fov_deg = fov_deg
        self._operator: Identity | None = None
        self._least_ns = 10**11
        """The shortest time yet from a capture until its scene was sent."""

    def reading(self, scene: Scene, arrived_ns: int) -> Reading:
        """Return a sample for each part. One that is not plainly seen is flagged, and never guessed."""
        t_s = scene.t_ns / 1e9
        sights = [Sight.of(person, scene.size) for person in scene.people]
        parts: dict[Tracked, Sample] = {}
        events = []
        operator = self._operator
        self.advice = "Stand where the camera sees your shoulders and arms."
        if operator is None:
            largest = max(sights, key=lambda sight: sight.scale, default=None)
            self._operator = None if largest is None else Identity(largest, t_s)
        else:
            sight = min(sights, key=lambda sight: operator.strangeness(sight, t_s), default=None)
            if sight is None or operator.strangeness(sight, t_s) > _STRANGEST:
                self._operator = None
                events.append(Event(Action.RELEASE))
            else:
                operator.see(sight, t_s)
                parts = self._parts(sight, scene)
        self._least_ns = min(self._least_ns, scene.spent_ns)
        stamped = []
        for part in SPEC.sides:
            flags = () if part in parts else (Flag.UNTRACKED,)
            stamped.append(StampedSample(part, parts.get(part, NOTHING), scene.t_ns, arrived_ns, flags, self._least_ns))
        return Reading(stamped=stamped, events=events)

    def _parts(self, sight: Sight, scene: Scene) -> dict[Tracked, Sample]:
        visible = sight.visible.min(axis=0)
        if visible[SHOULDERS].min() < SEEN:
            return {}
        ray = Camera.plain(scene.size, self._fov_deg).rays(sight.centre)
        points = sight.points.mean(axis=0) @ (R_WORLD_CAMERA @ facing(ray)).T
        leftward = points[SHOULDERS[0]] - points[SHOULDERS[1]]
        yaw = math.atan2(-leftward[0], leftward[1])
        if abs(yaw) > _MOST_TURNED_RAD:  # Also if the model has taken their front for their back.
            self.advice = "Face the camera."
            return {}
        # Hips that are out of sight are the model's guess, which shows no lean.
        spine = unit(points[SHOULDERS].mean(axis=0) - points[HIPS].mean(axis=0))
        believed = max(2.0 * float(visible[HIPS].mean()) - 1.0, 0.0)
        spine = unit(believed * spine + (0.0, 0.0, 1.0 - believed))
        chest = Pose(rot.vec3(_HIPS + _TRUNK_M * spine), rot.from_rotvec((0.0, 0.0, yaw)))
        parts: dict[Tracked, Sample] = {"head": HeadSample(chest @ Pose(_EYES))}
        for side, arm, sign in zip(SIDES, both("shoulder", "elbow", "wrist").reshape(3, 2).T, (1.0, -1.0), strict=True):
            if visible[arm].min() >= SEEN:
                upper_arm, forearm = unit(np.diff(points[arm], axis=0)) @ rot.to_matrix(chest.wxyz)
                wrist = (0.0, sign * _HALF_WIDTH_M, 0.0) + _UPPER_ARM_M * upper_arm + _FOREARM_M * forearm
                parts[side] = HandSample(chest @ Pose(rot.vec3(wrist), rot.multiply(_swing(forearm), _PALMS[side])))
        self.advice = "" if len(parts) == len(SPEC.sides) else "Keep both elbows and wrists in the picture."
        return parts


def _swing(forearm: Array) -> rot.Quat:
    """Return the shortest turn from straight ahead to a unit direction."""
    x, y, z = forearm.tolist()
    return rot.normalize((1.0 + x + 1e-9, 0.0, -z, y))
