"""Playing a humanoid's motion under physics, to see whether the robot can do it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.balance.body import FreeBody
from kinecho.balance.choice import failure_of
from kinecho.balance.interfaces import PERIOD_S, BalanceController, State
from kinecho.base.arrays import Array
from kinecho.base.curves import runs
from kinecho.base.errors import InputError
from kinecho.control.falls import has_fallen, heading_error
from kinecho.human.samples import SIDES
from kinecho.retarget.motion import Motion, robot_texts
from kinecho.retarget.playback import qpos_rows
from kinecho.retarget.review import Cause, Review, Reviewer, with_review
from kinecho.retarget.terrain import Terrain
from kinecho.sim.floor import Floor, add_solids
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.resample import resample, resample_turns

MAX_S = 3600.0
MAX_M = 1e4
MAX_START_SPEED = 30.0
LIMITS = {
    "needs_step_pct": (5.0, "it needs steps {:.0f}% of the time, which this controller does not take"),
    "eased_pct": (20.0, "the legs give it up {:.0f}% of the time, to keep the robot's balance"),
    "joint_error_rad": (0.25, "under physics the joints are {:.2f} rad from it"),
    "height_error_m": (0.1, "under physics the root is {:.2f} m above or below it"),
    "most_drift_m": (1.0, "the robot strays {:.1f} m from it"),
}
"""A motion with any figure above its limit is not one that the robot has really done."""
_EVENT_SEVERITY = 10.0
"""Among the worst motions, a fall counts as a figure of this many times its limit."""


@dataclass(frozen=True, slots=True)
class Feasibility:
    """How a motion went under physics."""

    motion: Motion
    """What the robot did, at the reference's own times, up to any fall."""
    figures: dict[str, float]
    fell_at_s: float | None
    handed_over_at_s: float | None
    failure: str
    """What a learned balance controller did wrong, if the built-in one took its place."""
    review: Review

    @property
    def causes(self) -> list[str]:
        """Why the motion is not feasible, the gravest first, each with its time."""
        return [str(cause) for cause in self.review.causes]

    @property
    def line(self) -> str:
        """The main figures, as one line for a terminal."""
        return (
            "joint error {joint_error_rad:.3f} rad, drift {drift_m:.2f} m and {heading_drift_deg:.0f} degrees, "
            "eased {eased_pct:.0f}%, in need of a step {needs_step_pct:.0f}%"
        ).format(**self.figures)

    def as_json(self) -> dict[str, Any]:
        """Return the figures and the causes, as `--json` prints them."""
        events = {"fell_at_s": self.fell_at_s, "handed_over_at_s": self.handed_over_at_s}
        return {"fell": self.fell_at_s is not None, **events, **self.figures, "causes": self.causes}


