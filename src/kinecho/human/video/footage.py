"""One video's scenes, sorted into the track of each person."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.human.body.point_gaps import LONGEST_GAP_S
from kinecho.human.video.scenes import Scene, Sight

_STEP_M = 0.25
_SPEED_M_S = 4.0
_GROWTH = 1.5
_COLOUR_CHANGE = 0.2
"""These four are the most by which a person differs from when they were last seen."""
_COLOUR_MEMORY_S = 0.3
_ESTABLISHED = 15


class Identity:
    """What tells a person from others: where they were last seen, how large, and in which colours."""

    def __init__(self, sight: Sight, t_s: float) -> None:
        self.last = sight
        self.seen_s = t_s
        self._colour = sight.colour

    def strangeness(self, sight: Sight, t_s: float) -> float:
        """Return how unlike this person a sight is. Above 1, it is somebody else."""
        moved_m = math.dist(sight.centre, self.last.centre) / self.last.scale
        return max(
            moved_m / (_STEP_M + _SPEED_M_S * abs(t_s - self.seen_s)),
            abs(math.log(sight.scale / self.last.scale, _GROWTH)),
            float(np.abs(sight.colour - self._colour).mean()) / _COLOUR_CHANGE,
        )

    def see(self, sight: Sight, t_s: float) -> None:
        """Take a sight as this person's."""
        share = min(abs(t_s - self.seen_s) / _COLOUR_MEMORY_S, 0.5)
        self._colour = self._colour + share * (sight.colour - self._colour)
        self.last = sight
        self.seen_s = t_s


@dataclass(eq=False, slots=True)
class Track:
    """One person, for as long as they are never lost for long. It does not cross a cut."""

    identity: Identity
    rows: list[int] = field(default_factory=list)
    sights: list[Sight] = field(default_factory=list)

    @property
    def prominence(self) -> float:
        """It grows with the time for which they are seen, with their size, and with how much of them shows."""
        return sum(sight.scale * float(sight.visible.mean()) for sight in self.sights)


@dataclass(frozen=True, slots=True)
class Footage:
    """All that was seen in one video."""

    path: Path
    size: tuple[int, int]
    turned_deg: int
    length_s: float | None
    """As its file states it."""
    t: Array
    cuts: Flags
    to_first: Array
    """(T, 2, 3) as in `Scene`, with NaN where the background is blank."""
    tracks: list[Track]
    """The most prominent first."""

    @staticmethod
    def of(path: Path, scenes: Iterable[Scene]) -> "Footage":
        """Follow everybody through at least one scene."""
        t: list[float] = []
        cuts = []
        to_first = []
        tracks: list[Track] = []
        current: list[Track] = []
        for row, scene in enumerate(scenes):
            t.append(scene.t_ns / 1e9)
            cuts.append(scene.cut)
            to_first.append(np.array(scene.to_first or np.full((2, 3), np.nan)))
            current = [each for each in current if t[-1] - each.identity.seen_s <= LONGEST_GAP_S and not scene.cut]
            sights = [Sight.of(person, scene.size) for person in scene.people]
            for sight, known in zip(sights, _owners(current, sights, t[-1]), strict=True):
                track = known or Track(Identity(sight, t[-1]))
                if known is None:
                    tracks.append(track)
                    current.append(track)
                track.identity.see(sight, t[-1])
                track.rows.append(row)
                track.sights.append(sight)
        tracks.sort(key=lambda track: -track.prominence)
        return Footage(
            path, scene.size, scene.turned_deg, scene.length_s, np.array(t), np.array(cuts), np.array(to_first), tracks
        )

    def rows_at(self, t: Array) -> Indices:
        """Return the nearest picture to each time."""
        return np.interp(t, self.t, np.arange(len(self.t))).round().astype(np.intp)

    @property
    def frame_s(self) -> float:
        """The usual time between two pictures."""
        return float(np.median(np.diff(self.t))) if len(self.t) > 1 else 1 / 30


def _owners(tracks: list[Track], sights: list[Sight], t_s: float) -> list[Track | None]:
    """Return the track that each sight continues. A long one is preferred to one that a stray sight has begun."""
    strange = np.array([[track.identity.strangeness(sight, t_s) for track in tracks] for sight in sights])
    strange = strange.reshape(len(sights), len(tracks))
    youth = [1.0 - min(len(track.rows) / _ESTABLISHED, 1.0) for track in tracks]
    owners: list[Track | None] = [None] * len(sights)
    for sight, track in zip(*linear_sum_assignment(np.where(strange > 1.0, 100.0, strange + youth)), strict=True):
        if strange[sight, track] <= 1.0:
            owners[sight] = tracks[track]
    return owners
