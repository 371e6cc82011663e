"""Finding where work lies best for a robot: many starts, each improved as a whole, of which ever fewer go on."""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.retarget.placing.arms import Arms
from kinecho.retarget.placing.kernels import HEADING
from kinecho.retarget.placing.path import FIRM, LOOSE, Path, sparse
from kinecho.retarget.placing.placement import Pin, Placement, Route
from kinecho.retarget.placing.stretch import Stretch, denoised
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

WHOLE_S = 90.0
"""Work that is no longer than this is searched whole."""
_PIECE_S = 6.0
_PIECES = 14
"""Longer work is cut into pieces, and this many stand for all."""
_KNOT_BUDGET = 6000
_STARTS = (24, 96)
"""There are as many starts as the budget has knots for, between these."""
_ROUNDS = ((LOOSE, 8, 1 / 3), (FIRM, 20, 1 / 4), (FIRM, 40, 1.0))
"""Each round's costs, its iterations, and the share of its paths that go on."""
_GOLDEN_RAD = math.pi * (3.0 - math.sqrt(5.0))
"""Headings this far apart fill a circle evenly, however many there are."""


def find_placement(
    arms: Arms, stretches: Sequence[Stretch], pin: Pin | None = None, free_tools: Collection[str] = ()
) -> Placement:
    """Return the one placement that suits all the stretches best. The same work always gives the same answer.

    `free_tools` names the tips whose hands have unknown axes, so that the tool's angle is found too.
    """
    return find_placements(arms, stretches, pin, free_tools)[0]


