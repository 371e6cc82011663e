"""Whom to follow, and for how long: in one video, or in several that were calibrated together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.base.errors import InputError
from kinecho.human.video.camera import Camera
from kinecho.human.video.camera_motion import has_moved, is_moving
from kinecho.human.video.footage import Footage, Track
from kinecho.human.video.stretches import SHORTEST_S, Trouble, Usability
from kinecho.human.video.triangulation import rays_apart, sampled_together
from kinecho.human.video.view import View

_MOST_TRACKS = 24
"""Of one video, only so many of the most prominent are considered."""
_BYSTANDER = 0.6
"""Someone who looks smaller than this share of the person is of no account."""
SAME_PERSON = 0.025
"""The most by which two views' rays miss their common points, as a share of the person's distance."""
_CURE = "Film one whole person for half a second or more, from a camera that stands still."


@dataclass(frozen=True, slots=True)
class Candidate:
    """Someone who could be followed."""

    views: dict[Path, View]
    usability: Usability
    prominence: float
    is_upstaged: bool = False
    """Whether two or more videos each show someone more prominent, who matches nobody in the others."""

    @property
    def present(self) -> Flags:
        """When any camera sees them."""
        return np.asarray(np.any([view.present for view in self.views.values()], axis=0))

    @property
    def distance_m(self) -> float:
        """From the nearest camera."""
        return min(float(np.median(view.distances_m[view.present])) for view in self.views.values())


@dataclass(frozen=True, slots=True)
class Choice:
    """One person over one stretch."""

    person: Candidate
    rows: slice
    bystanders: int
    """The most who are in view at once."""
    left_out: Flags
    """When they, or someone who may be they, are seen outside the stretch."""
    other_stretches: list[slice]
    """In which that is so, and which could be used by themselves."""


def even_times(footages: Sequence[Footage]) -> Array:
    """Return times at the slowest video's rate, over all that any video shows."""
    frame_s = max(footage.frame_s for footage in footages)
    first_s = min(footage.t[0] for footage in footages)
    last_s = max(footage.t[-1] for footage in footages)
    return np.linspace(first_s, last_s, round((last_s - first_s) / frame_s) + 1)


def choose(footages: Sequence[Footage], cameras: Sequence[Camera], person: int | None) -> Choice:
    """Return the most prominent person, or the one of that rank, from 1. Raise if they are never seen well."""
    t = even_times(footages)
    place = footages[0].path
    if not any(footage.tracks for footage in footages):
        raise InputError(place, f"nobody is seen in it, from {t[0]:.2f} to {t[-1]:.2f} s", _CURE)
    found = _alone(footages[0], cameras[0], t) if len(footages) == 1 else _together(footages, cameras, t)
    ranked = sorted(found, key=lambda each: -each.prominence)
    lasting = [each for each in ranked if np.ptp(t[each.present]) >= SHORTEST_S]
    if not ranked:
        cure = "Check that the videos start together, and are named after their cameras, or in their order."
        raise InputError(place, "under this calibration, no two videos show the same person", cure)
    if person is not None and person > len(lasting):
        raise InputError(place, f"there is no person {person}, among {len(lasting)}", "Give a lower number.")
    tried = lasting if person is None else [lasting[person - 1]]
    for rank, candidate in enumerate(tried):
        # A bystander never stands in for someone in front of them who cannot be followed.
        is_behind = any(np.mean(other.present[candidate.present]) > 0.5 for other in tried[:rank])
        rows = candidate.usability.longest()
        if rows is not None and not is_behind:
            return _choice(candidate, rows, lasting)
    first = (tried or ranked)[0]
    seen = np.flatnonzero(first.present)
    brief = Trouble(f"nobody is seen for {SHORTEST_S:g} s on end", float(t[seen[0]]))
    trouble = first.usability.trouble(slice(seen[0], seen[-1] + 1)) or brief
    raise InputError(f"{place}, at {trouble.at_s:.2f} s", trouble.text, _CURE)


