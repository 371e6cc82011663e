"""What each value of `--track` does with a humanoid's motion."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kinecho.balance.body import FreeBody
from kinecho.balance.choice import build_balance_controller
from kinecho.batch.feasibility import check_feasibility, check_trackable
from kinecho.batch.jobs.job import Progress
from kinecho.batch.jobs.request import Physics
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import Review


class Played(NamedTuple):
    """How a motion went under physics."""

    motion: Motion
    """The one to write."""
    figures: dict[str, float]
    review: Review
    lines: list[str]


Stage = Callable[[Motion, Path, Progress], Played]
"""It takes a motion, and the clip that it came from."""


def physics_stage(physics: Physics, body: FreeBody, policy: Path | None, manifest: Path | None) -> Stage:
    """Return the stage for a value of `--track`, or raise an `InputError` if the robot or the policy does not suit."""
    if physics == "refine":
        return _refining(body)
    return _tracking(body, policy, manifest, saves=physics == "save")


def _tracking(body: FreeBody, policy: Path | None, manifest: Path | None, *, saves: bool) -> Stage:
    check_trackable(body)
    controller, _ = build_balance_controller(body, policy, manifest, real_time=False)

    def track(motion: Motion, clip: Path, progress: Progress) -> Played:
        played = check_feasibility(motion, body, controller, clip, progress)
        lines = [f"Under physics: {played.line}."]
        if saves and played.fell_at_s is None:
            return Played(played.motion, played.figures, played.review, [*lines, "The file holds what the robot did."])
        return Played(motion, played.figures, played.review, lines)

    return track


def _refining(body: FreeBody) -> Stage:
    from kinecho.refining.refiner import Refiner  # No other job needs its kernels.

    refiner = Refiner(body)

    def refine(motion: Motion, clip: Path, progress: Progress) -> Played:
        result = refiner.refine(motion, clip, progress)
        if result.motion is None:
            line = (
                f"Not refined, since it fails at {result.failed_at_s:.2f} s. The file holds the motion as retargeted."
            )
            return Played(motion, result.figures, result.review, [line])
        lines = [f"Refined: {result.line}.", *(f"  Changed from {change}." for change in result.changes)]
        return Played(result.motion, result.figures, result.review, lines)

    return refine
