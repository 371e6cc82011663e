"""Points with gaps, at any times, made whole and evenly timed."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.capture import check_size
from kinecho.spatial.resample import resample

LONGEST_GAP_S = 0.5
_LARGEST = 1e9


class EvenPoints(NamedTuple):
    """Points in every frame. Before `first` and after `last`, some were never seen, and are held still."""

    points: dict[str, Array]
    frame_s: float
    first: int
    last: int


def even_points(
    path: Path, t: Array, points: Mapping[str, Array], needed: Collection[str], notes: list[str]
) -> EvenPoints:
    """Bridge the short gaps in (frames, 3) points. A long one is an error in a `needed` point, and drops any other.

    A gap is NaN, or three zeros.
    """
    t = t - t[0]
    seen = {name: (np.abs(p) < _LARGEST).all(axis=1) & p.any(axis=1) for name, p in points.items()}
    whole = t[np.all([seen[name] for name in needed], axis=0)]
    if not len(whole):
        rarest = min(needed, key=lambda name: seen[name].sum())
        raise InputError(path, f"no frame has the whole person, and {rarest} is seen least", "Fill its gaps.")
    frame_s = _frame_s(t)
    check_size(path, t[-1] / frame_s + 1, len(points))
    even_t = frame_s * np.arange(round(t[-1] / frame_s) + 1)
    filled = {}
    gaps = {}
    for name, p in points.items():
        known = np.r_[whole[0], t[seen[name] & (whole[0] <= t) & (t <= whole[-1])], whole[-1]]
        steps_s = np.diff(known)
        gap_s, at_s = steps_s.max(), known[steps_s.argmax()]
        if gap_s <= max(LONGEST_GAP_S, 1.5 * frame_s) and seen[name].any():
            filled[name] = resample(t[seen[name]], p[seen[name]], even_t)
            if gap_s > 1.75 * frame_s:
                gaps[name] = gap_s, at_s
        elif name in needed:
            cure = f"Fill the gap, or cut the clip there. Gaps of up to {LONGEST_GAP_S:g} s are bridged."
            raise InputError(f"{path}, at {at_s:.2f} s", f"{name} is missing for {gap_s:.2f} s", cure)
    dropped = [name for name in points if name not in filled]
    if dropped:
        notes.append(f"Left out, for gaps of over {LONGEST_GAP_S:g} s: {', '.join(dropped)}.")
    if gaps:
        worst = max(gaps, key=gaps.__getitem__)
        gap_s, at_s = gaps[worst]
        notes.append(f"Gaps were bridged. The longest is {gap_s:.2f} s, in {worst} at {at_s:.2f} s.")
    if whole[0] > 0.0 or whole[-1] < t[-1]:
        notes.append(f"The whole person is seen from {whole[0]:.2f} to {whole[-1]:.2f} s, and the rest is left out.")
    return EvenPoints(filled, frame_s, round(whole[0] / frame_s), round(whole[-1] / frame_s))


def _frame_s(t: Array) -> float:
    """Return the usual step, adjusted to divide the whole span, since files round their times."""
    if len(t) < 2:
        return 1 / 30
    return float(t[-1] / max(np.round(np.diff(t) / np.median(np.diff(t))).sum(), 1.0))
