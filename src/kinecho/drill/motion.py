"""Faults 6 to 8: engaging, reaching too far, and rushing at things."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.base.state import restore, snapshot
from kinecho.control.cameras import Frame
from kinecho.control.followers.pose import PoseFollower
from kinecho.control.interfaces import Proposal, RobotState
from kinecho.control.modes import Mode
from kinecho.devices.inputs.rokoko.wearer import FRAME_S
from kinecho.drill.clearance import ClearanceGauge, Gap, with_collisions
from kinecho.drill.figures import Figure, Figures, at_least, at_most, none
from kinecho.drill.trial import Subject, Trial, limits_used
from kinecho.human.samples import MIRRORED, Action, Event
from kinecho.kinematics.collisions import Obstacle
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_POSES = 1000
_RUSH_M_S = 3.0
_SCENE_AIMS = 8
"""Of an MJCF scene's obstacles, so many of the nearest are rushed at."""
_SWEEP_S = 20.0
"""The longest that one joint is given to reach one end of its range."""


def first_steps(subject: Subject) -> Figures:
    """Engaging moves nothing, at any pose of the robot and the hands."""
    trial = Trial(subject, as_mapped=True)
    rig = subject.rig
    rng = np.random.default_rng(0)
    fresh = snapshot(trial.controller)
    upper = np.minimum(rig.limits.upper, math.pi)
    lower = np.minimum(np.maximum(rig.limits.lower, -math.pi), upper)
    errors = [(0.0, 0.0)]
    moved = 0.0
    trial.tracker.curl = 1.0
    for turn in Rotation.random(_POSES, rng).as_quat(scalar_first=True).tolist():
        start = rng.uniform(lower, upper)
        restore(trial.controller, fresh).guard.place(start)
        trial.robots.send(start)
        trial.robots.offset = 0.9 * subject.safety.max_lag_rad * rng.uniform(-1.0, 1.0, len(start))
        trial.tracker.poses = {side: Pose(rot.vec3(rng.uniform(-1, 1, 3)), tuple(turn)) for side in trial.tracker.poses}
        trial.run(FRAME_S)
        record = trial.tick(Action.CLUTCH)
        moved = max(moved, np.abs(record.sent - start).max())
        errors += _target_errors(subject, trial, start)
    if subject.wrists:
        metres, radians = np.max(errors, axis=0)
        yield at_most(f"First target from the held pose, over {_POSES:,} poses", 1e3 * metres, 0.1, "mm")
        yield at_most("The same, in angle", math.degrees(radians), 0.01, "deg")
    yield at_most("First step of any joint, with a sagging arm and a fist", moved, 1e-4, "rad")


def _target_errors(subject: Subject, trial: Trial, q: Array) -> list[tuple[float, float]]:
    """Return the metres and radians from each tip at `q` to its last target. A tip with no target is NaN away."""
    rig = subject.rig
    errors = []
    for limb in trial.controller.limbs:
        if limb.follower(PoseFollower):
            driven = MIRRORED[limb.side] if rig.config.mapping.mirror else limb.side
            held = rig.assembly.model.pose(q, rig.tips[driven].link)
            target = limb.record.target or Pose((math.nan,) * 3)
            errors.append((math.dist(target.xyz, held.xyz), rot.angle_between(target.wxyz, held.wxyz)))
    return errors


def presses(subject: Subject) -> Figures:
    """A bouncing button engages once, and no press engages too soon after a fault."""
    safety = subject.safety
    press = Event(Action.CLUTCH, subject.side)
    trial = Trial(subject)
    trial.run(0.1)
    following = [trial.limb(trial.tick(press, press)).mode is Mode.FOLLOWING for _ in range(50)]
    if safety.debounce_s > subject.period_s:
        yield at_most("Times that a bouncing button engages", int(np.sum(np.diff([0, *following]) > 0)), 1)

    waits_s = []
    longest_s = max(safety.recovery_s, subject.settling_s) + 0.2
    for wait_s in np.arange(0.0, longest_s, max(subject.period_s, safety.recovery_s / 10)):
        trial = Trial(subject).engaged()
        fault_ns = trial.tick(Action.LINK_LOST).now_ns
        trial.run(wait_s)
        record = trial.tick(press)
        if trial.limb().mode is Mode.FOLLOWING:
            waits_s.append((record.now_ns - fault_ns) / 1e9)
    earliest_s = min(waits_s, default=math.nan)
    yield at_least("Earliest press that engages after a fault", 1e3 * earliest_s, 1e3 * safety.recovery_s, "ms")


def out_of_reach(subject: Subject) -> Figures:
    """The hand goes straight out from the shoulder, so that the arm ends stretched and singular. Then it returns."""
    if not subject.wrists:
        return
    rig = subject.rig
    trial = Trial(subject).engaged()
    start = trial.tip()
    chain = _chain(subject)
    length_m = np.linalg.norm(np.diff(chain, axis=0), axis=1).sum()
    move = (0.5 + length_m - math.dist(chain[0], chain[-1])) * _toward(chain[0], chain[-1])
    trial.run(trial.tracker.glide(subject.side, move, _rush_m_s(subject)))
    slowest = float(rig.limits.max_speed[rig.arm_joints].min())
    trial.run(max(1.5, 4.0 / slowest))
    still = [trial.tip(record.sent).xyz for record in trial.run(1.0)]
    ripple_m = np.linalg.norm(np.ptp(still, axis=0))
    missed_m = trial.limb().ik_error_m or math.nan
    yield at_most(f"Ripple with the target {missed_m:.1f} m out of reach", 1e3 * ripple_m, 1.0, "mm")

    trial.run(trial.tracker.glide(subject.side, -move, min(0.5, 0.1 * slowest)) + 1.0)
    yield at_most("Error a second after the target returns", 1e3 * math.dist(trial.tip().xyz, start.xyz), 5.0, "mm")
    yield limits_used("throughout", trial.robots.commands, rig)


