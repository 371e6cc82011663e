"""From one or more cameras' sightings to samples.

The first frames in which two cameras see a hand give the turn between them, and the hand's true bones. After that, the
camera whose bones are nearest to those is trusted, and its motion from frame to frame is used. Nothing is averaged.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.input_spec import InputSpec, Timing
from kinecho.devices.inputs.webcam.sides import Sides
from kinecho.devices.inputs.webcam.sightings import Hand, Sighting, locate, palm_size
from kinecho.human.hand.geometry import WRIST, palm_rotation
from kinecho.human.samples import (
    NOTHING,
    SIDES,
    Flag,
    HandSample,
    StampedSample,
)
from kinecho.human.video.camera import FOV_DEG
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

SPEC = InputSpec(
    dict.fromkeys(SIDES, HandSample), name="camera", palm_wxyz=rot.NO_TURN, timing=Timing(max_age_s=0.2, delay_s=0.04)
)
R_WORLD_CAMERA = np.array([[0.0, 0.0, -1.0], [1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])
"""The first camera is taken to face the operator, level."""
LEARNED_FRAMES = 50
_PARENTS = [0 if point % 4 == 1 else point - 1 for point in range(1, 21)]
_TOGETHER_NS = 40_000_000
_HIDDEN_NS = 60_000_000
_LOST_NS = 200_000_000
_BONE_ERROR = 0.1
_SMOOTHING = 0.3
_BETTER = 1.3


@dataclass(slots=True)
class _View:
    seen_ns: int
    points: Array
    """In its camera's frame."""
    confidence: float


@dataclass(slots=True)
class _Tracked:
    views: dict[int, _View] = field(default_factory=dict)
    learned: list[Array] = field(default_factory=list)
    """Each is the palm's size, and then each bone's length."""
    shape: Array = field(default_factory=lambda: np.zeros(21))
    camera: int = 0
    shift: Array = field(default_factory=lambda: np.zeros(3))
    wrist: Array | None = None


class Fusion:
    """Keeps each hand's bones, and the turns between the cameras."""

    def __init__(self, fov_deg: float = FOV_DEG) -> None:
        self.turns = {0: R_WORLD_CAMERA}
        """`R_world_camera`, for each camera that is calibrated."""
        self._fov_deg = fov_deg
        self._sides = defaultdict[int, Sides](Sides)
        self._hands = {s: _Tracked() for s in SIDES}
        self._pairs: dict[int, list[Array]] = defaultdict(list)
        self._least_ns = 10**11
        palm_rotation(np.zeros((21, 3)), "right")  # Compile it now, not while a robot moves.

    @property
    def uncalibrated(self) -> list[int]:
        """The cameras that have sent pictures, but whose turn is not yet known."""
        return sorted(self._sides.copy().keys() - self.turns.keys())

    def samples(self, sighting: Sighting, arrived_ns: int) -> list[StampedSample]:
        """Return what one picture adds. A hand that is hidden for a moment gives nothing, and ages."""
        found = self._sides[sighting.camera].assign(sighting)
        samples = []
        self._least_ns = min(self._least_ns, sighting.spent_ns)
        for side, tracked in self._hands.items():
            stamped = StampedSample(side, NOTHING, sighting.t_ns, arrived_ns, transit_ns=self._least_ns)
            points = self._see(tracked, found[side], sighting) if side in found else None
            if points is not None:
                wrist = Pose(rot.vec3(points[WRIST]), rot.from_matrix(palm_rotation(points, side)))
                stamped.sample = HandSample(wrist, points)
            elif all(abs(sighting.t_ns - view.seen_ns) > _LOST_NS for view in tracked.views.values()):
                stamped.flags = (Flag.UNTRACKED,)
            else:
                continue
            samples.append(stamped)
        return samples

    def _see(self, tracked: _Tracked, hand: Hand, sighting: Sighting) -> Array | None:
        """Return its keypoints in the world, if this is the camera to go by."""
        camera = sighting.camera
        now_ns = sighting.t_ns
        points = np.array(hand.points)
        shape = np.array([palm_size(points), *np.linalg.norm(points[1:] - points[_PARENTS], axis=1)])
        if shape[0] < 0.01:
            return None
        if len(tracked.learned) < LEARNED_FRAMES:
            tracked.learned.append(shape)
            tracked.shape = np.median(tracked.learned, axis=0)
        # Its size wobbles from frame to frame, which would pass for a change of distance.
        placed = locate(points * tracked.shape[0] / shape[0], hand, sighting.size, sighting.focal(self._fov_deg))
        if placed is None:
            return None
        confidence = hand.score * np.exp(-np.abs(shape - tracked.shape).sum() / tracked.shape.sum() / _BONE_ERROR)
        before = tracked.views.get(camera)
        if before is not None:
            confidence += (1.0 - _SMOOTHING) * (before.confidence - confidence)
        tracked.views[camera] = view = _View(now_ns, placed, confidence)
        if camera not in self.turns:
            self._calibrate(camera, view, tracked.views.get(0))
            return None
        if camera != tracked.camera:
            trusted = tracked.views.get(tracked.camera)
            if trusted and abs(now_ns - trusted.seen_ns) < _HIDDEN_NS and confidence < _BETTER * trusted.confidence:
                return None
            last = before if before and abs(now_ns - before.seen_ns) < _HIDDEN_NS else view
            tracked.shift = np.zeros(3)
            if tracked.wrist is not None:
                tracked.shift = tracked.wrist - self.turns[camera] @ last.points[WRIST]
            tracked.camera = camera
        world: Array = placed @ self.turns[camera].T + tracked.shift
        tracked.wrist = world[WRIST]
        return world

    def _calibrate(self, camera: int, view: _View, first: _View | None) -> None:
        from scipy.spatial.transform import Rotation

        if first is None or abs(view.seen_ns - first.seen_ns) > _TOGETHER_NS:
            return
        pairs = self._pairs[camera]
        pairs.append(np.array([x.points - x.points.mean(axis=0) for x in (first, view)]))
        if len(pairs) >= LEARNED_FRAMES:
            in_first, in_own = np.concatenate(self._pairs.pop(camera), axis=1)
            self.turns = self.turns | {camera: R_WORLD_CAMERA @ Rotation.align_vectors(in_first, in_own)[0].as_matrix()}
