"""Building an inferred terrain: a block under each place where the robot bears weight above the floor.

A clip shows only where the surfaces were touched, and where there was nothing, since the body passed through. So a
block starts small, under the robot's own foot, hand or seat. It joins others in its plane where the motion leaves
room, and then grows outward and downward until it would meet the motion. Lengths are in metres.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.human.samples import SIDES
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.frame_steps import PIN_TARGET
from kinecho.retarget.body.pads import BALL, Pads
from kinecho.retarget.body.person import PELVIS_TURN
from kinecho.retarget.body.touches import HANDS, Touch, part_points
from kinecho.retarget.terrain import Terrain

_CORE = 0.03
"""In the robot's legs, half the side of the square that is certainly under a contact."""
_GROWTH = np.array([0.11, 0.17])
"""How far, in legs, a block may grow beyond its contacts. Two rounds let no side crowd out the rest."""
_JOINING = 1.1
"""Contacts in one plane share a block if they are within this many legs of it."""
_THICKNESS = 0.08
"""The least, in legs."""
_GRAZING_M = 0.012
"""A ball of the motion may dip this far into a block's top, or up to its centre. The projection lifts it out."""
_DIPPING_M = 0.02
"""It may dip this much farther, unless it is a toe that would catch on an edge."""
_ROOM_M = 0.008
"""What is left between the motion and a block's sides."""
_BENEATH = 4
"""The side of a block that follows its four upright ones."""
_SWEEP_HZ = 30.0
_LATEST = 40
_TRIES = 3
"""Of that many of the latest blocks in its plane, a contact tries to join this many of the nearest."""
_OUTWARD = np.array([-1.0, 1.0, -1.0, 1.0])
_UNDER_SOLE = np.array([[0.5], [0.9]])
"""The shares of the way from heel to toe between which a sole is certainly borne."""
_FOOTPRINT_S = 0.3
"""A foot that stays, and may shuffle, leaves a footprint this often."""


class _Contact(NamedTuple):
    """One stay of a part of the robot on a plane."""

    places: Array
    """(n, 2): where it bears."""
    heading: float
    plane: Array
    is_hand: bool = False


class _Sweep(NamedTuple):
    """The space through which the robot passes, as balls."""

    centres: Array
    """(frames, balls, 3)."""
    radii: Array
    bounds: Array
    """(frames, 2, 2): each frame's least and greatest x and y."""


@dataclass(slots=True)
class _Block:
    """A box between two parallel planes, with upright sides."""

    plane: Array
    """The top is at `z = plane @ (x, y, 1)`."""
    heading: float
    sides: Array
    """Its least and greatest x, then its least and greatest y, in axes that are turned by `heading`."""


def infer_terrain(
    pads: Pads, footing: Footing, touches: list[Touch], rows: Array, pins: Array | None
) -> Terrain | None:
    """Return the blocks on which a motion rests, or None if it keeps to the floor. Without `pins`, only feet count."""
    contacts = _foot_contacts(pads, footing, rows)
    if pins is not None:
        contacts += _other_contacts(pads, footing, touches, pins)
    if not contacts:
        return None
    leg_m = footing.floating.leg_m
    centres = pads.centres(rows[:: max(round(1.0 / _SWEEP_HZ / footing.person.step_s), 1)], pads.balls)
    radii = pads.balls["radius"].clip(0.0)
    bounds = np.empty((len(centres), 2, 2))
    _bound(centres, bounds)
    # The first pass lets hands sink into a surface that they lean on, so there they show nothing about its extent.
    is_hand = np.isin(pads.balls["node"], np.concatenate([pads.part_balls[hand]["node"] for hand in HANDS]))
    handless = np.where(is_hand, -np.inf, radii)
    by_plane: dict[bytes, list[_Contact]] = {}
    for contact in contacts:
        by_plane.setdefault(contact.plane.round(6).tobytes(), []).append(contact)
    solids = []
    for alike in by_plane.values():
        sweep = _Sweep(centres, handless if any(contact.is_hand for contact in alike) else radii, bounds)
        blocks: list[_Block] = []
        for contact in alike:
            _place(blocks, contact, sweep, leg_m)
        solids += [_grown(block, sweep, leg_m) for block in blocks]
    return Terrain(tuple(solids), is_inferred=True)


