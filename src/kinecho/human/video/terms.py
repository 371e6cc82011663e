"""What a body's path should satisfy, as errors for `least_squares`. docs/methods.md gives their equations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.human.video import landmarks
from kinecho.human.video.camera import facing
from kinecho.human.video.landmarks import (
    ANKLES,
    BONES,
    ENDS,
    HIPS,
    KINDS,
    MASS_SHARES,
    NAMES,
    SOLES,
    STARTS,
    USUAL_M,
    bones_of,
    both,
)
from kinecho.human.video.least_squares import Errors
from kinecho.human.video.view import View
from kinecho.spatial.vectors import cross, dot, norm, unit

SHARED = len(BONES) + 5
SOLE_HEIGHTS_M = np.array([0.05, 0.05, 0.025, 0.025])
"""Of the model's heels and toes, when a foot is flat on the floor."""
_GIVE_M = np.array([bone.give_m for bone in BONES.values()])[KINDS]
_SEEN_M = 0.015
"""This and the sizes below are the usual errors of the terms that use them. A term's weight is one over its size."""
_GUESSED = 0.2
"""The weight of a point that is hidden, against one that is plain to see."""
_DEPTH_SHARE = 0.25
_PROPORTION = 0.06
_JOINT_M_S2 = np.where(np.isin(np.arange(len(NAMES)), landmarks.TRUNK), 6.0, 12.0)
_MASS_M_S2 = 2.0
_SLIP_M_S = 0.05
_FLOOR_M = 0.015
_LEVELLED_M = 0.007
_LEAN_M = 0.12
_KNEE_M = 0.03


@dataclass(frozen=True, slots=True)
class Body:
    """The unknowns of a fit: their values, or their places among all the unknowns."""

    points: np.ndarray
    """(T, points, 3)."""
    lengths: np.ndarray
    """Of each of `BONES`."""
    up: np.ndarray
    floor: np.ndarray
    """(1,): the floor's place along `up`."""
    zoom: np.ndarray
    """(1,): the focal length that was assumed, over the true one."""

    @staticmethod
    def of(x: np.ndarray) -> "Body":
        """Split up a flat array."""
        return Body(x[:-SHARED].reshape(-1, len(NAMES), 3), x[-SHARED:-5], x[-5:-2], x[-2:-1], x[-1:])

    def flat(self) -> Array:
        """Return the array that `of` splits."""
        return np.concatenate([self.points.ravel(), self.lengths, self.up, self.floor, self.zoom])

    @property
    def heights(self) -> Array:
        """Of each point above the floor."""
        return np.asarray(self.points @ self.up - self.floor)


def in_picture(body: Body, at: Body, view: View, pivot_m: float) -> Errors:
    """Each point lies on its ray: `xy = ray (pivot + zoom (z - pivot))`, in the camera's frame.

    A change of zoom keeps the size of whatever is `pivot_m` away, so that it does not move the person.
    """
    R = view.camera.R_camera_world
    p = (body.points @ R.T + view.camera.p_camera_world)[:, None]
    beyond = p[..., 2:] - pivot_m
    errors = p[..., :2] - view.rays * (pivot_m + body.zoom * beyond)
    weights = view.present[:, None, None] * (_GUESSED + (1.0 - _GUESSED) * view.visible) / _SEEN_M
    slopes = [
        (at.points[:, None, :, None], R[:2] - body.zoom * view.rays[..., None] * R[2]),
        (at.zoom, -(view.rays * beyond)[..., None]),
    ]
    return Errors(errors, weights[..., None], slopes, tolerance=2.0)


def model_bones(view: View, zoom: float) -> tuple[Array, Array]:
    """Return the model's (T, 2 looks, pairs, 3) unit bones in the world, and the (T, 3) way to the person."""
    R_world_look = view.camera.R_camera_world.T @ facing(zoom * view.rays[:, :, HIPS].mean(axis=(1, 2)))
    return np.einsum("tij,tlbj->tlbi", R_world_look, unit(bones_of(view.shapes))), R_world_look[..., 2]


def in_depth(body: Body, at: Body, view: View, trust: float) -> Errors:
    """Along the line of sight, which the picture does not show, each bone points as the model has guessed."""
    guessed, ahead = model_bones(view, body.zoom[0])
    ahead = ahead[:, None, None]
    shares = dot(guessed, ahead)
    errors = dot(bones_of(body.points)[:, None], ahead) - body.lengths[KINDS] * shares
    weights = trust * view.present[:, None, None] * (1.0 - 0.8 * view.reversed[..., None])
    slopes = [
        (at.points[:, None, ENDS], ahead),
        (at.points[:, None, STARTS], -ahead),
        (at.lengths[KINDS, None], -shares[..., None]),
    ]
    return Errors(errors, weights / (_DEPTH_SHARE * USUAL_M[KINDS]), slopes, tolerance=2.0)


def rigid(body: Body, at: Body, stiffness: float) -> Iterator[Errors]:
    """Each bone keeps one length."""
    bones = bones_of(body.points)
    along = unit(bones)
    stretch = norm(bones) - body.lengths[KINDS]
    weights = stiffness / _GIVE_M
    ends, starts = at.points[:, ENDS], at.points[:, STARTS]
    yield Errors(stretch, weights, [(ends, along), (starts, -along), (at.lengths[KINDS, None], -1.0)])
    # Turning a bone also stretches it, which Gauss-Newton overlooks. These errors add only that curvature.
    curvature = weights * np.sqrt(np.abs(stretch) / USUAL_M[KINDS] + 1e-3)
    yield Errors(np.zeros(bones.shape), curvature[..., None], [(ends[..., None], 1.0), (starts[..., None], -1.0)])


