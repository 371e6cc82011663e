"""Retargeting a wrist track onto an arm."""

import math
from dataclasses import dataclass
from typing import Any

from kinecho.base.errors import InputError
from kinecho.batch.jobs.job import Job, JobResult, Options, Progress, judged, missing_lines
from kinecho.batch.jobs.request import Request, parse_settings
from kinecho.batch.jobs.source import Source
from kinecho.human.formats.wrist_tracks import read_wrist_track
from kinecho.human.samples import Side
from kinecho.retarget.arm.methods import METHODS
from kinecho.retarget.arm.quality import Stretch, arm_quality
from kinecho.retarget.arm.retargeter import ArmRetargeter
from kinecho.retarget.arm.settings import LoneArm
from kinecho.retarget.motion import Motion
from kinecho.retarget.wrists import METHOD as WRIST_METHOD
from kinecho.robots.arm.recognise import arm_end, mounted
from kinecho.robots.catalog import load_robot
from kinecho.robots.shapes.capsules import guessed_links

_SUBJECT = "a wrist track"
LISTED_STRETCHES = 12


@dataclass(frozen=True, kw_only=True)
class ArmOptions(Options):
    """The options for a wrist track."""

    robot: str
    tip: str | None = None
    side: Side | None = None
    overrides: tuple[str, ...] = ()

    def settings(self) -> dict[str, Any]:
        """Return the keywords for `ArmRetargeter`."""
        settings: dict[str, Any] = parse_settings(self.overrides, list(LoneArm.model_fields))
        if self.method not in (None, WRIST_METHOD):  # A wrist track holds only the wrist, so any method will do.
            settings["method"] = self.method
        if self.side:
            method = METHODS.get(self.method or "")
            if method is None or "side" not in method.own_settings:
                raise InputError("--side", f"it means nothing for {_SUBJECT}", "Leave it out.")
            settings["side"] = self.side
        return settings


class ArmJob(Job):
    """Makes one link of an arm follow a wrist track."""

    options: type[ArmOptions] = ArmOptions

    def __init__(self, request: Request) -> None:
        self._options = options = self.options.of(request, _SUBJECT)
        settings = options.settings()
        if options.tip is None:
            cure = f"Name it, as in --tip {arm_end(mounted(load_robot(options.robot)))}"
            raise InputError("--tip", "a wrist track does not say which link it is the pose of", cure)
        self._arm = ArmRetargeter(options.robot, options.tip, **settings)

    def solve(self, source: Source, progress: Progress) -> tuple[Motion, JobResult]:
        options = self._options
        arm = self._arm
        track = read_wrist_track(source.table)
        motion = arm.retarget(track.poses, track.t, live=options.live, rate_hz=options.fps, progress=progress)
        quality = arm_quality(arm.model, arm.tip, motion, turns=arm.follows_turn)
        median_error_mm = 1e3 * quality.median_error_m
        lines = [f"on target {quality.on_target_pct:.1f}%, median error {median_error_mm:.3f} mm"]
        lines += _miss_lines(quality.missed)
        if motion.delay_s:
            delay_ms = 1e3 * motion.delay_s
            lines.append(f"Interpolating between poses without reading ahead adds {delay_ms:.0f} ms of delay.")
        lines += missing_lines("Rows with no pose", motion, options)
        figures = {"on_target_pct": quality.on_target_pct, "median_error_mm": median_error_mm}
        outcome = JobResult(method=arm.method, figures=figures, lines=lines, robot_lines=self._robot_lines())
        return judged(motion, outcome, quality.review)

    def _robot_lines(self) -> list[str]:
        arm = self._arm
        lines = [f"{arm.model.description.place}: {len(arm.joint_names)} joints move {arm.tip}."]
        if not arm.follows_turn:
            lines.append("Only its position decides whether it is on target.")
        guessed = guessed_links(arm.model) if METHODS[arm.method].avoids_collisions else []
        if guessed:
            lines.append(f"The shapes of {len(guessed)} links are missing, so collisions are judged on estimates.")
        return lines


def _miss_lines(missed: list[Stretch]) -> list[str]:
    """Describe the longest stretches off target, in the order of time."""
    longest = sorted(missed, key=lambda miss: miss.start_s - miss.end_s)[:LISTED_STRETCHES]
    lines = [_miss_line(miss) for miss in missed if miss in longest]
    if len(missed) > len(longest):
        lines.append(f"Shorter stretches off target: {len(missed) - len(longest)}.")
    return lines


def _miss_line(miss: Stretch) -> str:
    if miss.reconfiguring:
        cause = "changing posture"
    elif miss.joint:
        cause = f"{miss.joint} is out of travel"
    else:
        cause = "too far, too fast or too near the robot itself"
    return (
        f"Off target from {miss.start_s:.2f} to {miss.end_s:.2f} s, by up to {1e3 * miss.worst_m:.0f} mm and "
        f"{math.degrees(miss.worst_rad):.0f} degrees: {cause}."
    )
