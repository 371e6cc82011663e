"""Following a humanoid's motion under physics as `kinecho track` does, with its progress and its findings."""

import json
from pathlib import Path

from kinecho.balance.choice import BUILTIN, build_balance_controller
from kinecho.balance.network import policy_files
from kinecho.base.console import plain
from kinecho.base.outputs import Kind, check_output
from kinecho.batch.feasibility import Feasibility, check_feasibility, check_trackable
from kinecho.retarget.motion import Motion, is_tracked
from kinecho.robots.files import robot_files
from kinecho.sim.reference import carried_body
from kinecho.ui.terminal.progress import progress_bar


def report_feasibility(
    path: Path, policy: Path | None, robot: str | None, out: Path | None, *, overwrite: bool, as_json: bool
) -> bool:
    """Follow the motion in a file, print how it went, and return whether it is feasible."""
    if out is not None:
        inputs = [path, *(policy_files(policy) if policy else ()), *robot_files(robot)]
        check_output(out, Kind("a tracked motion", is_tracked), overwrite=overwrite, inputs=inputs)
    motion = Motion.load(path)
    body = carried_body(motion, robot, path)
    check_trackable(body)
    controller, name = build_balance_controller(body, policy, real_time=False)
    with progress_bar() as bar:
        row = bar.add_task("Tracking", total=1.0)
        result = check_feasibility(motion, body, controller, path, lambda share: bar.update(row, completed=share))
    if out is not None:
        result.motion.save(out)

    unmoved = [joint for joint in body.joint_names if joint not in motion.joint_names]
    if as_json:
        print(json.dumps({**result.as_json(), "tracker": name, "joints_not_in_motion": unmoved}, indent=1))
    else:
        lines = _findings(result, path, name, unmoved)
        if policy is None and result.figures["needs_step_pct"]:
            lines.append("  To take steps, give a learned balance controller with --policy.")
        if out is not None:
            lines.append(f"  What it did is in {out}.")
        print("\n".join(map(plain, lines)))
    return not result.causes


def _findings(result: Feasibility, path: Path, controller_name: str, unmoved: list[str]) -> list[str]:
    ending = "stays upright" if result.fell_at_s is None else "FALLS"
    then = f", and from {result.handed_over_at_s:.1f} s the {BUILTIN} one" if result.failure else ""
    lines = [
        f"{path}: with the {controller_name} controller{then}, the robot {ending}.",
        f"  Over {result.figures['tracked_s']:.1f} s: {result.line}.",
        f"  Not feasible: {'; '.join(result.causes)}." if result.causes else "  Feasible.",
    ]
    if unmoved:
        lines.append(f"  These joints are not in the motion, and were kept at zero: {', '.join(unmoved)}.")
    return lines
