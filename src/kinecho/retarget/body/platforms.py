"""Building an inferred terrain: a block under each place where the robot bears weight above the floor.

A clip shows only where the surfaces were touched, and where there was nothing, since the body passed through. So a
block starts small, under the robot's own foot, hand or seat. It joins others in its plane where the motion leaves
room, and then grows outward and downward until it would meet the motion. Lengths are in metres.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.human.samples import SIDES
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.frame_steps import PIN_TARGET
from kinecho.retarget.body.pads import BALL, Pads
from kinecho.retarget.body.touches import Touch, part_points
from kinecho.retarget.terrain import Terrain

_CORE = 0.03
"""In the robot's legs, half the side of the square that is certainly under a contact."""
_GROWTH = 0.28
"""How far, in legs, a block may grow beyond its contacts."""
_JOINING = 1.1
"""Contacts in one plane share a block if they are within this many legs of it."""
_THICKNESS = 0.04
"""The least, in legs."""
_GRAZING_M = 0.012
"""The motion may dip this far into a block's top, since the projection lifts it out."""
_ROOM_M = 0.008
"""What is left between the motion and a block's sides."""
_SWEEP_HZ = 30.0
_LATEST = 40
"""A contact tries to join at most this many blocks, the latest first."""


@dataclass(slots=True)
class _Block:
    """A box between two parallel planes, with upright sides."""

    plane: Array
    """The top is at `z = plane @ (x, y, 1)`."""
    heading: float
    sides: Array
    """Its least and greatest x, then its least and greatest y, in axes that are turned by `heading`."""

    def own(self, xy: Array) -> tuple[float, float]:
        """Return a place in the block's axes."""
        c, s = math.cos(self.heading), math.sin(self.heading)
        return c * xy[0] + s * xy[1], c * xy[1] - s * xy[0]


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
    sweep = centres, radii, np.stack([centres[..., :2].min(axis=1), centres[..., :2].max(axis=1)], axis=1)
    thickness = _THICKNESS * leg_m

    blocks: list[_Block] = []
    for xy, heading, plane in contacts:
        alike = [block for block in blocks if np.abs(block.plane - plane).max() < 1e-6][-_LATEST:]
        for block in reversed(alike):
            sides = _around(block.own(xy), _CORE * leg_m, block.sides)
            if np.abs(sides - block.sides).max() > _JOINING * leg_m:
                continue
            if _room(*sweep, plane, block.heading, sides, thickness, _BENEATH, thickness) > 0.0:
                block.sides = sides
                break
        else:
            block = _Block(plane, heading, np.array([np.inf, -np.inf, np.inf, -np.inf]))
            block.sides = _around(block.own(xy), _CORE * leg_m, block.sides)
            blocks.append(block)

    solids = []
    for block in blocks:
        for share, side in product((0.4, 0.6), range(4)):
            room = _room(*sweep, block.plane, block.heading, block.sides, thickness, side, share * _GROWTH * leg_m)
            block.sides[side] += room if side % 2 else -room
        depth = thickness + _room(*sweep, block.plane, block.heading, block.sides, thickness, _BENEATH, math.inf)
        solids.append(_corners(block, depth))
    return Terrain(tuple(solids), is_inferred=True)


