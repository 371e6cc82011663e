"""What to know about a rig before running it: reach, clearances, grippers, motors, limits and a tick's time."""

import math
import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from kinecho.control.input_spec import InputSpec, Timing
from kinecho.control.interfaces import RobotState
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import (
    Action,
    Event,
    HandSample,
    HeadSample,
    StampedSample,
    Tracked,
)
from kinecho.kinematics.rate_limiter import RateLimiter
from kinecho.retarget.arm.settings import ON_TARGET_M, ON_TARGET_RAD
from kinecho.retarget.arm.solver import TipSolver
from kinecho.rig.gripper_check import check_grippers
from kinecho.rig.motors import motor_problems
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.rig.solvers import build_solvers
from kinecho.rig.standing_check import check_standing
from kinecho.robots.files import missing_meshes
from kinecho.robots.shapes.capsules import guessed_links
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

DIRECTIONS = ("forward", "back", "left", "right", "up", "down")
_PROBE_M_S = 0.25
_PROBE_S = 0.02
_PROBE_TICKS = 5
_FARTHEST_M = 3.0
_TIMED_TICKS = 500
_PLACEHOLDER_SPEED = 50.0


def check_rig(rig: Rig) -> dict[str, Any]:
    """Return what `kinecho rig check --json` prints. The rig passes if `problems` is empty."""
    # Building the world refuses a balance controller or a scene that does not fit.
    world = build_world(rig, rig.home) if rig.base.floating or rig.scenery else None
    standing, standing_problems = check_standing(rig, world) if world and rig.base.floating else (None, [])
    clearance = _clearance(rig)
    tick = _tick_times(rig)
    problems = [
        f"At home, {a} is {1e3 * gap:.0f} mm from {b}, where it must keep {1e3 * margin:.0f} mm. Move home or a mount."
        for (a, b), (gap, margin) in clearance.items()
        if gap < margin
    ]
    grippers, gripper_problems = check_grippers(rig)
    problems += [*gripper_problems, *motor_problems(rig), *standing_problems]
    if tick and tick["median_us"] > 1e6 * rig.period_s:
        problems.append(f"A tick takes longer than its period of {1e3 * rig.period_s:g} ms. Lower rate_hz.")
    nearest = sorted(clearance.items(), key=lambda item: item[1])[:3]
    return {
        "rig": rig.config.name,
        "joints": len(rig.home),
        "reach_m": {side: _reach(rig, side) for side in rig.tips if side != "head"},
        "clearance_at_home": [{"between": list(names), "distance_m": gap} for names, (gap, _) in nearest],
        "grippers": grippers,
        "standing": standing,
        "tick": tick,
        "warnings": [*_suspect_limits(rig), *_loose_checks(rig, clearance), *rig.scenery.notes],
        "problems": problems,
    }


def _reach(rig: Rig, side: Tracked) -> dict[str, float]:
    """Return how far the tip goes from home along each of the world's axes, without turning, until it is off target."""
    solver, tip = build_solvers(rig)[side]
    reach = {}
    for name, (axis, sign) in zip(DIRECTIONS, product(np.eye(3), (1.0, -1.0)), strict=True):
        robot = RateLimiter(rig.limits, rig.home, rig.collisions)
        xyz, wxyz = solver.engage(tip, rig.home)
        reach[name] = 0.0
        for distance_m in np.arange(0.0, _FARTHEST_M, _PROBE_M_S * _PROBE_S).tolist():
            target = Pose(rot.add(xyz, rot.vec3(sign * distance_m * axis)), wxyz)
            if not _gets_to(target, solver, tip, robot):
                break
            reach[name] = round(distance_m, 3)
    return reach


def _gets_to(target: Pose, solver: TipSolver, tip: int, robot: RateLimiter) -> bool:
    """Move the tip to a target that is near. It gets a few ticks, since near a singularity its joints go a long way."""
    for _ in range(_PROBE_TICKS):
        solver.aim(tip, target)
        solver.solve(robot, _PROBE_S)
        robot.place(robot.request)
        metres, radians = solver.errors(tip)
        if metres <= ON_TARGET_M and radians <= ON_TARGET_RAD:
            return True
    return False


