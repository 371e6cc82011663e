"""The `smooth` method: a shape fit, then one smoothed solve over the clip (UH-1, arXiv 2412.14172).

    minimise  sum_t |points(q_t) - targets_t|^2 + 0.05 |q_t - (q_t-1 + q_t+1) / 2|^2,  with frames 1/30 s apart

The targets are twelve joints of a figure that has the robot's T-pose and the person's motion. The paper's figure is
SMPL, which cannot be shipped, so the ten shape values here stretch a stick figure. Nothing plants the feet. Wrists,
ankles and neck, which move no point, stay near a first guess that follows the person frame by frame.
"""

import numpy as np
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.human.body.clip import TURNS
from kinecho.human.samples import SIDES
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Orientation, Point, Term
from kinecho.kinematics.trajectory import Frames, Smoothing, solve_trajectory
from kinecho.retarget.body.contacts import ANKLE_HEIGHT, FIELDS, Contacts
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid, frame
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.gaps import bridged
from kinecho.retarget.body.method import BodyMethod, Solution
from kinecho.retarget.body.pads import pads_of
from kinecho.retarget.body.passes import FrameSolver, Progress, Projector, Style
from kinecho.retarget.body.person import PELVIS, PELVIS_TURN
from kinecho.retarget.body.platforms import infer_terrain
from kinecho.retarget.body.touches import Touch
from kinecho.retarget.objects import MovingObject
from kinecho.spatial.resample import bridge

