"""Playing a humanoid's motion under physics, to see whether the robot can do it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.balance.body import FreeBody
from kinecho.balance.choice import failure_of
from kinecho.balance.interfaces import PERIOD_S, BalanceController, State
from kinecho.base.arrays import Array
from kinecho.base.curves import runs
from kinecho.control.falls import has_fallen
from kinecho.human.samples import SIDES
from kinecho.refining.plant import leg_length_m
from kinecho.refining.robot_checks import check_dynamics
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import Cause, Review, Reviewer, with_review
from kinecho.retarget.terrain import Terrain
from kinecho.sim import fidelity
from kinecho.sim.clearance import Clearances
from kinecho.sim.floor import Floor, add_solids
from kinecho.sim.reference import MAX_START_SPEED, played_motion, reference_of
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

LIMITS = {
    "needs_step_pct": (5.0, "it needs steps {:.0f}% of the time, which this controller does not take"),
    "eased_pct": (20.0, "the legs give it up {:.0f}% of the time, to keep the robot's balance"),
    **fidelity.LIMITS,
}
_STANDING_M = 0.03
"""A foot stands if it is at most this much farther from its ground than the other is."""
_SHARE_OF_S = 5.0
"""A share of the time is that of the worst stretch of this length."""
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


def check_trackable(body: FreeBody) -> None:
    """Raise an `InputError` if the robot's masses or torque limits are placeholders, lest the motion be blamed."""
    check_dynamics(body, leg_length_m(body))


def check_feasibility(
    motion: Motion,
    body: FreeBody,
    controller: BalanceController,
    place: object,
    progress: Callable[[float], None] = lambda _: None,
) -> Feasibility:
    """Play a motion under physics, on its terrain, from its first pose and speed, until its end or a fall."""
    t, qpos, qvel = reference_of(motion, body, place)
    standing = _root(body.standing(body.humanoid.standing))
    terrain = motion.terrain or Terrain(())
    floor = Floor(body, lambda spec: add_solids(spec, terrain.solids), self_collision=True)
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
    fidelity.note_fidelity(reviewer, Clearances(body, terrain), t, qpos[: len(rows)], rows)
    for name, flags in (("eased_pct", eased), ("needs_step_pct", needs_step)):
        middles_s, shares = fidelity.stretch_means(t, np.array(flags, float), _SHARE_OF_S)
        within = np.abs(t - middles_s[shares.argmax()]) <= _SHARE_OF_S / 2.0
        first, last = max(runs(within & flags), key=lambda run: run[1] - run[0], default=(0, 0))
        reviewer.figure(name, 100.0 * shares.max(), t[(first + last) // 2])
    failure = failure_of(controller)
    events = {"the robot falls": fell_at_s, f"the learned balance controller {failure}": handed_over_at_s}
    causes = [Cause(text=text, at_s=at_s, is_event=True) for text, at_s in events.items() if at_s is not None]
    review = Review(causes=causes, severity=_EVENT_SEVERITY * len(causes), curves=[], marks=[]) + reviewer.review()
    return Feasibility(
        motion=with_review(played_motion(motion, body, t, rows), review),
        figures={key: round(value, 4) for key, value in reviewer.figures.items()},
        fell_at_s=fell_at_s,
        handed_over_at_s=handed_over_at_s,
        failure=failure,
        review=review,
    )


def _root(qpos: Array) -> Pose:
    return Pose.from_flat(qpos[:7].tolist())


def _ground_under_feet(terrain: Terrain, body: FreeBody, qpos: Array) -> Array:
    """Return, for each `qpos`, the height of the ground under the foot that stands. If both do, the lower one's."""
    if not terrain.solids:
        return np.zeros(len(qpos))
    feet = [body.humanoid.links[f"{side}_foot"] for side in SIDES]
    in_base = np.array([body.humanoid.model.link_poses(row[7:], feet)[:, :, 3] for row in qpos])
    in_root = (in_base - body.T_base_root.xyz) @ rot.to_matrix(body.T_base_root.wxyz)
    R_world_root = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).as_matrix()
    in_world = in_root @ R_world_root.swapaxes(1, 2) + qpos[:, None, :3]
    grounds = terrain.heights(in_world)
    lifts = in_world[..., 2] - grounds
    stands = lifts < lifts.min(axis=1, keepdims=True) + _STANDING_M
    return np.asarray(np.where(stands, grounds, np.inf).min(axis=1))


def _over(state: State, ground_m: float) -> State:
    """Return a state with its height taken from the ground, since a controller takes the floor to be at zero."""
    qpos = state.qpos.copy()
    qpos[2] -= ground_m
    return State(qpos, state.qvel)
