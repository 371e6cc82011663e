"""A person from bare positions: which point each joint is, by the user's map, the file's names or a usual order."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError, suggest
from kinecho.human.body.capture import Capture, Reading, check_size
from kinecho.human.body.joint_names import NEEDED, find_points
from kinecho.human.body.joint_orders import ORDERS, find_order
from kinecho.human.body.point_gaps import EvenPoints, even_points
from kinecho.human.body.positions import ESTIMATED, capture_of
from kinecho.human.samples import SIDES
from kinecho.spatial.vectors import dot, norm, unit

_NAMING = "name its hips, knees, ankles, shoulders, elbows and wrists under [joints] in a file for --map"


def capture_positions(path: Path, t: Array, positions: Array, names: Sequence[str], reading: Reading) -> Capture:
    """Return the skeleton through (frames, joints, 3) positions. With no `names`, they are in one of `ORDERS`."""
    check_size(path, *positions.shape[:2])
    labels = list(names) or [str(number) for number in range(positions.shape[1])]
    given = _given_points(path, labels, reading)
    points = find_points(names)
    is_named = points.keys() >= set(NEEDED)
    if not is_named:
        points = _ordered_points(positions, given, reading.notes) or points
    for side in SIDES:
        if _is_mid_forearm(positions, points, side):
            points[f"{side}_wrist"] = points.pop(f"{side}_hand")
    points = {point: index for point, index in points.items() if index not in given.values()} | given
    missing = [part for part in NEEDED if part not in points]
    if missing:
        cause = f"its {len(labels)} joints are in no order that kinecho knows, and none is named as the {missing[0]}"
        raise InputError(path, cause, f"If it is a whole body: {_NAMING}, by name or by number from 0.")
    tracks = {point: positions[:, index].astype(float) for point, index in points.items()}
    even = even_points(path, t, tracks, NEEDED, reading.notes)
    _check_depth(path, even)
    capture = capture_of(path, even, {point: labels[points[point]] for point in even.points}, reading)
    if capture.known.mirrored and reading.known.mirrored is None and not (is_named or given):
        # Swapped sides look the same as left-handed axes, and the one motion is the other's mirror image.
        reading.guesses.append("left and right are a guess until a map gives `mirrored = true`, or numbers the joints")
    return capture


def _given_points(path: Path, labels: list[str], reading: Reading) -> dict[str, int]:
    """Return the index of each joint that the user's map names."""
    chosen = {part: label for part, label in reading.known.joints.items() if not label.endswith(ESTIMATED)}
    for part, label in chosen.items():
        if label not in labels:
            cause = f"the map gives {label!r} as the {part}, but there is no such joint"
            raise InputError(path, cause, suggest(label, labels))
    return {part: labels.index(label) for part, label in chosen.items()}


def _ordered_points(positions: Array, given: dict[str, int], notes: list[str]) -> dict[str, int]:
    """Return the points of the order that fits. There are none if the map gives all the limbs otherwise."""
    order = find_order(positions)
    if order is None:
        return {}
    points = find_points(ORDERS[order])
    if given.keys() >= set(NEEDED) and any(given[part] != points[part] for part in NEEDED):
        return {}
    notes.append(f"The {positions.shape[1]} joints fit the order of {order}, and are taken so.")
    return points


def _check_depth(path: Path, even: EvenPoints) -> None:
    """Refuse points in a picture, whose third number is a confidence or zero."""
    extents = np.ptp([even.points[part] for part in NEEDED], axis=0).max(axis=0)
    if extents.min() < 0.01 * extents.max():
        cause = f"the person is flat along {'xyz'[extents.argmin()]}, as points in a picture are"
        raise InputError(path, cause, "Give positions in three dimensions.")


def _is_mid_forearm(positions: Array, points: dict[str, int], side: str) -> bool:
    """Whether a `wrist` only twists the forearm, as CMU's does. It then stays on the line from elbow to `hand`."""
    line = [points.get(f"{side}_{part}", -1) for part in ("elbow", "wrist", "hand")]
    if -1 in line:
        return False
    forearm, beyond = np.diff(positions[:, line], axis=1).swapaxes(0, 1)
    is_bent = dot(unit(forearm), unit(beyond)) < 0.9999
    return bool(not is_bent.any() and (norm(beyond) > 0.45 * norm(forearm)).any())