def _choice(person: Candidate, rows: slice, everyone: list[Candidate]) -> Choice:
    others = [other for other in everyone if other is not person]
    bystanders = np.sum([other.present[rows] for other in others], axis=0).max()
    left_out = person.present
    stretches = [stretch for stretch in person.usability.stretches() if stretch != rows]
    for other in others:
        if not other.present[rows].any() and _BYSTANDER * other.distance_m < person.distance_m:
            stretches += [each for each in other.usability.stretches() if not left_out[each].any()]
            left_out |= other.present
    left_out[rows] = False
    return Choice(person, rows, int(bystanders), left_out, sorted(stretches, key=lambda stretch: stretch.start))


def _alone(footage: Footage, camera: Camera, t: Array) -> Iterator[Candidate]:
    rows = footage.rows_at(t)
    moving = is_moving(footage)[rows]
    shots = np.cumsum(footage.cuts)
    for track in footage.tracks[:_MOST_TRACKS]:
        view = View.of(footage, [track], camera, t, steadied=True)
        in_shot = shots[rows] == shots[track.rows[0]]
        faults = {
            "there is a cut": ~in_shot,
            "the camera moves": moving,
            "the legs are hidden": view.present & ~view.shows_legs,
            "the shoulders are hidden": view.present & ~view.shows_shoulders,
            "the person is out of sight": ~view.present,
        }
        yield Candidate({footage.path: view}, Usability(t, faults), track.prominence)


@dataclass(frozen=True, eq=False, slots=True)
class _Piece:
    """One track of one of several videos."""

    video: int
    track: Track
    view: View


def _together(footages: Sequence[Footage], cameras: Sequence[Camera], t: Array) -> Iterator[Candidate]:
    """Yield each person whom two or more cameras agree on."""
    moved = [has_moved(footage)[footage.rows_at(t)] for footage in footages]

    def view_of(video: int, tracks: list[Track]) -> View:
        return View.of(footages[video], tracks, cameras[video], t, steadied=False).without(moved[video])

    tracks = [(video, track) for video, each in enumerate(footages) for track in each.tracks[:_MOST_TRACKS]]
    pieces = [_Piece(video, track, view_of(video, [track])) for video, track in tracks]
    pieces.sort(key=lambda piece: -piece.track.prominence)
    groups = []
    while pieces:
        groups.append(_group(pieces))
        pieces = [piece for piece in pieces if piece not in groups[-1]]
    unmatched = [piece for group in groups if len(group) == 1 for piece in group]
    for group in groups:
        videos = sorted({piece.video for piece in group})
        if len(videos) < 2:
            continue
        views = [view_of(video, [piece.track for piece in group if piece.video == video]) for video in videos]
        lost = np.sum([view.present for view in views], axis=0) < 2
        faults = {
            "a camera has moved": lost & np.any(moved, axis=0),
            "fewer than two cameras see the legs": ~lost & (np.sum([view.shows_legs for view in views], axis=0) < 2),
            "fewer than two cameras see the person": lost,
        }
        by_path = {footages[video].path: view for video, view in zip(videos, views, strict=True)}
        prominences = np.zeros(len(footages))
        for piece in group:
            prominences[piece.video] += piece.track.prominence
        upstaged_in = {piece.video for piece in unmatched if piece.track.prominence > prominences[piece.video]}
        yield Candidate(by_path, Usability(t, faults), float(prominences.sum()), is_upstaged=len(upstaged_in) > 1)


def _group(pieces: list[_Piece]) -> list[_Piece]:
    """Return the first piece, and those that show the same person. The one that agrees best joins first."""
    group = pieces[:1]
    apart: dict[_Piece, list[float]] = {piece: [] for piece in pieces[1:]}
    while True:
        newest = group[-1]
        for piece in list(apart):
            both = piece.view.present & newest.view.present
            if piece.video == newest.video and both.any():
                del apart[piece]
            elif both.any():
                apart[piece].append(rays_apart(*sampled_together(piece.view, newest.view)))
        scores = {piece: float(np.median(each)) for piece, each in apart.items() if each}
        best = min(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] > SAME_PERSON:
            return group
        group.append(best)
        del apart[best]