def proportioned(body: Body, at: Body, *, knows_size: bool) -> Iterator[Errors]:
    """The bones have about a person's proportions. One view cannot tell a size, so the legs are then of the usual."""
    per_clip = np.sqrt(len(body.points))
    shares = USUAL_M / landmarks.LEG_M
    leg_m = body.lengths[:2].sum(keepdims=True)
    slopes = [(at.lengths[:, None], 1.0), (at.lengths[:2], -shares[:, None])]
    yield Errors(body.lengths - shares * leg_m, per_clip / (_PROPORTION * USUAL_M), slopes)
    if not knows_size:
        yield Errors(leg_m - landmarks.LEG_M, per_clip / 0.001, [(at.lengths[:2], 1.0)])


def smooth(body: Body, at: Body, frame_s: float) -> Iterator[Errors]:
    """No point accelerates wildly, and the hips, which carry the body's mass, do so least of all along the floor."""
    accelerations = np.diff(body.points, 2, axis=0)
    steps = np.stack([at.points[:-2], at.points[1:-1], at.points[2:]], axis=-1)
    second = np.array([1.0, -2.0, 1.0])
    yield Errors(accelerations, 1.0 / (_JOINT_M_S2[:, None] * frame_s**2), [(steps, second)], tolerance=3.0)
    level = np.eye(3) - np.outer(unit(body.up), unit(body.up))
    slopes = [(steps[:, hip].reshape(-1, 1, 9), np.kron(level, second / 2.0)) for hip in HIPS]
    yield Errors(accelerations[:, HIPS].mean(axis=1) @ level, 1.0 / (_MASS_M_S2 * frame_s**2), slopes)


def hinged_knees(body: Body, at: Body) -> Iterator[Errors]:
    """A knee bends toward its toes, and never backward."""
    hips, knees, ankles, heels, toes = (body.points[:, both(part)] for part in ("hip", "knee", "ankle", "heel", "toe"))
    leg = unit(ankles - hips)
    leftward = unit(body.points[:, HIPS[:1]] - body.points[:, HIPS[1:]])
    hinge = unit(cross(unit(toes - heels), leg) + 0.5 * leftward)
    forward = cross(leg, hinge)
    bend = knees - (hips + ankles) / 2.0

    def along(axis: Array) -> list[tuple[Indices, Array]]:
        return [(at.points[:, both("knee")], axis), (at.points[:, HIPS], -axis / 2), (at.points[:, ANKLES], -axis / 2)]

    yield Errors(dot(bend, hinge), 1.0 / _KNEE_M, along(hinge), tolerance=1.0)
    yield Errors(dot(bend, forward), (dot(bend, forward) < 0.0) / (0.5 * _KNEE_M), along(forward), tolerance=2.0)


def planted(body: Body, at: Body, contacts: Flags, levelled: Flags, frame_s: float) -> Iterator[Errors]:
    """A heel or a toe that bears weight stays where it is, and nothing goes below the floor.

    It is on the floor, unless the pictures show it well above. Where it is `levelled`, it is so whatever they show.
    """
    soles = at.points[:, SOLES]
    held = (contacts[1:] & contacts[:-1])[..., None] / (_SLIP_M_S * frame_s)
    steps = np.stack([soles[:-1], soles[1:]], axis=-1)
    yield Errors(np.diff(body.points[:, SOLES], axis=0), held, [(steps, (-1.0, 1.0))])
    heights = body.heights
    slopes = [(soles, body.up), (at.up, body.points[:, SOLES]), (at.floor, -np.ones(1))]
    yield Errors(heights[:, SOLES] - SOLE_HEIGHTS_M, contacts / _FLOOR_M, slopes, tolerance=1.5)
    yield Errors(heights[:, SOLES] - SOLE_HEIGHTS_M, levelled / _LEVELLED_M, slopes)
    slopes = [(at.points, body.up), (at.up, body.points), (at.floor, -np.ones(1))]
    yield Errors(heights, (heights < 0.0) / _FLOOR_M, slopes, tolerance=3.0)


def leaning(points: Array, contacts: Flags) -> tuple[Array, Array]:
    """Return the (T, points) shares that give the way from the planted feet to the centre of mass, and that way."""
    feet = np.tile(contacts[:, :2] | contacts[:, 2:], 2)
    shares = np.tile(MASS_SHARES, (len(points), 1))
    shares[:, SOLES] -= feet / np.maximum(feet.sum(axis=1, keepdims=True), 1)
    return shares, np.einsum("tp,tpi->ti", shares, points)


def balanced(body: Body, at: Body, contacts: Flags, standing: Flags) -> Errors:
    """On the whole, the centre of mass of someone who stands is above their feet."""
    shares, lean = leaning(body.points, contacts)
    height = lean @ body.up
    level = np.eye(3) - np.outer(body.up, body.up)
    by_points = (level[None, :, None] * shares[:, None, :, None]).reshape(len(lean), 3, -1)
    by_up = -height[:, None, None] * np.eye(3) - body.up[:, None] * lean[:, None]
    slopes = [(at.points.reshape(len(lean), 1, -1), by_points), (at.up, by_up)]
    return Errors(lean @ level, standing[:, None] / _LEAN_M, slopes, tolerance=3.0)


def near(values: Array, unknowns: Indices, wanted: Array | float, weight: float) -> Errors:
    """Some of the shared unknowns stay near what is known of them."""
    return Errors(values - wanted, weight, [(unknowns[:, None], 1.0)])


def unit_up(body: Body, at: Body, weight: float) -> Errors:
    """`up` keeps the length 1."""
    return Errors(norm(body.up[None]) - 1.0, weight, [(at.up, unit(body.up))])
