"""Retargeting a wrist track in a room's frame onto an arm, under `--place`."""

import math
from dataclasses import dataclass

import numpy as np

from kinecho.base.errors import InputError
from kinecho.batch.jobs.arms import LISTED_STRETCHES, ArmJob, ArmOptions
from kinecho.batch.jobs.job import JobResult, Progress, blaming, judged
from kinecho.batch.jobs.request import Request
from kinecho.batch.jobs.source import Source
from kinecho.human.formats.wrist_tracks import WristTrack, read_wrist_track
from kinecho.retarget.arm.quality import arm_quality
from kinecho.retarget.motion import Motion
from kinecho.retarget.placing.lone import METHOD, Placed
from kinecho.retarget.placing.placement import pin_of
from kinecho.retarget.placing.planner import CAUSES, Miss
from kinecho.retarget.placing.stretch import find_spikes, leaps_m
from kinecho.retarget.review import Review, Reviewer
from kinecho.spatial import rotations as rot

LIMITS = {
    "cut_s": (1e-3, "{:.1f} s of the track do not fit the arm, and were cut"),
    "short_mm": (10.0, "the tip falls {:.0f} mm short of the work"),
    "leap_cm": (1e-3, "the tracker leaps {:.0f} cm and does not come back"),
    "gap_s": (0.5, "the track has no pose for {:.1f} s on end"),
}
"""A placed motion is also rejected with any of these figures above its limit."""


@dataclass(frozen=True, kw_only=True)
class PlacedOptions(ArmOptions):
    """The options for a wrist track that is to be placed."""

    place: bool = False
    table: float | None = None
    touch: tuple[str, ...] = ()


class PlacedArmJob(ArmJob):
    """Finds where an arm should stand to follow a wrist track, and plans it there."""

    options = PlacedOptions

    def __init__(self, request: Request) -> None:
        for flag, given in (("--live", request.live), ("--method", request.method)):
            if given:
                raise InputError(flag, "--place plans the whole track, in a way of its own", "Leave it out.")
        pin_of(request.table, request.touch)  # A fault in them is every track's.
        self._request = request
        super().__init__(request)

    def solve(self, source: Source, progress: Progress) -> tuple[Motion, JobResult]:
        if not source.is_table:
            cure = "For any other recording of a person, give --rig RIG in place of --robot and --tip."
            raise InputError(source.path, "--place takes a wrist track, which is a table of poses", cure)
        arm = self._arm
        request = self._request
        track = read_wrist_track(source.table, in_room=True)
        with blaming(source):
            placed = arm.place(
                track.poses, track.t, table=request.table, touch=request.touch, rate_hz=request.fps, progress=progress
            )
        motion = placed.motion
        quality = arm_quality(arm.model, arm.tip, motion, turns=arm.follows_turn)
        assert motion.source_t is not None
        first_s, last_s = motion.source_t[[0, -1]].tolist()
        (x, y, z), wxyz = placed.placement.T_room_base
        figures = {
            "on_target_pct": quality.on_target_pct,
            "median_error_mm": 1e3 * quality.median_error_m,
            "covered_pct": 100.0 * (last_s - first_s) / float(track.t[-1]),
            "slowdown": float(motion.t[-1]) / max(last_s - first_s, 1e-9),
            "base_x_m": x,
            "base_y_m": y,
            "base_z_m": z,
            "base_heading_deg": math.degrees(rot.to_rpy(wxyz)[2]),
        }
        roll, pitch, yaw = np.degrees(rot.to_rpy(placed.placement.tools[arm.tip]))
        lines = [
            "on target {on_target_pct:.1f}%, median error {median_error_mm:.3f} mm, "
            "{slowdown:.2f} times as long as the person took".format(**figures),
            placed.placement.describe(),
            f"{arm.tip} is turned from the hand by roll {roll:.1f}, pitch {pitch:.1f} and yaw {yaw:.1f} degrees.",
            f"Its joints start at {', '.join(f'{value:.3f}' for value in motion.q[0])}.",
            f"Removing the tracker's noise moved the path by up to {1e3 * placed.smoothed_m:.1f} mm "
            f"and {math.degrees(placed.smoothed_rad):.1f} degrees.",
        ]
        if placed.cut:
            lines.append(f"Only {first_s:.2f} to {last_s:.2f} s of the track is kept: {placed.cut}.")
        lines += _miss_lines(placed.missed)
        if track.missing_rows:
            lines.append(f"Rows with no pose: {track.missing_rows}, bridged.")
        if placed.spikes:
            lines.append(f"Rows where the tracker leapt away and back: {placed.spikes}, bridged.")
        outcome = JobResult(method=METHOD, figures=figures, lines=lines, robot_lines=self._robot_lines())
        return judged(motion, outcome, _review(track, placed) + quality.review)


def _miss_lines(missed: list[Miss]) -> list[str]:
    """Describe the longest misses, in the order of time."""
    longest = sorted(missed, key=lambda miss: miss.start_s - miss.end_s)[:LISTED_STRETCHES]
    lines = [
        f"Off target from {miss.start_s:.2f} to {miss.end_s:.2f} s of the track, by up to {1e3 * miss.worst_m:.0f} mm "
        f"and {math.degrees(miss.worst_rad):.0f} degrees: {CAUSES[miss.cause]}."
        for miss in missed
        if miss in longest
    ]
    if len(missed) > len(longest):
        lines.append(f"Shorter stretches off target: {len(missed) - len(longest)}.")
    return lines


def _review(track: WristTrack, placed: Placed) -> Review:
    """Judge what a motion's own targets cannot show: what was cut, bridged or taken on trust."""
    motion = placed.motion
    assert motion.source_t is not None
    source_t = motion.source_t
    reviewer = Reviewer(LIMITS)

    def note(name: str, value: float, source_s: float) -> None:
        reviewer.figure(name, value, float(np.interp(source_s, source_t, motion.t)))

    if placed.cut:
        note("cut_s", track.t[-1] - np.ptp(source_t), source_t[0] if source_t[0] else source_t[-1])
    if placed.missed:
        worst = max(placed.missed, key=lambda miss: miss.worst_m)
        note("short_mm", 1e3 * worst.worst_m, worst.start_s)
    used = np.isfinite(track.poses[:, 0]) & ~find_spikes(track.t, track.poses)
    t = track.t[used]
    leaps = np.r_[leaps_m(t, track.poses[used]), 0.0]
    note("leap_cm", 100.0 * leaps.max(), t[leaps.argmax()])
    edges = np.r_[0.0, t, track.t[-1]]
    note("gap_s", np.diff(edges).max(), edges[np.diff(edges).argmax()])
    return reviewer.review()