def _clearance(rig: Rig) -> dict[tuple[str, str], tuple[float, float]]:
    """Return the distance at home, and the margin, of each two links or obstacles where they are tightest."""
    collisions = rig.collisions
    gaps = collisions.distances(rig.home)
    order = np.argsort(collisions.margins - gaps).tolist()
    return {collisions.names(collisions.pairs[i]): (float(gaps[i]), collisions.pairs[i].margin) for i in order}


def _suspect_limits(rig: Rig) -> list[str]:
    found: dict[str, list[str]] = {}
    for name, joint in rig.assembly.model.joints.items():
        if any(joint.slot in joints for joints in rig.robot_joints.values()):
            for doubt in _doubts(rig, name):
                found.setdefault(doubt, []).append(name)
    return [f"{doubt}: {_some(names)}." for doubt, names in found.items()]


def _doubts(rig: Rig, name: str) -> Iterator[str]:
    """Yield whatever looks wrong with one driven joint's limits."""
    joint = rig.assembly.model.joints[name]
    lower = rig.limits.lower[joint.slot]
    upper = rig.limits.upper[joint.slot]
    home = rig.home[joint.slot]
    travel = upper - lower
    if travel == math.inf:
        yield "No range is stated, so cables may wind up"
    elif joint.kind == "hinge" and travel > 4.1 * math.pi:
        yield "The range is over two turns, and may be in degrees"
    elif joint.kind == "hinge" and travel < 0.017:
        yield "The range is under a degree, so it is all but locked"
    if rig.config.robots[name.partition("/")[0]].max_speed is None:
        if joint.max_speed == math.inf:
            yield "No speed is stated, so 5 is used; set max_speed"
        elif joint.max_speed >= _PLACEHOLDER_SPEED:
            yield "The stated speed looks like a placeholder, so 5 is used; set max_speed"
    moves_a_tip = any(name in tip.joints for tip in rig.tips.values())
    if moves_a_tip and min(home - lower, upper - home) < 0.05 * travel < math.inf:
        yield "Home is within 5% of a limit"


def _loose_checks(rig: Rig, clearance: dict[tuple[str, str], tuple[float, float]]) -> list[str]:
    if not rig.config.collisions.enabled:
        return ["Collisions are not checked."]
    warnings = []
    for name, part in rig.assembly.parts.items():
        guessed = guessed_links(part.model) if rig.tips else []
        if guessed:
            warnings.append(f"Shapes are missing from {name}, and estimates stand in: {_some(guessed)}.")
            warnings += missing_meshes(part.model.description)
    wanted_m = rig.config.collisions.clearance_m
    tight = [f"{a} and {b}" for (a, b), (gap, margin) in clearance.items() if margin < wanted_m and gap < wanted_m]
    if tight:
        warnings.append(f"Nearer than the clearance at home, and allowed to be: {_some(tight)}.")
    return warnings


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _tick_times(rig: Rig) -> dict[str, float] | None:
    """Time the tick, without fingers, while every tip circles about its home."""
    if not rig.tips:
        return None
    timing = Timing(max_age_s=1.0, delay_s=0.0, repeats_mean_frozen=False)
    types: dict[Tracked, type[HeadSample | HandSample]] = {
        part: HeadSample if part == "head" else HandSample for part in rig.tips
    }
    spec = InputSpec(types, fingers=False, timing=timing)
    setup = Setup(
        rig.changed("mapping.mode=relative", "mapping.mirror=false"), spec, Calibration.for_frame(rot.NO_TURN, "")
    )
    setup.warm_up()
    controller = setup.controller(rig.home)
    state = RobotState(rig.home)
    times_us = []
    for count in range(_TIMED_TICKS):
        now_ns = round(1e9 * count * rig.period_s)
        angle = 2.0 * count * rig.period_s
        circling = Pose((0.05 * math.sin(angle), 0.0, 0.05 - 0.05 * math.cos(angle)))
        samples = [StampedSample(part, types[part](circling), now_ns, now_ns) for part in types]
        start_ns = time.perf_counter_ns()
        record = controller.tick(now_ns, samples, [] if count else [Event(Action.CLUTCH)], state)
        times_us.append((time.perf_counter_ns() - start_ns) / 1e3)
        state = RobotState(record.sent)
    median_us, p99_us = np.percentile(times_us, [50, 99]).round().tolist()
    return {"median_us": median_us, "p99_us": p99_us, "period_us": 1e6 * rig.period_s}