SMOOTHNESS = 0.05
"""The weight in the equation above, in m^2 / rad^2."""
MOST_SHAPE = 5.0
"""No shape value is farther than this from zero."""
TYPICAL_M = np.array([0.09, 0.42, 0.41, 0.0, 0.0, 0.48, 0.18, 0.28, 0.26, 0.0])
"""Half the hips' width, thigh, shin, the knees' splay, the shoulders' place forward, up and out, upper arm, forearm,
and the ankles' place forward."""
SPREAD_M = np.array([0.025, 0.05, 0.05, 0.015, 0.015, 0.05, 0.02, 0.035, 0.035, 0.015])
"""What one unit of each shape value adds."""
PARTS = [f"{side}_{part}" for side in SIDES for part in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")]
"""The figure's twelve joints."""
_ITERATIONS = 8
_PELVIS_WEIGHT = 10.0
"""Of the pelvis's orientation, in m^2 / rad^2. A point has a weight of one."""
_REST_WEIGHT = 2e-4
"""Of each joint's pull toward the first guess, in m^2 / rad^2."""
_LOOP_WEIGHT = 100.0
"""Of the gap in a closed chain."""
_LONGEST_STEP = 0.3
"""The most that one iteration moves a joint, in radians or metres."""


def figure(lengths_m: Array, turns: Array) -> Array:
    """Return (T, PARTS, 3), from between the hips. It is linear in the lengths."""
    hips, thigh, shin, splay, forward, up, out, upper_arm, forearm, ankles = lengths_m
    R = dict(zip(TURNS, turns.swapaxes(0, 1), strict=True))
    points = []
    spine = (R["pelvis"][..., 2] + 2.0 * R["chest"][..., 2]) / 3.0
    for side, y in zip(SIDES, (1.0, -1.0), strict=True):
        hip = R["pelvis"] @ (0.0, y * hips, 0.0)
        knee = hip + R[f"{side}_thigh"] @ (0.0, y * splay, -thigh)
        shoulder = up * spine + R["chest"] @ (forward, y * out, 0.0)
        elbow = shoulder - upper_arm * R[f"{side}_upper_arm"][..., 2]
        ankle = knee + R[f"{side}_shin"] @ (ankles, 0.0, -shin)
        wrist = elbow - forearm * R[f"{side}_forearm"][..., 2]
        points += [hip, knee, ankle, shoulder, elbow, wrist]
    return np.stack(points, axis=1)


def fit_shape(floating: FloatingHumanoid, parts: list[str]) -> Array:
    """Return the ten shape values, each within `MOST_SHAPE`, that bring the figure's T-pose nearest the robot's."""
    humanoid = floating.humanoid
    t_pose = np.tile(np.eye(3), (1, len(TURNS), 1, 1))
    for side, y in zip(SIDES, (1.0, -1.0), strict=True):
        raised = Rotation.from_rotvec((y * np.pi / 2.0, 0.0, 0.0)).as_matrix()
        t_pose[0, [TURNS.index(f"{side}_upper_arm"), TURNS.index(f"{side}_forearm")]] = raised
    robot = humanoid.model.link_poses(humanoid.t_pose, [humanoid.links[part] for part in parts])[:, :, 3]
    robot = (robot - robot[[parts.index(f"{side}_hip") for side in SIDES]].mean(axis=0)) @ humanoid.R_base_body
    rows = [PARTS.index(part) for part in parts]
    typical, *changes = (figure(lengths, t_pose)[0, rows].ravel() for lengths in (TYPICAL_M, *np.diag(SPREAD_M)))
    return np.array(lsq_linear(np.transpose(changes), robot.ravel() - typical, (-MOST_SHAPE, MOST_SHAPE), "bvls").x)


class SmoothSolver:
    """Fits the figure's shape to the robot once, and then solves each clip as a whole."""

    def __init__(self, floating: FloatingHumanoid, collisions: Collisions) -> None:
        self._collisions = collisions
        humanoid = floating.humanoid
        self._floating = floating
        self._parts = [part for part in PARTS if part in humanoid.links and not (humanoid.bird_legs and "knee" in part)]
        self.shape = fit_shape(floating, self._parts)
        terms: list[Term] = [
            *(Point(frame(part)) for part in self._parts),
            Orientation(frame("pelvis"), _PELVIS_WEIGHT),
        ]
        problem = Problem(floating.model, terms + floating.loops, floating.joints)
        self._problem = problem
        problem.weights[len(terms) :] = _LOOP_WEIGHT
        problem.max_steps[:] = _LONGEST_STEP
        self._is_joint = (problem.slots < len(floating.rest) - 7).astype(np.float64)
        problem.posture_weights[:] = _REST_WEIGHT * self._is_joint
        self._pads = pads_of(floating)
        self._guesser = FrameSolver(floating, collisions, Style())
        self._closer = Projector(floating, collisions, Style(swing_weight=0.0, tolerance=0.005))

    def solve(self, footing: Footing, touches: list[Touch], held: MovingObject | None, progress: Progress) -> Solution:
        floating = self._floating
        problem = self._problem
        person = footing.person
        count = len(person.steps_s)
        self._guesser.reset()
        contacts = Contacts().read(person, footing.under_ends)
        footing.add_ground(contacts)
        t = np.cumsum(person.steps_s)
        rows = self._guesser.solve(footing.followed(), contacts, lambda share: progress(0.1 * share))
        rows, missing = bridged(floating, person, rows)

        whole = np.isfinite(person.whole())
        lengths_m = TYPICAL_M + SPREAD_M * self.shape
        hips = person.points[:, PELVIS] - np.outer(contacts[:, :, ANKLE_HEIGHT].mean(axis=1), (0.0, 0.0, 1.0))
        hips = hips * (lengths_m[1] + lengths_m[2]) + (0.0, 0.0, floating.standing_points["left_ankle"][2])
        hips += footing.carried(np.full(3, lengths_m[1] + lengths_m[2]))
        points = hips[:, None] + figure(lengths_m, person.turns)[:, [PARTS.index(part) for part in self._parts]]
        turns = Rotation.from_matrix(person.turns[whole, PELVIS_TURN]).as_quat(scalar_first=True)
        targets = np.zeros((count, *problem.targets.shape))
        targets[:, : len(self._parts), :3] = bridge(t, points.reshape(count, -1)).reshape(points.shape)
        targets[:, len(self._parts)] = turns[np.maximum(np.cumsum(whole) - 1, 0)]
        weights = np.tile(problem.weights, (count, 1))
        posture = rows[:, problem.slots]
        unlimited = np.full(len(problem.slots), 1e9)
        smoothing = Smoothing(SMOOTHNESS * (0.5 / 30.0**2) ** 2 * self._is_joint, unlimited, unlimited)
        solve_trajectory(problem, self._collisions, Frames(t, targets, weights, posture), smoothing, rows, _ITERATIONS)
        if floating.loops:
            self._closer.project(rows, person.steps_s, np.zeros((count, 2, FIELDS)))
        return Solution(rows, missing, footing.terrain or infer_terrain(self._pads, footing, [], rows, None))


METHOD = BodyMethod(name="smooth", solver=SmoothSolver, avoids_floor=False, avoids_collisions=False, live_style=None)
