"""Delays that no stamp reports, estimated from how the logged signals follow one another.

Each candidate delay is given a cost. Costs add up over episodes, so nothing else of an episode is kept.
"""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls

from kinecho.base.arrays import Array
from kinecho.control.cameras import Frame
from kinecho.episodes.reader import Episode

MAX_EPISODES, MAX_TICKS, MAX_FRAMES = 12, 6000, 1500
"""What is read at most, however much there is. Frames are counted for each camera."""
SHIFTS_S = np.arange(-25, 121) / 100
"""The candidates. The answer lies between two of them."""
_BLOCK_S = 1.0
_LEAST_MOTION = 0.003
"""A joint's standard deviation over a block, in radians or metres."""
_JOINT_MISFIT, _CAMERA_MISFIT = 0.05, 0.5
"""The most that may be left unexplained, as a share of the variance."""
_LEAST_FRAMES, _THUMBNAIL = 45, (80, 60)


@dataclass(frozen=True, slots=True)
class Delays:
    """Each is None where the log cannot tell."""

    joints_s: dict[str, float | None]
    """By `robot/joint`: measured(t) best matches sent(t - d), both at tick times."""
    robots_s: dict[str, float | None]
    """The same, for each robot's joints together."""
    cameras_s: dict[str, float | None]
    """A frame stamped t shows the measured joints of t - d."""


def measure_delays(episodes: Sequence[Episode]) -> Delays:
    """Pool some episodes of one rig, taken from all through the sequence."""
    joints, robots, cameras = (defaultdict[str, Array](lambda: np.zeros(len(SHIFTS_S))) for _ in range(3))
    ticks_left, films = MAX_TICKS, defaultdict[str, int](lambda: MAX_FRAMES)
    for index in np.random.default_rng(0).permutation(len(episodes))[:MAX_EPISODES].tolist():
        if ticks_left <= 0:
            break
        episode = episodes[index]
        t, sent, measured, seen = _read(episode, ticks_left, films)
        ticks_left -= len(t)
        if len(t) < 2:
            continue
        for name, cost in zip(episode.joint_names, _joint_costs(t, sent, measured), strict=True):
            joints[name] += cost
            robots[name.partition("/")[0]] += cost
        for name, film in seen.items():
            cameras[name] += _camera_costs(t, measured, film)
    return Delays(*({name: _best(cost) for name, cost in costs.items()} for costs in (joints, robots, cameras)))


@dataclass(slots=True)
class _Film:
    """How much one camera's picture changed, over each interval between two of its frames."""

    rows: list[tuple[float, float, float]] = field(default_factory=list)
    """The interval's start and end, and the change."""
    last: tuple[float, Array] | None = None

    def add(self, frame: Frame) -> None:
        try:
            image = Image.open(io.BytesIO(frame.jpeg), formats=["JPEG"])
            image.draft("L", _THUMBNAIL)  # The decoder then skips the detail.
            grey = np.asarray(image.convert("L").resize(_THUMBNAIL, Image.Resampling.BILINEAR), float)
        except (OSError, Image.DecompressionBombError):
            return
        at_s = frame.captured_ns / 1e9
        if self.last is not None and at_s > self.last[0]:
            self.rows.append((self.last[0], at_s, float(np.abs(grey - self.last[1]).mean())))
        self.last = at_s, grey


def _read(episode: Episode, ticks: int, frames_left: dict[str, int]) -> tuple[Array, Array, Array, dict[str, _Film]]:
    """Return the ticks' times, sent and measured joints, and each camera's film. `frames_left` is counted down."""
    rows, films = [], defaultdict(_Film, {name: _Film() for name in episode.cameras})
    for item in episode.stream():
        if not isinstance(item, Frame):
            rows.append((item.now_ns / 1e9, item.sent, item.measured.q))
            if len(rows) >= ticks:
                break
        elif frames_left[item.camera] > 0:
            frames_left[item.camera] -= 1
            films[item.camera].add(item)
    t, sent, measured = (np.array([row[column] for row in rows]) for column in range(3))
    return t, sent, measured, films


def _at(times: Array, t: Array, rows: Array) -> Array:
    """Interpolate rows, to times of any shape."""
    place = np.interp(times, t, np.arange(len(t)))
    before = np.minimum(place.astype(int), len(t) - 2)
    found: Array = rows[before] + (place - before)[..., None] * (rows[before + 1] - rows[before])
    return found


def _joint_costs(t: Array, sent: Array, measured: Array) -> Array:
    """Return squared errors by joint and shift. Sag is taken out, and so is any block in which a joint was held back."""
    costs = np.zeros((sent.shape[1], len(SHIFTS_S)))
    for block in np.array_split(np.arange(len(t)), int(np.clip((t[-1] - t[0]) / _BLOCK_S, 1, len(t) // 2))):
        errors = (_at(t[block] - SHIFTS_S[:, None], t, sent) - measured[block]).var(axis=1)
        motion = measured[block].var(axis=0)
        telling = (motion > _LEAST_MOTION**2) & (errors.min(axis=0) < _JOINT_MISFIT * motion)
        costs[telling] += errors.T[telling]
    return costs


def _camera_costs(t: Array, measured: Array, film: _Film) -> Array:
    """A picture changes when joints move, whichever way: fit its change as a positive sum of their steps."""
    if len(film.rows) < _LEAST_FRAMES:
        return np.zeros(len(SHIFTS_S))
    starts, ends, change = np.array(film.rows).T
    moving = measured[:, measured.std(axis=0) > _LEAST_MOTION]
    change = _detail(change)
    if not moving.size or not change.any():
        return np.zeros(len(SHIFTS_S))
    steps = (np.abs(_at(ends - shift_s, t, moving) - _at(starts - shift_s, t, moving)) for shift_s in SHIFTS_S)
    misfit = np.array([nnls(_detail(step), change)[1] ** 2 for step in steps]) / (change @ change)
    costs: Array = len(change) * np.log(misfit + 1e-9) * (misfit.min() < _CAMERA_MISFIT)
    return costs


def _detail(rows: Array) -> Array:
    """Take out slow changes, which come from where the robot is in the picture, not from when it moves."""
    detail: Array = rows - gaussian_filter1d(rows, 8.0, axis=0)
    return detail


def _best(costs: Array) -> float | None:
    """Return the bottom of a parabola through the least cost and its neighbours."""
    if not 0 < (least := int(costs.argmin())) < len(costs) - 1:
        return None
    before, at, after = costs[least - 1 : least + 2]
    return float(SHIFTS_S[least] + (SHIFTS_S[1] - SHIFTS_S[0]) * 0.5 * (before - after) / (before - 2.0 * at + after))
