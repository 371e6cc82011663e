"""What MediaPipe's pose model would find of known bodies, with errors of its kind."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kinecho.base.arrays import Array
from kinecho.devices.inputs.playback.performance import Moment
from kinecho.human.body import frames
from kinecho.human.body.clip import POINTS, TURNS
from kinecho.human.samples import SIDES
from kinecho.human.video.camera import FOV_DEG, Camera, facing
from kinecho.human.video.landmarks import HIPS, IN_MODEL, MODEL_POINTS, NAMES
from kinecho.human.video.scenes import Look, Person, Scene
from kinecho.spatial.vectors import cross, unit

SIZE = (1280, 720)
COLOURS = ((0.2, 0.3, 0.7, 0.1, 0.1, 0.1), (0.8, 0.7, 0.2, 0.5, 0.5, 0.6), (0.1, 0.6, 0.1, 0.9, 0.9, 0.9))
"""What each of up to three people wears."""
_DEPTH_NOISE = 4.0
_DRIFT_S = 0.5
_NEAREST_M = 0.1


def looking_at(target: Sequence[float], place: Sequence[float], fov_deg: float = FOV_DEG) -> Camera:
    """Return a camera with no roll, in a world that has z up."""
    ahead = unit(np.subtract(target, place))
    right = unit(cross(ahead, np.array([0.0, 0.0, 1.0])))
    R = np.array([right, cross(ahead, right), ahead])
    return Camera(size=SIZE, matrix=Camera.plain(SIZE, fov_deg).matrix, R_camera_world=R, p_camera_world=-R @ place)


def landmarks_of(frame: Array) -> Array:
    """Return the point for each of `landmarks.NAMES`, from a frame of `human.body.frames`."""
    point_rows, turn_rows = frames.split(frame)
    points = dict(zip(POINTS, point_rows, strict=True))
    turns = dict(zip(TURNS, turn_rows, strict=True))
    ears = points["head"] + turns["head"] @ (0.0, 0.0, 0.05)
    points["nose"] = ears + turns["head"] @ (0.11, 0.0, 0.0)
    for side, leftward in zip(SIDES, (1.0, -1.0), strict=True):
        points[f"{side}_ear"] = ears + turns["head"] @ (0.0, 0.075 * leftward, 0.0)
        points[f"{side}_heel"] = points[f"{side}_ankle"] + turns[f"{side}_foot"] @ (-0.05, 0.0, -0.04)
    return np.array([points[name] for name in NAMES])


def landmarks_at(moment: Moment) -> Array:
    """Return the landmarks of a performance. If it has hands and no body, the arms go to those."""
    points = landmarks_of(moment.body)
    for side in SIDES:
        if side in moment.poses:
            wrist, elbow = (NAMES.index(f"{side}_{part}") for part in ("wrist", "elbow"))
            shift = moment.poses[side].xyz - points[wrist]
            points[wrist] += shift
            points[elbow] += shift / 2.0
    return points


class BodyCamera:
    """Projects people into one camera.

    Across the picture, each point jitters by half of `noise_m`, and drifts by as much as that. In depth, it drifts four
    times as far. With 0.02, the limbs are about as far off as MediaPipe's.
    """

    def __init__(self, camera: Camera, noise_m: float, seed: int = 0) -> None:
        self.camera = camera
        self._noise_m = noise_m
        self._rng = np.random.default_rng(seed)
        self._drift = self._rng.normal(size=(len(NAMES), 3))
        self._last_s = 0.0

    def scene(self, t_s: float, people: Mapping[int, Array]) -> Scene:
        """Return what is seen of each person's landmarks, which are keyed by their place in `COLOURS`."""
        kept = math.exp(-abs(t_s - self._last_s) / _DRIFT_S)
        self._last_s = t_s
        self._drift = kept * self._drift + math.sqrt(1.0 - kept**2) * self._rng.normal(size=self._drift.shape)
        found = []
        for number, points in people.items():
            p = points @ self.camera.R_camera_world.T + self.camera.p_camera_world
            looks = [self._look(p), self._look(p)] if p[:, 2].min() > _NEAREST_M else []
            if looks and max(looks[0].visible) > 0.5:
                found.append(Person(looks=looks, colour=list(COLOURS[number])))
        still = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0))
        return Scene(t_ns=round(1e9 * t_s), size=SIZE, emulated=True, to_first=still, people=found)

    def _look(self, p_camera: Array) -> Look:
        errors = self._noise_m * (self._drift + 0.5 * self._rng.normal(size=self._drift.shape))
        rays = (p_camera[:, :2] + errors[:, :2]) / p_camera[:, 2:]
        shape = p_camera @ facing(rays[HIPS].mean(axis=0)) + errors * (1.0, 1.0, _DEPTH_NOISE)
        pixels = np.zeros((MODEL_POINTS, 2))
        points = np.zeros((MODEL_POINTS, 3))
        visible = np.zeros(MODEL_POINTS)
        pixels[IN_MODEL] = rays @ self.camera.matrix[:2, :2].T + self.camera.matrix[:2, 2]
        points[IN_MODEL] = shape - shape[HIPS].mean(axis=0)
        visible[IN_MODEL] = np.where(((pixels >= 0.0) & (pixels <= SIZE)).all(axis=1), 0.99, 0.05)[IN_MODEL]
        fields = {"pixels": pixels.round(2), "points": points.round(4), "visible": visible}
        return Look.model_validate({name: values.tolist() for name, values in fields.items()})