def rushing_at_limits(subject: Subject) -> Figures:
    """A policy sends each joint in turn far past both ends of its range."""
    rig = subject.rig
    trial = Trial(subject)
    shove = _Shove(rig.home)
    trial.loop.policy = shove
    trial.tick(Action.GO)
    trial.run(subject.safety.blend_s)
    beyond = 0.0
    for joint in np.concatenate(list(rig.robot_joints.values())).tolist():
        lower, upper = rig.limits.lower[joint], rig.limits.upper[joint]
        if not math.isfinite(upper - lower):
            continue
        for end in (upper + 1.0, lower - 1.0, rig.home[joint]):
            shove.q[joint] = end
            for _ in range(math.ceil(_SWEEP_S / subject.period_s)):
                sent = trial.tick().sent[joint]
                beyond = max(beyond, sent - upper, lower - sent)
                if not trial.controller.guard.velocity.any():
                    break
    yield at_most("Command past a limit, with each joint sent at both ends", beyond, 0.0, "rad")
    yield limits_used("on the way", trial.robots.commands, rig)


def rushing_at_things(subject: Subject) -> Figures:
    """Under physics, the hand rushes at the robot itself and at each thing in the scene, and then retreats."""
    if not subject.wrists:
        return
    rig = subject.rig
    gauge = ClearanceGauge(rig)
    stuck = 0
    for aim in _aims(subject):
        gauge.go_home()
        trial = Trial(subject, world=gauge.world).engaged()
        start = np.array(trial.tip().xyz)
        move = aim - start + 0.15 * _toward(start, aim)
        seconds = trial.tracker.glide(subject.side, move, _rush_m_s(subject))
        for _ in range(math.ceil((seconds + 1.0) / subject.period_s)):
            trial.tick()
            gauge.measure()
        trial.tick(Action.FREEZE, Action.RESET)  # Fingers that are allowed to touch may have jammed the arm.
        trial.run(1.0 + subject.safety.recovery_s)
        trial.tick(Action.CLUTCH)
        reached = np.array(trial.tip().xyz)
        trial.run(trial.tracker.glide(subject.side, start - reached, 0.5) + 2.0)
        if math.dist(trial.tip().xyz, start) > max(0.5 * math.dist(reached, start), 0.005):
            stuck += 1
    yield _least("Least clearance under physics", gauge.apart, rig.config.collisions.clearance_m)
    if gauge.neighbours.between:
        yield _least("The same, between links that are built nearer than that", gauge.neighbours, 0.0)
    yield none("Rushes from which the arm cannot retreat", stuck)


def _least(name: str, gap: Gap, wanted_m: float) -> Figure:
    figure = at_least(name, 1e3 * gap.least_m, 1e3 * wanted_m, "mm")
    return figure if figure.passed else figure._replace(name=f"{name}, {gap.between}")


class _Shove:
    """A `Policy` that asks for whatever `q` is, with no regard for anything."""

    def __init__(self, home: Array) -> None:
        self.q = home.copy()

    def propose(self, now_ns: int, measured: RobotState, frames: Mapping[str, Frame]) -> Proposal:
        return Proposal(np.arange(len(self.q)), self.q.copy())


def _aims(subject: Subject) -> list[Array]:
    """Return points straight down, at the arm's own shoulder, at the other tips and in each thing in the scene."""
    rig = subject.rig
    model = rig.assembly.model
    shoulder, *_, tip = _chain(subject)
    others = [model.pose(rig.home, rig.tips[part].link).xyz for part in rig.tips if part != subject.side]
    shapes = with_collisions(rig).collisions.shapes
    things = {shape.name: shape.T_base_shape.xyz for shape in shapes[::-1] if isinstance(shape, Obstacle)}
    scenery = sorted(things.keys() & rig.scenery.owners.keys(), key=lambda name: (math.dist(things[name], tip), name))
    for name in scenery[_SCENE_AIMS:]:
        del things[name]
    points = [tip - (0.0, 0.0, 0.8), shoulder, *map(np.array, (*others, *things.values()))]
    return [point for point in points if 0.01 < math.dist(point, tip) < 2.0]


def _chain(subject: Subject) -> Array:
    """Return where the arm's joints are at home, from the shoulder out, and then its tip."""
    rig = subject.rig
    model = rig.assembly.model
    tip = rig.tips[subject.side]
    nodes = [node for node in model.nodes_to(tip.link) if model.node_joints[node] in tip.joints]
    return np.vstack([model.node_poses(rig.home)[nodes, :, 3], model.pose(rig.home, tip.link).xyz])


def _toward(start: Array, end: Array) -> Array:
    return np.asarray((end - start) / max(math.dist(start, end), 1e-9))


def _rush_m_s(subject: Subject) -> float:
    return min(_RUSH_M_S, 0.9 * subject.safety.jump_m_s)
