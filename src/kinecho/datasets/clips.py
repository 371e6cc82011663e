"""A take on a dataset's even grid of times: one clip, or several where it has gaps or is too long."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.datasets.options import ExportOptions
from kinecho.datasets.streams import Stream, Streams
from kinecho.datasets.timing import Timing
from kinecho.episodes.index import nearest_rows
from kinecho.spatial.resample import resample, resample_turns

MIN_PIECE_S = 0.5
"""What a gap cuts off is too short to learn from below this."""
IDLE_WINDOW_S = 0.5
IDLE_RAD = 0.02
IDLE_M = 0.002
"""Idling is when no joint and no object moves farther than these within the window."""
_MISSED_PERIODS = 1.75
_GAP_PERIODS = 2.5
_ROUNDING_S = 1e-6
_IN_STEP = 0.5
"""A camera keeps step with the rows if the mean of its frames' phases, as unit vectors, is longer than this."""


@dataclass(frozen=True, slots=True)
class Clip:
    """One episode of a dataset."""

    columns: dict[str, NDArray[Any]]
    """Under LeRobot's names."""
    frames: dict[str, Indices]
    """For each camera and row, the index of its frame in the take."""

    def __len__(self) -> int:
        return len(self.columns["action"])


@dataclass(frozen=True, slots=True)
class Gap:
    """A stretch in which a stream gave nothing."""

    stream: str
    """`ticks`, or `camera NAME`."""
    at_s: float
    until_s: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Cut:
    """What became of a take."""

    clips: list[Clip] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    bridged: list[Gap] = field(default_factory=list)
    """Stretches within `max_gap_s` in which a tick or a frame was due, and none came."""
    idle_s: float = 0.0
    """How much was trimmed."""
    split_at_s: list[float] = field(default_factory=list)
    """Where a clip begins only because the format allows no longer one."""


def cut(streams: Streams, timing: Timing, options: ExportOptions) -> Cut:
    """Put a take on the grid. A row exists only where the state, every action and every camera's frame really do."""
    t = streams.ticks.t
    if len(t) < 2:
        return Cut()
    first_s = t[0] + _phase_s(streams, timing)
    grid = first_s + np.arange(int((t[-1] - first_s + _ROUNDING_S) * timing.fps) + 1) / timing.fps
    coverage = _Coverage(grid, options.max_gap_s)
    coverage.need("ticks", streams.ticks, shifts_s=np.unique([0.0, *-timing.action_lead_s]), reach_s=0.0)
    for name, stream in streams.cameras.items():
        coverage.need(f"camera {name}", stream, shifts_s=np.array([timing.camera_s(name)]), reach_s=stream.period_s)

    min_rows = max(2, MIN_PIECE_S * timing.fps) if coverage.gaps else 2
    clips = []
    split_at_s = []
    idle_rows = 0
    for rows in coverage.pieces():
        times = grid[rows]
        if options.trim_idle:
            busy = _busy(_sample(streams, timing, times), timing.fps, streams.objects.shape[1])
            idle_rows += int((~busy).sum())
            times = times[busy]
        if len(times) >= min_rows:
            parts = _split(times, timing.fps, options.format.max_episode_s)
            clips += [_sample(streams, timing, part) for part in parts]
            split_at_s += [round(float(part[0]), 6) for part in parts[1:]]
    return Cut(
        clips=clips,
        gaps=sorted(coverage.gaps, key=lambda gap: gap.at_s),
        bridged=coverage.bridged,
        idle_s=idle_rows / timing.fps,
        split_at_s=split_at_s,
    )


def _split(times: Array, fps: int, max_episode_s: float | None) -> list[Array]:
    """Return the fewest equal parts of which none is longer than the limit."""
    if max_episode_s is None:
        return [times]
    return np.array_split(times, math.ceil(len(times) / math.floor(max_episode_s * fps)))


def _phase_s(streams: Streams, timing: Timing) -> float:
    """Return how long after the first tick the rows begin, to fall on the instants that the cameras' frames show.

    Otherwise every row's nearest frame could be off by the same half a period, which is a delay like any other.
    """
    shown = [stream.t - timing.camera_s(name) for name, stream in streams.cameras.items()]
    phases = [np.exp(2j * np.pi * timing.fps * (t - streams.ticks.t[0])).mean() for t in shown]
    turns = np.angle(sum(phase for phase in phases if abs(phase) > _IN_STEP)) / (2 * np.pi)
    return round(float(turns), 4) % 1.0 / timing.fps


