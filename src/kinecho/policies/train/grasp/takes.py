"""Finding, in recorded episodes, how a person came up to an object and took hold of it."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.episodes.copies import OriginIndex, Recording, distinct_takes, read_recording
from kinecho.episodes.labels import is_rejected, rejection_command
from kinecho.episodes.reader import Episode, find_episodes
from kinecho.human.samples import Side
from kinecho.policies.grasp.pickup import Pickup, find_pickup
from kinecho.policies.grasp.planner import APPROACH_S, KNOTS_S
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.solvers import robot_palm
from kinecho.spatial.poses import Pose

LEAST_TAKES = 3
_LIFTED_M = 0.05
_RISING_M_S = 0.01
_IN_HAND_M = 0.2
_CURE = "Record takes in which a hand lifts an object, as `kinecho demo --fast --episodes 99` does."


class Approach(NamedTuple):
    """How a hand came up to an object in one take, until lift-off."""

    start: Pose
    """The object's, before it was touched."""
    palms: list[Pose]
    """At each of the planner's knots. The last is at lift-off."""
    fingers: Array
    p_palm_object: Array
    """At lift-off."""


@dataclass(frozen=True, slots=True)
class Takes:
    """What can be learned from a folder of takes."""

    files: dict[str, bytes]
    """The first one's, from which its rig is built."""
    approaches: dict[Side, list[Approach]]
    """For each hand that has enough."""
    left_out: Counter[str]
    scripted: int = 0
    """How many of those that are learned from were made by a script, and not by a person."""


def rig_of(files: dict[str, bytes], place: object) -> Rig:
    """Return the rig that an episode's files describe."""
    try:
        return Setup.from_files(files, str(place)).rig
    except InputError:
        raise
    except (KeyError, ValueError):
        raise InputError(place, "it does not carry its rig", "The episode is damaged; use a copy.") from None


def read_takes(folder: Path) -> Takes:
    """Return each hand's approaches, from the good takes of one rig, and count the takes that are left out."""
    found: dict[Side, list[Approach]] = {}
    left_out = Counter[str]()
    first: tuple[Episode, Rig] | None = None
    scripted = Counter[Side]()
    for path in _usable(folder, left_out):
        episode = Episode(path)
        rig = rig_of(episode.files, path)
        first = first or (episode, rig)
        if _layout(rig) != _layout(first[1]):
            cause = f"its robots or its table are not those of {first[0].path.name}"
            raise InputError(path, cause, "Train on the takes of one rig. `kinecho retarget --rig` converts others.")
        pickup = find_pickup(rig, path) if rig.task_layout else None
        ticks = [(tick.sent, _carried(pickup, tick.measured.objects)) for tick in episode.ticks()]
        result = _approach(ticks, rig)
        if isinstance(result, str):
            left_out[result] += 1
            continue
        side, approach = result
        found.setdefault(side, []).append(approach)
        if episode.info.get("scripted") == "true":
            scripted[side] += 1
    for side in [side for side, takes in found.items() if len(takes) < LEAST_TAKES]:
        left_out[f"by the {side} hand, which has under {LEAST_TAKES}"] += len(found.pop(side))
    if first is None or not found:
        raise InputError(folder, f"no take can be learned from ({describe(left_out)})", _CURE)
    if len({len(takes[0].fingers[0]) for takes in found.values()}) > 1:
        cause = "its two hands have different numbers of joints, and one network is to drive both"
        raise InputError(folder, cause, "Train on the takes of one hand at a time.")
    return Takes(first[0].files, dict(sorted(found.items())), left_out, sum(scripted[side] for side in found))


def _usable(folder: Path, left_out: Counter[str]) -> list[Path]:
    """Return each good take once, and count the rest. A second file of a take would flatter the planner's error."""
    recordings: list[Recording] = []
    for path in find_episodes(folder):
        try:
            recordings.append(read_recording(path))
        except InputError as error:
            if is_rejected(path):
                left_out["failed, cut short or discarded"] += 1
            elif path.is_file() and error.place == str(path):
                cure = f"{error.cure} To train without it, run `{rejection_command(path)}`."
                raise InputError(path, error.cause, cure) from None
            else:
                raise
    distinct = distinct_takes(recordings)
    sources = (take.recording for take in distinct if not take.recording.is_twin)
    seen = OriginIndex(recording for recording in sources if _is_good(recording) or recording.labels.keep is False)
    paths = []
    for take in distinct:
        recording = take.recording
        if take.copies:
            left_out["copies of other takes"] += len(take.copies)
        if take.dispute:
            left_out["whose copies are labelled differently"] += 1
        elif not _is_good(recording):
            left_out["failed, cut short or discarded"] += 1
        elif recording.is_twin and any(_stands_for(other, recording) for other in seen.of(recording.origin)):
            left_out["retargeted from another take here"] += 1
        else:
            seen.add(recording)
            paths.append(recording.path)
    return paths


def _is_good(recording: Recording) -> bool:
    return recording.labels.outcome in ("success", "unlabelled") and recording.labels.keep is not False


def _stands_for(other: Recording, twin: Recording) -> bool:
    """A take that is used makes its twin on the same rig a repeat. One that was rejected takes its twins with it."""
    return other.rig == twin.rig if _is_good(other) else twin.labels.keep is None


def describe(left_out: Counter[str]) -> str:
    """Return how many takes were left out for each reason, in words."""
    return ", ".join(f"{count} {why}" for why, count in left_out.most_common())


def _layout(rig: Rig) -> object:
    mounts = [(part.on, part.T_mount_base) for part in rig.assembly.parts.values()]
    return rig.assembly.joint_names, mounts, rig.config.scene.table_xyz


def _carried(pickup: Pickup | None, objects: dict[str, Pose]) -> Pose | None:
    return pickup.pose(objects) if pickup and pickup.goal.object in objects else None


def _approach(ticks: list[tuple[Array, Pose | None]], rig: Rig) -> tuple[Side, Approach] | str:
    """Return the first lift and the hand that made it, or why there is none. A tick is its command and its object."""
    poses = [pose for _, pose in ticks if pose is not None]
    if not poses or len(poses) < len(ticks):
        return "with no object's pose"
    heights = np.array([pose.xyz[2] for pose in poses]) - poses[0].xyz[2]
    if not (heights > _LIFTED_M).any():
        return "in which nothing is lifted"
    high = int((heights > _LIFTED_M).argmax())
    lift = high
    while lift and (heights[lift] > 0.2 * _LIFTED_M or heights[lift] - heights[lift - 1] > _RISING_M_S * rig.period_s):
        lift -= 1
    palms = {side: robot_palm(rig, side) for side in rig.hands if side in rig.tips}
    T_tip_palms = {side: T_tip_palm for side, T_tip_palm in palms.items() if T_tip_palm is not None}

    def palm(side: Side, row: int) -> Pose:
        return rig.assembly.model.pose(ticks[row][0], rig.tips[side].link) @ T_tip_palms[side]

    gaps = {side: math.dist(palm(side, high).xyz, poses[high].xyz) for side in T_tip_palms}
    if min(gaps.values(), default=math.inf) > _IN_HAND_M:
        return "in which no arm's hand does the lifting"
    side = min(gaps, key=lambda side: gaps[side])
    rows = np.maximum(lift + np.round((KNOTS_S - APPROACH_S) / rig.period_s).astype(int), 0).tolist()
    fingers = np.array([ticks[row][0] for row in rows])[:, rig.indices(rig.fingers[side])]
    held = np.array((palm(side, lift).inverse() @ poses[lift]).xyz)
    return side, Approach(poses[rows[0]], [palm(side, row) for row in rows], fingers, held)
