"""The part of an episode that a dataset can use, at the times at which it really happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError
from kinecho.control.interfaces import Authority
from kinecho.control.modes import Mode
from kinecho.datasets.shape import Shape
from kinecho.episodes.arrays import EpisodeArrays
from kinecho.human.work.ranges import Range

AUTHORITIES = [authority.value for authority in Authority]
"""The `authority` column holds an index into this list."""


@dataclass(frozen=True, slots=True)
class Stream:
    """When a take's ticks, or one camera's frames, came: in seconds from its first tick."""

    t: Array
    period_s: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Streams:
    """A take's usable ticks, and the times of its cameras' frames."""

    ticks: Stream
    sent: Array
    measured: Array
    objects: Array
    """(ticks, objects, xyz and wxyz)."""
    scene_joints: Array
    diagnostics: dict[str, NDArray[Any]]
    """One value a tick."""
    cameras: dict[str, Stream]


def usable_streams(episode: EpisodeArrays, shape: Shape, max_gap_s: float, ranges: Sequence[Range] = ()) -> Streams:
    """Return what an export reads of an episode.

    A tick counts as missing if a robot's reading is older than `max_gap_s`, its time steps back, a value is not
    a number, or one of the labelled `ranges` leaves it out.
    """
    cameras = {}
    for name in shape.cameras:
        if not episode.pictures[name]:
            cure = "Move it elsewhere, or choose other cameras with --camera NAME or --no-cameras."
            raise InputError(episode.path, f"its camera {name!r} gave no frames", cure)
        cameras[name] = Stream(episode.pictures[name].t, 1 / episode.file.cameras[name]["fps"])
    objects = np.empty((len(episode), len(shape.objects), 7))
    for column, name in enumerate(shape.objects):
        objects[:, column] = episode.objects[name]
    joints = np.empty((len(episode), len(shape.scene_joints)))
    for column, name in enumerate(shape.scene_joints):
        joints[:, column] = episode.scene_joints[name]
    rows = _usable_rows(episode, np.hstack([objects.reshape(len(episode), 7 * len(shape.objects)), joints]), max_gap_s)
    for labelled in ranges:
        if labelled.keep is False:
            rows = rows[(episode.t[rows] < labelled.start_s) | (labelled.end_s < episode.t[rows])]
    return Streams(
        ticks=Stream(episode.t[rows], episode.period_s),
        sent=episode.sent[rows],
        measured=episode.measured[rows],
        objects=objects[rows],
        scene_joints=joints[rows],
        diagnostics={name: values[rows] for name, values in _diagnostics(episode).items()},
        cameras=cameras,
    )


def _usable_rows(episode: EpisodeArrays, scene: Array, max_gap_s: float) -> Indices:
    usable = np.isfinite(episode.sent).all(axis=1)
    usable &= np.isfinite(episode.measured).all(axis=1)
    usable &= np.isfinite(scene).all(axis=1)
    for ages_s in episode.feedback_age_s.values():
        usable &= ~(ages_s > max_gap_s)
    rows = np.flatnonzero(usable)
    t = episode.t[rows]
    latest_before = np.append(-np.inf, np.maximum.accumulate(t))[:-1]
    return rows[t > latest_before]


def _diagnostics(episode: EpisodeArrays) -> dict[str, NDArray[Any]]:
    authority = np.zeros(len(episode), np.int64)
    for code, name in enumerate(AUTHORITIES):
        authority[episode.authority == name] = code
    following = np.zeros(len(episode), bool)
    ages_s = np.full(len(episode), np.nan)
    for who, modes in episode.modes.items():
        follows = modes == Mode.FOLLOWING.value
        following |= follows
        if who in episode.following:
            ages_s[follows] = np.fmax(ages_s, episode.following[who].age_s)[follows]
    return {
        "authority": authority,
        "following": following,
        "clamped": episode.clamped.any(axis=1),
        "sample_age_s": np.nan_to_num(ages_s).astype(np.float32),  # A NaN would spoil a dataset's statistics.
    }
