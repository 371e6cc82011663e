"""The joints beyond a wrist: which way the hand points, where its thumb is, and its 21 keypoints."""

import re
from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.body.skeleton import Skeleton
from kinecho.spatial.vectors import across, dot, local, norm, unit

_KNUCKLE_REACH = 0.105
"""From the wrist to the middle knuckle, in legs."""
_CURLED = np.cos(np.radians(50.0))
"""At a finger's middle joint."""


@dataclass(frozen=True, slots=True)
class Palm:
    """Where a hand's palm and fingers are in a skeleton."""

    joint: int
    """The one that turns the palm. The vectors below are in its frame."""
    knuckle: Array
    """From the wrist."""
    thumbward: Array | None = None
    from_knuckles: bool = False
    """Whether `thumbward` runs along the knuckles. A thumb alone stands out of the palm's plane."""
    keypoints: tuple[tuple[int, int], ...] = ()
    """Each lies halfway between two joints, mostly the same one twice. Empty unless five fingers move or grip."""


def find_palm(skeleton: Skeleton, p: Array, R: Array, elbow: int, wrist: int, leg: float) -> Palm:
    """Find the palm and fingers beyond a wrist. `p` and `R` hold every joint's pose in some frames."""
    forearm = unit(p[:, wrist] - p[:, elbow])
    away = norm(p - p[:, wrist, None]).mean(axis=0) / leg
    fingers = _fingers(skeleton, p, wrist, away, leg)
    # Some writers give every End Site one stock offset, whichever way its bone points.
    if not any(dot(unit(p[:, finger[-1]] - p[:, wrist]), forearm).mean() > 0.3 for finger in fingers):
        joint = skeleton.mover(wrist)
        return Palm(joint, _KNUCKLE_REACH * leg * unit(local(R[:, joint], forearm).mean(axis=0)))

    def seen_from(joint: int, others: list[int]) -> Array:
        return np.asarray(((p[:, others] - p[:, wrist, None]) @ R[:, joint]).mean(axis=0))

    if len(fingers) < 3:
        fingers.sort(key=lambda f: -float(dot(p[:, f[-1]] - p[:, wrist], forearm).mean()) + leg * _thumb(skeleton, f))
        first = next(j for j in skeleton.lineage(fingers[0][-1])[::-1] if j > wrist and away[j] > 0.02)
        joint = skeleton.parents[first]
        along, tip = unit(seen_from(joint, [first, fingers[-1][-1]]))
        thumbward = unit(across(tip, along)) if len(fingers) == 2 else None
        return Palm(joint, _KNUCKLE_REACH * leg * along, thumbward)

    # A finger may begin with a bone inside the palm. Its knuckle is the first joint a third of the way out.
    outer = [[j for j in finger if away[j] > 0.36 * away[finger].max()] for finger in fingers]
    knuckles = seen_from(wrist, [finger[0] for finger in outer])
    gaps = norm(knuckles[:, None] - knuckles)
    loneliness = np.sort(gaps, axis=1)[:, 1] + [leg * _thumb(skeleton, finger) for finger in fingers]
    thumb = int(loneliness.argmax())
    others = [i for i in range(len(fingers)) if i != thumb]
    a, b = max(((a, b) for a in others for b in others), key=lambda pair: gaps[pair])
    thumb_tip = seen_from(wrist, outer[thumb]).mean(axis=0)
    index = a if norm(knuckles[a] - thumb_tip) < norm(knuckles[b] - thumb_tip) else b
    row = [outer[i] for i in sorted(others, key=lambda i: gaps[index, i])]
    joint = skeleton.fork(*(finger[0] for finger in row))
    knuckles = seen_from(joint, [finger[0] for finger in row])
    keypoints: tuple[tuple[int, int], ...] = ()
    chains = [fingers[thumb], *row]
    if len(chains) == 5 and min(map(len, chains)) >= 3:
        tips = (p[:, [chain[-1] for chain in chains]] - p[:, wrist, None]) @ R[:, joint]
        do_move = np.ptp(tips, axis=0).max() > 0.005 * leg
        if do_move or any(_is_curled(p[0, finger]) for finger in row):
            keypoints = ((wrist, wrist), *(pair for chain in chains for pair in _four(chain)))
    middle = knuckles[1] if len(row) > 2 else knuckles.mean(axis=0)
    return Palm(joint, middle, unit(across(knuckles[0] - knuckles[-1], unit(middle))), True, keypoints)


def _is_curled(finger: Array) -> bool:
    """Tell a finger that is held in a fist or a grip from one that was never captured, and lies nearly straight."""
    bones = unit(np.diff(finger[:3], axis=0))
    return bool(len(bones) == 2 and dot(*bones) < _CURLED)


def _thumb(skeleton: Skeleton, finger: list[int]) -> bool:
    return bool(re.search("thumb|親指", skeleton.names[finger[-1]].lower()))


def _four(chain: list[int]) -> list[tuple[int, int]]:
    pairs = [(joint, joint) for joint in chain[:4]]
    return pairs if len(pairs) == 4 else [*pairs[:2], (chain[1], chain[2]), pairs[2]]


def _fingers(skeleton: Skeleton, p: Array, wrist: int, away: Array, leg: float) -> list[list[int]]:
    """Return up to five chains of joints, each from where it parts from the others to its tip."""
    hand = skeleton.below(wrist)
    bone = dict(zip(hand, norm(p[0, hand] - p[0, [skeleton.parents[j] for j in hand]]) / leg, strict=True))
    inner = {skeleton.parents[joint] for joint in hand}
    paths = [
        [joint for joint in skeleton.lineage(tip)[::-1] if joint > wrist and bone[joint] > 0.002]
        for tip in hand
        if tip not in inner and 0.02 < away[tip] < 0.4  # Anything longer is a prop.
    ]
    paths.sort(key=len, reverse=True)
    kept: list[list[int]] = []
    for path in paths:
        # Props and helper bones are stubs beside real fingers, or twigs on them.
        own = [joint for joint in path if not any(joint in other for other in kept)]
        if own and len(kept) < 5 and (len(paths[0]) < 4 or len(own) >= 3 or (len(own) == 2 and len(kept) < 2)):
            kept.append(path)
    return [[j for j in path if not any(j in other for other in kept if other is not path)] for path in kept]