def check_feasibility(
    motion: Motion,
    body: FreeBody,
    controller: BalanceController,
    place: object,
    progress: Callable[[float], None] = lambda _: None,
) -> Feasibility:
    """Play a motion under physics, on its terrain, from its first pose and speed, until its end or a fall."""
    t, qpos, qvel = _reference(motion, body, place)
    standing = _root(body.standing(body.humanoid.standing))
    terrain = motion.terrain or Terrain(())
    floor = Floor(body, lambda spec: add_solids(spec, terrain.solids))
    floor.place(State(qpos[0], qvel[0].clip(-MAX_START_SPEED, MAX_START_SPEED)))
    floor.lift_clear()
    ground_m = _ground_under_feet(terrain, body, qpos)
    state = floor.read()
    controller.reset(_over(state, ground_m[0]))
    reached = [state.qpos]
    eased = [False]
    needs_step = [False]
    fell_at_s = None
    handed_over_at_s = None
    for row in range(1, len(t)):
        drive = controller.step(_over(State(qpos[row], qvel[row]), ground_m[row]), _over(state, ground_m[row]))
        floor.advance(drive, PERIOD_S)
        state = floor.read()
        reached.append(state.qpos)
        eased.append(drive.mostly_eased)
        needs_step.append(drive.needs_step)
        if handed_over_at_s is None and failure_of(controller):
            handed_over_at_s = round(float(t[row - 1]), 4)
        if has_fallen(_root(qpos[row]), _root(_over(state, ground_m[row]).qpos), standing):
            fell_at_s = round(float(t[row]), 4)
            break
        if row % 50 == 0:
            progress(row / len(t))
    rows = np.array(reached)
    t = t[: len(rows)]
    reviewer = Reviewer(LIMITS)
    reviewer.figure("tracked_s", t[-1] - t[0])
    if motion.object is not None:
        reviewer.note("The object was left out of the physics, so the robot did not bear its weight.")
    _note_errors(reviewer, t, qpos[: len(rows)], rows)
    for name, flags in (("eased_pct", eased), ("needs_step_pct", needs_step)):
        first, last = max(runs(np.array(flags)), key=lambda run: run[1] - run[0], default=(0, 0))
        reviewer.figure(name, 100.0 * np.mean(flags), t[(first + last) // 2])
    failure = failure_of(controller)
    events = {"the robot falls": fell_at_s, f"the learned balance controller {failure}": handed_over_at_s}
    causes = [Cause(text=text, at_s=at_s, is_event=True) for text, at_s in events.items() if at_s is not None]
    review = Review(causes=causes, severity=_EVENT_SEVERITY * len(causes), curves=[], marks=[]) + reviewer.review()
    return Feasibility(
        motion=with_review(_as_motion(motion, body, t, rows), review),
        figures={key: round(value, 4) for key, value in reviewer.figures.items()},
        fell_at_s=fell_at_s,
        handed_over_at_s=handed_over_at_s,
        failure=failure,
        review=review,
    )


def _note_errors(reviewer: Reviewer, t: Array, wanted: Array, reached: Array) -> None:
    """Note how far the robot was from its reference. Both have a `qpos` for each step."""
    errors = reached - wanted
    joints_rad = np.abs(errors)[:, 7:].mean(axis=1)
    at_s = reviewer.curve("Joint error under physics", "rad", LIMITS["joint_error_rad"][0], t, joints_rad)
    reviewer.figure("joint_error_rad", joints_rad.mean(), at_s)
    heights_m = np.abs(errors)[:, 2]
    reviewer.figure("height_error_m", heights_m.mean(), t[heights_m.argmax()])
    drifts_m = np.linalg.norm(errors[:, :2], axis=1)
    at_s = reviewer.curve("Drift under physics", "m", LIMITS["most_drift_m"][0], t, drifts_m)
    reviewer.figure("drift_m", drifts_m[-1])
    reviewer.figure("most_drift_m", drifts_m.max(), at_s)
    reviewer.figure("heading_drift_deg", abs(math.degrees(heading_error(wanted[-1], reached[-1]))))


def _root(qpos: Array) -> Pose:
    return Pose.from_flat(qpos[:7].tolist())


def _ground_under_feet(terrain: Terrain, body: FreeBody, qpos: Array) -> Array:
    """Return, for each `qpos`, the height of the lower of the grounds under the two feet."""
    if not terrain.solids:
        return np.zeros(len(qpos))
    feet = [body.humanoid.links[f"{side}_foot"] for side in SIDES]
    in_base = np.array([body.humanoid.model.link_poses(row[7:], feet)[:, :, 3] for row in qpos])
    in_root = (in_base - body.T_base_root.xyz) @ rot.to_matrix(body.T_base_root.wxyz)
    R_world_root = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).as_matrix()
    return np.asarray(terrain.heights(in_root @ R_world_root.swapaxes(1, 2) + qpos[:, None, :3]).min(axis=1))


def _over(state: State, ground_m: float) -> State:
    """Return a state with its height taken from the ground, since a controller takes the floor to be at zero."""
    qpos = state.qpos.copy()
    qpos[2] -= ground_m
    return State(qpos, state.qvel)


def _reference(motion: Motion, body: FreeBody, place: object) -> tuple[Array, Array, Array]:
    """Return the times of the controller's steps, and `qpos` and `qvel` at each."""
    if motion.root_pos is None or motion.root_wxyz is None:
        raise InputError(place, "it has no `root_pos` and `root_wxyz`", "Retarget a whole body's clip to a humanoid.")
    lengths = np.linalg.norm(motion.root_wxyz, axis=1, keepdims=True)
    seconds = motion.t[-1] - motion.t[0]
    faults = {
        "it has one frame, or its times do not increase": len(motion.t) < 2 or (np.diff(motion.t) <= 0.0).any(),
        f"it lasts {seconds:.0f} s, and the most is {MAX_S:.0f}": seconds > MAX_S,
        "its `root_wxyz` holds values that are no rotation": np.abs(lengths - 1.0).max() > 0.05,
        f"its root goes over {MAX_M:.0f} m from the origin": np.abs(motion.root_pos).max() > MAX_M,
        "it holds joint angles of over a whole turn": np.abs(motion.q).max(initial=0.0) > math.tau + 0.1,
    }
    for cause, holds in faults.items():
        if holds:
            raise InputError(place, cause, "Give a motion in seconds, metres and radians.")
    joints = qpos_rows(body.robot, body.robot.description.compiled(meshes=False)[1], motion)
    t = motion.t[0] + PERIOD_S * np.arange(math.ceil(seconds / PERIOD_S - 1e-6) + 1)
    turns = resample_turns(motion.t, motion.root_wxyz / lengths, t)
    qpos = np.c_[resample(motion.t, motion.root_pos, t), turns, resample(motion.t, joints, t)]
    qvel = np.zeros((len(t), body.model.nv))
    for row in range(len(t)):
        before = max(row - 1, 0)
        after = min(row + 1, len(t) - 1)
        span_s = max(t[after] - t[before], PERIOD_S)
        mujoco.mj_differentiatePos(body.model, qvel[row], span_s, qpos[before], qpos[after])
    return t, qpos, qvel


def _as_motion(reference: Motion, body: FreeBody, t: Array, rows: Array) -> Motion:
    own = reference.t[reference.t <= t[-1] + 1e-9]
    return replace(
        Motion(own, body.joint_names, resample(t, rows[:, 7:], own)),
        root_pos=resample(t, rows[:, :3], own),
        root_wxyz=resample_turns(t, rows[:, 3:7], own),
        body_points=None if reference.body_points is None else reference.body_points[: len(own)],
        terrain=reference.terrain,
        object=reference.object.at(own) if reference.object else None,
        texts=reference.texts | robot_texts(body.robot.description) | {"tracked": "under physics"},
    )