def _grown(block: _Block, sweep: _Sweep, leg_m: float) -> Array:
    """Move a block's sides out, and then its bottom down, as far as the motion leaves room. Return its corners."""
    thickness = _THICKNESS * leg_m
    growing = list(range(len(block.sides)))
    for most_m in _GROWTH * leg_m:
        for side in growing.copy():
            room = _room(*sweep, block.plane, block.heading, block.sides, thickness, side, most_m)
            block.sides[side] += _OUTWARD[side] * room
            if room < most_m:
                growing.remove(side)
    beneath = _room(*sweep, block.plane, block.heading, block.sides, thickness, _BENEATH, math.inf)
    return _corners(block, thickness + beneath)


def _place(blocks: list[_Block], contact: _Contact, sweep: _Sweep, leg_m: float) -> None:
    """Have one of the blocks of a contact's plane bear it, or else add one that does."""
    places, heading, plane, _ = contact
    thickness = _THICKNESS * leg_m
    widenings = []
    for block in reversed(blocks[-_LATEST:]):
        own = _around(places, block.heading, _CORE * leg_m)
        widening = np.maximum((own - block.sides) * _OUTWARD, 0.0)
        if widening.max() < _CORE * leg_m / 2.0:
            return
        widenings.append((widening.max(), block, block.sides + _OUTWARD * widening))
    for most_m, block, sides in sorted(widenings, key=lambda choice: choice[0])[:_TRIES]:
        if most_m < _JOINING * leg_m and _room(*sweep, plane, block.heading, sides, thickness, _BENEATH, thickness):
            block.sides = sides
            return
    sides = _around(places, heading, _CORE * leg_m)
    if not _room(*sweep, plane, heading, sides, thickness, _BENEATH, thickness):  # As on a rung, only the toe is borne.
        toe = places[None, min(len(places) // 2 | 1, len(places) - 1)]
        if any(_holds(block, toe) for block in blocks[-_LATEST:]):
            return
        sides = _around(toe, heading, _CORE * leg_m)
    blocks.append(_Block(plane, heading, sides))


def _holds(block: _Block, places: Array) -> bool:
    return bool(((_around(places, block.heading, 0.0) - block.sides) * _OUTWARD).max() <= 0.0)


def _foot_contacts(pads: Pads, footing: Footing, rows: Array) -> list[_Contact]:
    """Return the robot's stances above the floor."""
    raised = [foothold for foothold in footing.footholds if foothold.height > 0.0]
    if not raised:
        return []
    humanoid = footing.floating.humanoid
    ends = []
    for side in SIDES:
        node, T_node_link = footing.floating.model.link(humanoid.links[f"{side}_foot"])
        sole = humanoid.soles[side]
        ends += [(node, T_node_link[:3] @ (*pair.mean(axis=0), 1.0), 0.0) for pair in (sole[:2], sole[2:])]
    soles = np.array(ends, BALL).reshape(2, 2)
    contacts = []
    for foothold in raised:
        stance = foothold.stance
        count = 1 + int((stance.last - stance.first) * footing.person.step_s / _FOOTPRINT_S)
        frames = [stance.first + (stance.last - stance.first) * (2 * i + 1) // (2 * count) for i in range(count)]
        toes, heels = pads.centres(rows[frames], soles[stance.side])[..., None, :2].swapaxes(0, 1)
        plane = _plane(footing, stance.middle, foothold.height, foothold.gradient)
        way = plane[:2] if plane[:2].any() else (toes - heels)[count // 2, 0]
        places = (heels + _UNDER_SOLE * (toes - heels)).reshape(-1, 2)
        contacts.append(_Contact(places, math.atan2(way[1], way[0]), plane))
    return contacts


def _other_contacts(pads: Pads, footing: Footing, touches: list[Touch], pins: Array) -> list[_Contact]:
    contacts = []
    for touch in touches:
        if touch.height and pads.has[touch.part]:
            place = part_points(footing.person.points[None, touch.middle])[0, touch.part]
            plane = _plane(footing, place, touch.height, touch.gradient)
            leftward = footing.person.turns[touch.middle, PELVIS_TURN, :, 1]
            heading = math.atan2(-leftward[0], leftward[1])
            held_at = pins[touch.middle, touch.part, PIN_TARGET]
            contacts.append(_Contact(held_at[None, :2], heading, plane, touch.part in HANDS))
    return contacts


def _plane(footing: Footing, place: Array, height: float, gradient: Array) -> Array:
    """Return, in the robot's world, the plane that has this height and gradient at one of the person's places."""
    return np.array([*gradient / footing.scale[:2], height - gradient @ place[:2]]) * float(footing.scale[2])


def _around(places: Array, heading: float, half_m: float) -> Array:
    """Return the sides of the block, turned by `heading`, that holds a square around each place."""
    c, s = math.cos(heading), math.sin(heading)
    xs = [c * x + s * y for x, y in places.tolist()]
    ys = [c * y - s * x for x, y in places.tolist()]
    return np.array([min(xs) - half_m, max(xs) + half_m, min(ys) - half_m, max(ys) + half_m])


def _corners(block: _Block, depth_m: float) -> Array:
    """Return a block's eight corners. One that is deep enough stands on the floor."""
    c, s = math.cos(block.heading), math.sin(block.heading)
    xy = np.array([(c * x - s * y, s * x + c * y) for x in block.sides[:2] for y in block.sides[2:]])
    top = xy @ block.plane[:2] + block.plane[2]
    bottom = np.full(4, min(top.min() - _GRAZING_M, 0.0)) if depth_m > top.min() else top - depth_m
    return np.column_stack([np.vstack([xy, xy]), np.r_[top, bottom]])


@kernel
def _bound(centres: Array, bounds: Array) -> None:
    """Fill in `_Sweep.bounds`."""
    for frame in range(len(centres)):
        for i in range(2):
            least = math.inf
            greatest = -math.inf
            for ball in range(centres.shape[1]):
                least = min(least, centres[frame, ball, i])
                greatest = max(greatest, centres[frame, ball, i])
            bounds[frame, 0, i] = least
            bounds[frame, 1, i] = greatest


@kernel
def _room(
    centres: Array,
    radii: Array,
    bounds: Array,
    plane: Array,
    heading: float,
    sides: Array,
    thickness: float,
    side: int,
    most: float,
) -> float:
    """Return how far, up to `most`, one side of a block can move out before it meets a ball of the motion.

    The first three arguments are a `_Sweep`. A ball counts if it is under the top, by more than it may dip into it.
    """
    c, s = math.cos(heading), math.sin(heading)
    middle_x, middle_y = (sides[0] + sides[1]) / 2.0, (sides[2] + sides[3]) / 2.0
    half_x, half_y = sides[1] - middle_x, sides[3] - middle_y
    at = c * middle_x - s * middle_y, s * middle_x + c * middle_y
    widest = 0.0
    for radius in radii:
        widest = max(widest, radius)
    reach = math.hypot(half_x, half_y) + widest + _ROOM_M + (0.0 if side == _BENEATH else most)
    for frame in range(len(centres)):
        if most <= 0.0:
            break
        low, high = bounds[frame, 0], bounds[frame, 1]
        if max(low[0] - at[0], at[0] - high[0], low[1] - at[1], at[1] - high[1]) > reach:
            continue
        for ball in range(len(radii)):
            x, y, z = centres[frame, ball, 0], centres[frame, ball, 1], centres[frame, ball, 2]
            height = z - (plane[0] * x + plane[1] * y + plane[2])
            if height > 0.0:
                continue
            radius = radii[ball] + _ROOM_M
            along = c * x + s * y - middle_x
            across = c * y - s * x - middle_y
            beside_x, beside_y = abs(along) - half_x, abs(across) - half_y
            may_dip = side == _BENEATH or max(beside_x, beside_y) < 0.0 or radii[ball] > _DIPPING_M
            if height > min(radii[ball] - _GRAZING_M, 0.0) - (_DIPPING_M if may_dip else 0.0):
                continue
            below = -height - thickness
            if side == _BENEATH:
                if max(beside_x, beside_y) < radius - _ROOM_M / 2.0:
                    most = min(most, below - radius)
            elif below < radius:
                outward, gap, beside = (along, beside_x, beside_y) if side < 2 else (across, beside_y, beside_x)
                if beside < radius - 1e-9 and (outward > 0.0) == (side % 2 == 1):
                    most = min(most, gap - radius)
    return max(most, 0.0)