def find_placements(
    arms: Arms,
    stretches: Sequence[Stretch],
    pin: Pin | None = None,
    free_tools: Collection[str] = (),
    progress: Callable[[float], None] = lambda _: None,
) -> list[Placement]:
    """Return the few best placements, best first."""
    pin = pin or Pin()
    work = Path(arms, [sparse(denoised(piece, arms.knot_s)) for piece in _sample(arms, stretches)], Placement())
    centre = work.aims.hands[work.working][:, :3].mean(axis=0)
    pivot = np.where(pin.axes, pin.p_room, centre)  # The heading turns the work about this point of the room.
    work.aims.hands[:, :, :3] -= pivot
    free_turns = np.repeat([name in free_tools for name in arms.tips], 3)
    free: Flags = np.r_[np.logical_not(pin.axes), pin.heading_rad is None, free_turns]

    postures = arms.random_postures(int(np.clip(_KNOT_BUDGET // len(work.t), *_STARTS)), 0.8)
    spreads = np.linspace(0.0, 1.0, len(postures)) ** (0.5 if len(arms.tips) == 1 else 2.0)
    postures = arms.rest + spreads[:, None] * (postures - arms.rest)
    paths = [_start(work, posture, index, pin, free_tools) for index, posture in enumerate(postures)]
    for done, (costs, iterations, share) in enumerate(_ROUNDS):
        for index, path in enumerate(paths):
            path.improve(costs, iterations, free, settled_rad=5e-3)
            progress((done + index / len(paths)) / len(_ROUNDS))
        paths = sorted(paths, key=lambda path: path.cost)[: math.ceil(share * len(paths))]
    return [_placement(path, pivot, free_tools) for path in paths]


def _start(work: Path, posture: Array, index: int, pin: Pin, free_tools: Collection[str]) -> Path:
    """Return a path whose work is placed around where a posture has the tips."""
    arms = work.arms
    path = work.copy()
    hands, _, place, tools = path.aims
    tips = {name: Pose.from_flat(rows[0].tolist()) for name, rows in arms.tip_poses(posture[None]).items()}
    pairs = []
    for tip, name in enumerate(arms.tips):
        middles = [knot for knot in path.middles if path.working[knot, tip]]
        if middles:
            hand = Pose.from_flat(hands[middles[index % len(middles)], tip].tolist())
            pairs.append((tip, name, hand._replace(xyz=rot.vec3(hands[path.working[:, tip], tip, :3].mean(axis=0)))))

    known = [rot.multiply(tips[name].wxyz, rot.inverse(hand.wxyz)) for _, name, hand in pairs if name not in free_tools]
    if pin.heading_rad is not None:
        place[HEADING] = pin.heading_rad
    elif known and index % 2 == 0:  # The heading that turns the hands most nearly as the tips are.
        place[HEADING] = np.angle(sum(complex(w, z) ** 2 for w, _, _, z in known))
    else:
        place[HEADING] = index * _GOLDEN_RAD
    heading = Pose(wxyz=rot.from_rpy((0.0, 0.0, place[HEADING])))
    shifts = [rot.subtract(tips[name].xyz, (heading @ hand).xyz) for _, name, hand in pairs]
    place[:HEADING] = np.where(pin.axes, pin.p_base, np.mean(shifts, axis=0))
    for tip, name, hand in pairs:
        if name in free_tools:
            tools[tip] = rot.multiply(rot.inverse((heading @ hand).wxyz), tips[name].wxyz)
    path.start_from(posture)
    return path


def _placement(path: Path, pivot: Array, free_tools: Collection[str]) -> Placement:
    _, _, place, tools = path.aims
    T_base_pivot = Pose(rot.vec3(place[:HEADING]), rot.from_rpy((0.0, 0.0, float(place[HEADING]))))
    posture = path.arms.rest.copy()
    for tip, name in enumerate(path.arms.tips):
        if path.working[:, tip].any():
            slots = path.arms.slots_of(name)
            used = path.q[path.working[:, tip]][:, slots]
            posture[slots] = used[np.linalg.norm(used - np.median(used, axis=0), axis=1).argmin()]
    turns = zip(path.arms.tips, tools.tolist(), strict=True)
    return Placement(
        T_base_room=T_base_pivot @ Pose(rot.vec3(-pivot)),
        tools={name: rot.normalize(turn) for name, turn in turns if name in free_tools},
        posture=posture,
        routes=[Route(path.t[span], path.q[span]) for span in path.spans],
    )


def _sample(arms: Arms, stretches: Sequence[Stretch]) -> Sequence[Stretch]:
    """Return pieces that stand for all the work: half spread evenly through it, and half that are least like those."""
    if sum(stretch.t[-1] - stretch.t[0] for stretch in stretches) <= WHOLE_S:
        return stretches
    pieces = [piece for stretch in stretches for piece in _pieces(stretch)]
    if len(pieces) <= _PIECES:
        return pieces
    extents = np.array([[_extent(piece.poses.get(name)) for name in arms.tips] for piece in pieces])
    extents = extents.reshape(len(pieces), -1)
    chosen = np.linspace(0, len(pieces) - 1, _PIECES // 2).round().astype(int).tolist()
    while len(chosen) < _PIECES:
        distances = np.min([np.linalg.norm(extents - extents[index], axis=1) for index in chosen], axis=0)
        chosen.append(int(distances.argmax()))
    return [pieces[index] for index in sorted(set(chosen))]


def _pieces(stretch: Stretch) -> list[Stretch]:
    """Cut a stretch into pieces of about `_PIECE_S`, each of which has some pose."""
    seen = np.flatnonzero(np.any([np.isfinite(poses).all(axis=1) for poses in stretch.poses.values()], axis=0))
    t = stretch.t[seen]
    edges = np.searchsorted(t, np.linspace(t[0], t[-1], max(round((t[-1] - t[0]) / _PIECE_S), 1) + 1))
    return [stretch.rows(slice(seen[a], seen[b] + 1)) for a, b in pairwise(edges) if t[b] > t[a]] or [stretch]


def _extent(poses: Array | None) -> Array:
    """Return the least and the most of each coordinate of a hand, and of its axes as points a hand's length away."""
    if poses is None:
        return np.zeros(18)
    w, x, y, z = poses[:, 3:].T
    axes = [w * w + x * x, x * y + w * z, x * z - w * y, x * z + w * y, y * z - w * x, w * w + z * z]
    values = np.column_stack([poses[:, :3], 0.3 * np.transpose(axes)])
    return np.concatenate([np.nanmin(values, axis=0), np.nanmax(values, axis=0)])
