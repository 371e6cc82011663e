"""Refining a humanoid's motion as `kinecho refine` does, with its progress and its findings."""

import json
from pathlib import Path

from kinecho.base.console import plain
from kinecho.base.outputs import Kind, check_output
from kinecho.refining.refiner import Refinement, refine
from kinecho.retarget.motion import is_refined
from kinecho.robots.files import robot_files
from kinecho.ui.terminal.progress import progress_bar

_LISTED_CHANGES = 12


def report_refinement(path: Path, robot: str | None, out: Path, *, overwrite: bool, as_json: bool) -> bool:
    """Refine the motion in a file, write it if it can be done, print how it went, and return whether it can."""
    check_output(out, Kind("a refined motion", is_refined), overwrite=overwrite, inputs=[path, *robot_files(robot)])
    with progress_bar() as bar:
        row = bar.add_task("Refining", total=1.0)
        result = refine(path, robot, progress=lambda share: bar.update(row, completed=share))
    if result.motion is not None:
        result.motion.save(out)
    if as_json:
        print(json.dumps(result.as_json(), indent=1))
    else:
        print("\n".join(map(plain, _findings(result, path, out))))
    return result.motion is not None


def _findings(result: Refinement, path: Path, out: Path) -> list[str]:
    notes = [f"  {note}" for note in result.review.notes]
    if result.motion is None:
        return [
            f"{path}: NOT REFINED. No commands were found that get the robot past {result.failed_at_s:.2f} s.",
            f"  At best, {'; '.join(result.causes)}.",
            *notes,
            f"  Nothing was written to {out}. Slow or cut that part, or check that the motion has its terrain.",
        ]
    lines = [f"{path}: refined. Over {result.figures['tracked_s']:.1f} s, {result.line}."]
    if result.changes:
        lines.append("  Physics changed it:")
        lines += [f"    {change}." for change in result.changes[:_LISTED_CHANGES]]
    if len(result.changes) > _LISTED_CHANGES:
        lines.append(f"    And {len(result.changes) - _LISTED_CHANGES} more times, which --json lists.")
    return [*lines, *notes, f"  What the robot does, and its commands, are in {out}."]