def _foot_contacts(pads: Pads, footing: Footing, rows: Array) -> list[tuple[Array, float, Array]]:
    """Return the place, the heading and the plane of each of the robot's footprints above the floor."""
    raised = [foothold for foothold in footing.footholds if foothold.height > 0.0]
    if not raised:
        return []
    humanoid = footing.floating.humanoid
    ends = []
    for side in SIDES:
        node, T_node_link = footing.floating.model.link(humanoid.links[f"{side}_foot"])
        sole = humanoid.soles[side]
        ends += [(node, T_node_link[:3] @ (*pair.mean(axis=0), 1.0), 0.0) for pair in (sole[:2], sole[2:])]
    middles = [(foothold.stance.first + foothold.stance.last) // 2 for foothold in raised]
    placed = pads.centres(rows[middles], np.array(ends, BALL)).reshape(-1, 2, 2, 3)
    contacts = []
    for foothold, feet in zip(raised, placed, strict=True):
        toe, heel = feet[foothold.stance.side, :, :2]
        plane = _plane(footing, foothold.stance.middle, foothold.height, foothold.gradient)
        way = plane[:2] if plane[:2].any() else toe - heel
        contacts.append((heel + 0.7 * (toe - heel), math.atan2(way[1], way[0]), plane))
    return contacts


def _other_contacts(
    pads: Pads, footing: Footing, touches: list[Touch], pins: Array
) -> list[tuple[Array, float, Array]]:
    contacts = []
    for touch in touches:
        if touch.height and pads.has[touch.part]:
            middle = (touch.first + touch.last) // 2
            place = part_points(footing.person.points[middle : middle + 1])[0, touch.part]
            across = footing.person.turns[middle, 0, :, 1]
            plane = _plane(footing, place, touch.height, touch.gradient)
            contacts.append((pins[middle, touch.part, PIN_TARGET][:2], math.atan2(-across[0], across[1]), plane))
    return contacts


def _plane(footing: Footing, place: Array, height: float, gradient: Array) -> Array:
    """Return, in the robot's world, the plane that has this height and gradient at one of the person's places."""
    return np.array([*gradient / footing.scale[:2], height - gradient @ place[:2]]) * footing.scale[2]


def _around(place: tuple[float, float], half_m: float, sides: Array) -> Array:
    """Return the sides, widened to hold a square."""
    x, y = place
    return np.array(
        [min(sides[0], x - half_m), max(sides[1], x + half_m), min(sides[2], y - half_m), max(sides[3], y + half_m)]
    )


def _corners(block: _Block, depth_m: float) -> Array:
    """Return a block's eight corners. One that is deep enough stands on the floor."""
    c, s = math.cos(block.heading), math.sin(block.heading)
    xy = np.array([(c * x - s * y, s * x + c * y) for x in block.sides[:2] for y in block.sides[2:]])
    top = xy @ block.plane[:2] + block.plane[2]
    bottom = np.full(4, min(top.min() - _GRAZING_M, 0.0)) if depth_m > top.min() else top - depth_m
    return np.column_stack([np.vstack([xy, xy]), np.r_[top, bottom]])


_BENEATH = 4
"""The side of a block that follows its four upright ones."""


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

    `centres` is (frames, balls, 3), and `bounds` holds each frame's least and greatest x and y.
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
        low, high = bounds[frame, 0], bounds[frame, 1]
        if max(low[0] - at[0], at[0] - high[0], low[1] - at[1], at[1] - high[1]) > reach:
            continue
        for ball in range(len(radii)):
            x, y, z = centres[frame, ball, 0], centres[frame, ball, 1], centres[frame, ball, 2]
            height = z - (plane[0] * x + plane[1] * y + plane[2])
            if height - radii[ball] > -_GRAZING_M:
                continue
            radius = radii[ball] + _ROOM_M
            along = c * x + s * y - middle_x
            across = c * y - s * x - middle_y
            beside_x, beside_y = abs(along) - half_x, abs(across) - half_y
            below = -height - thickness
            if side == _BENEATH:
                if max(beside_x, beside_y) < radius - _ROOM_M / 2.0:
                    most = min(most, below - radius)
            elif below < radius:
                # A ball whose centre is above the top meets the block with a smaller circle.
                radius = math.sqrt(max(radius**2 - max(height + _GRAZING_M, 0.0) ** 2, _ROOM_M**2))
                outward, gap, beside = (along, beside_x, beside_y) if side < 2 else (across, beside_y, beside_x)
                if beside < radius - 1e-9 and (outward > 0.0) == (side % 2 == 1):
                    most = min(most, gap - radius)
    return max(most, 0.0)
