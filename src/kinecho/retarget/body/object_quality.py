"""The figures for an object that a humanoid handles."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.retarget.body.pads import Pads
from kinecho.retarget.body.touches import HANDS
from kinecho.retarget.objects import MovingObject
from kinecho.retarget.review import Reviewer
from kinecho.spatial.vectors import norm

OBJECT_LIMITS = {
    "object_gap_cm": (5.0, "a hand is {:.0f} cm from where the person's holds the object"),
    "object_depth_cm": (6.0, "the robot is {:.0f} cm inside the object"),
    "object_unheld_pct": (50.0, "no hand holds the object for {:.0f}% of its way"),
}
_MOVING_M_S = 0.05
"""An object that is slower than this is at rest, whatever its tracker's noise."""
_PERCENTILE = 95.0


def judge_object(reviewer: Reviewer, pads: Pads, moving: MovingObject, t: Array, rows: Array) -> None:
    """Note how the hands keep to their holds, and the body out of the object. `rows` are the robot's `q` at `t`."""
    moving = moving.at(t)
    holds = np.full((len(t), len(HANDS), 3), np.nan) if moving.holds is None else moving.holds
    poses = pads.place(rows).poses
    palms = np.stack([poses[:, hand] @ (*pads.palms[hand], 1.0) for hand in HANDS], axis=1)
    gaps_cm = 100.0 * np.fmax.reduce(norm(moving.from_world(palms) - holds), axis=1)
    is_held = np.isfinite(gaps_cm)
    if is_held.any():
        at_s = reviewer.curve("Hands off the object", "cm", OBJECT_LIMITS["object_gap_cm"][0], t, gaps_cm)
        reviewer.figure("object_gap_cm", np.percentile(gaps_cm[is_held], _PERCENTILE), at_s)
    else:
        reviewer.note("No hand ever holds the object. Check that its poses are in the clip's axes, and in metres.")

    depths_cm = 100.0 * _depths(pads, moving, rows)
    at_s = reviewer.curve("Inside the object", "cm", OBJECT_LIMITS["object_depth_cm"][0], t, depths_cm)
    reviewer.figure("object_depth_cm", depths_cm.max(), at_s)

    ways = norm(np.diff(moving.poses[:, :3], axis=0))
    ways[ways < _MOVING_M_S * np.diff(t)] = 0.0
    if ways.any():
        unheld = np.where(is_held[1:], 0.0, ways)
        reviewer.figure("object_unheld_pct", 100.0 * unheld.sum() / ways.sum(), t[1 + unheld.argmax()])


def _depths(pads: Pads, moving: MovingObject, rows: Array) -> Array:
    """Return (T,): how far inside the object the robot's deepest ball reaches."""
    centres = moving.from_world(pads.centres(rows, pads.balls))
    radii = np.broadcast_to(pads.balls["radius"], centres.shape[:2])
    vertices = moving.shape.vertices
    is_near = norm(centres - centres.clip(vertices.min(axis=0), vertices.max(axis=0))) < radii
    depths = np.zeros(centres.shape[:2])
    depths[is_near] = radii[is_near] - moving.shape.distances(centres[is_near])[0]
    return np.asarray(depths.max(axis=1, initial=0.0))