class _Coverage:
    """Which rows of the grid have all that they need, and which are on the same side of every gap."""

    def __init__(self, grid: Array, max_gap_s: float) -> None:
        self.gaps: list[Gap] = []
        self.bridged: list[Gap] = []
        self._grid = grid
        self._max_gap_s = max_gap_s
        self._covered = np.ones(len(grid), bool)
        self._gaps_passed = np.zeros(len(grid), np.intp)

    def need(self, name: str, stream: Stream, *, shifts_s: Array, reach_s: float) -> None:
        """Each row reads the stream at its own time plus each shift. A value serves for half of `reach_s` each way."""
        t = np.sort(stream.t)
        steps = np.diff(t)
        limit_s = max(self._max_gap_s, _GAP_PERIODS * stream.period_s)
        breaks = np.flatnonzero(steps > limit_s + _ROUNDING_S)
        missed = np.setdiff1d(np.flatnonzero(steps > _MISSED_PERIODS * stream.period_s), breaks)
        self.gaps += [Gap(name, float(t[i]), float(t[i + 1])) for i in breaks]
        self.bridged += [Gap(name, float(t[i]), float(t[i + 1])) for i in missed]
        # A camera that started late or died early has a gap too, though no frame lies beyond it.
        for at_s, until_s in ((self._grid[0], t[0]), (t[-1], self._grid[-1])):
            if until_s - at_s > 2 * limit_s:
                self.gaps.append(Gap(name, float(at_s), float(until_s)))

        margin_s = reach_s / 2 + _ROUNDING_S
        starts = t[np.append(0, breaks + 1)] - margin_s
        ends = t[np.append(breaks, -1)] + margin_s
        for at in self._grid + shifts_s[:, None]:
            piece = np.searchsorted(starts, at, "right") - 1
            self._covered &= (piece >= 0) & (at <= ends[piece])
            self._gaps_passed += piece

    def pieces(self) -> list[Indices]:
        """Return each unbroken run of covered rows."""
        rows = np.flatnonzero(self._covered)
        apart = (np.diff(rows) > 1) | (np.diff(self._gaps_passed[rows]) != 0)
        return [piece for piece in np.split(rows, np.flatnonzero(apart) + 1) if len(piece)]


def _sample(streams: Streams, timing: Timing, at: Array) -> Clip:
    t = streams.ticks.t
    leads_and_commands = zip(timing.action_lead_s, streams.sent.T, strict=True)
    actions = [np.interp(at - lead_s, t, sent) for lead_s, sent in leads_and_commands]
    columns: dict[str, NDArray[Any]] = {
        "action": np.column_stack(actions).astype(np.float32),
        "observation.state": resample(t, streams.measured, at).astype(np.float32),
    }
    if streams.objects.size:
        xyz = resample(t, streams.objects[..., :3], at)
        wxyz = resample_turns(t, streams.objects[..., 3:], at)
        scene = [np.dstack([xyz, wxyz]).reshape(len(at), -1)]
        scene += [np.interp(at, t, values)[:, None] for values in streams.scene_joints.T]
        columns["observation.environment_state"] = np.hstack(scene).astype(np.float32)
    ticks = nearest_rows(t, at)
    columns["take_time_s"] = at
    columns["tick_time_s"] = t[ticks]
    columns |= {name: values[ticks] for name, values in streams.diagnostics.items()}
    frames = {}
    for name, stream in streams.cameras.items():
        frames[name] = nearest_rows(stream.t, at + timing.camera_s(name))
        columns[f"frame_time_s.{name}"] = stream.t[frames[name]]
    return Clip(columns, frames)


def _busy(clip: Clip, fps: int, objects: int) -> Flags:
    """Return the rows to keep. A pause goes only if things are after it as they were before, so nothing jumps."""
    scene = clip.columns.get("observation.environment_state", np.zeros((len(clip), 0)))
    xyz = scene[:, np.flatnonzero(np.arange(7 * objects) % 7 < 3)]
    joints = np.hstack([clip.columns["action"], clip.columns["observation.state"], scene[:, 7 * objects :]])
    moves = np.hstack([joints / IDLE_RAD, xyz / IDLE_M])
    window = 2 * max(1, round(IDLE_WINDOW_S * fps / 2)) + 1
    spans = maximum_filter1d(moves, window, axis=0) - minimum_filter1d(moves, window, axis=0)
    busy: Flags = spans.max(axis=1) > 1
    rows = np.flatnonzero(busy)
    for i in np.flatnonzero(np.diff(rows) > 1):
        before, after = rows[i : i + 2]
        if np.abs(moves[after] - moves[before]).max() > 1:
            busy[before:after] = True
    return busy
