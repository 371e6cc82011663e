"""From what was seen in videos to a `BodyClip`, with all that was guessed, bridged or left out on the way."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import Document
from kinecho.human.body.capture import Reading
from kinecho.human.body.clip import BodyClip, Finding
from kinecho.human.body.point_naming import capture_positions
from kinecho.human.body.skeleton_map import BodyMap
from kinecho.human.formats.body_clips import clip_of
from kinecho.human.video import doubts
from kinecho.human.video.camera import FOV_DEG, Camera
from kinecho.human.video.camera_motion import turned_deg
from kinecho.human.video.choosing import Choice, choose
from kinecho.human.video.fit import Fit, fit_body
from kinecho.human.video.footage import Footage
from kinecho.human.video.landmarks import HIPS, NAMES, size_of
from kinecho.human.video.pairing import likelier_cameras
from kinecho.human.video.synchronising import find_offsets_s
from kinecho.human.video.triangulation import triangulate
from kinecho.human.video.view import View
from kinecho.spatial.axes import AXES, axis_vector

_ROUNDED_S = 0.5
"""A file may state its length this roughly."""
_UNITS_M = (1.0, 0.01, 0.001)
_SMALLEST_LEG = 0.55
_LARGEST_LEG = 1.45
"""Of the usual length. Beyond these, the calibration is in no usual unit."""


class VideoSettings(Document):
    """What a user may say about a video."""

    start_s: float = Field(default=0.0, ge=0)
    end_s: float = Field(default=1e9, gt=0)
    person: int | None = Field(default=None, ge=1)
    """Their rank, from the most prominent."""
    fov_deg: float | None = Field(default=None, ge=1, le=150)
    """Along the picture's longer side."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.end_s <= self.start_s:
            raise ValueError("end_s must be after start_s")
        return self


def reconstruct(
    footages: Sequence[Footage],
    calibrated: Sequence[Camera] | None = None,
    settings: VideoSettings | None = None,
    known: BodyMap | None = None,
    *,
    calibration: Sequence[Camera] = (),
) -> BodyClip:
    """Return one person's motion, from one video, or from several with a `calibrated` camera for each.

    `calibration` has all the cameras that those were picked from, so that a wrong pick is noticed.
    """
    settings = settings or VideoSettings()
    path = footages[0].path
    cameras = calibrated or [Camera.plain(footages[0].size, settings.fov_deg or FOV_DEG)]
    known = known or BodyMap()
    if known.mirrored or known.skip_frames or known.skip_last_frames:
        cure = "Leave those keys out. --set start_s and end_s trim it."
        raise InputError(path, "a map cannot mirror or trim a video", cure)
    if len(cameras) == 1:  # Its place is in an unknown unit, and says nothing of the person's.
        cameras = [replace(cameras[0], p_camera_world=np.zeros(3))]
    notes = [
        f"{footage.path.name} should last {footage.length_s:.1f} s, but has no pictures after {footage.t[-1]:.2f} s."
        for footage in footages
        if min(footage.length_s or 0.0, settings.end_s) > footage.t[-1] + _ROUNDED_S
    ]
    footages = _in_step(footages, cameras, notes)
    choice = choose(footages, cameras, settings.person)
    t = choice.person.usability.t[choice.rows]
    seen = choice.person.views
    views = {video: view.during(choice.rows) for video, view in seen.items() if view.present[choice.rows].any()}
    guesses = _pairing_guesses(footages, views, calibration or cameras)
    if choice.person.is_upstaged and settings.person is None:
        guesses.append("the views do not agree on their most prominent people, so a bystander may have been followed")
    if len(views) > 1:
        views = _in_metres(views, notes)
    # Anipose and FreeMoCap put the world at their first camera, which need not be level.
    has_level_world = not any(np.allclose(camera.R_camera_world, np.eye(3), atol=0.02) for camera in cameras)
    knows_lens = bool(calibrated or settings.fov_deg)
    fit = fit_body(list(views.values()), float(t[1] - t[0]), knows_lens=knows_lens, has_level_world=has_level_world)

    findings = {
        "left_out_pct": _left_out(choice, notes),
        "bridged_pct": doubts.share_of(t, ~choice.person.usability.usable[choice.rows]),
        "hidden_pct": doubts.hidden_limbs(t, list(views.values())),
    }
    if len(views) == 1:
        findings |= doubts.one_view_doubts(t, views[path], fit) | {"camera_deg": _camera_turn(footages[0], t, notes)}
    else:
        findings["views_apart_cm"] = doubts.views_apart(t, views, fit)
        findings["unlike_views_deg"] = doubts.unlike_views(t, views, fit)
    if not (fit.up_is_given or fit.standing.any()):
        guesses.append("the person never stands, so which way is up is a guess")
    notes += _notes(choice, list(views.values()), fit, findings, knows_lens=knows_lens)
    clip = _clip(path, t, fit, Reading(known, notes=notes), keeps_world=fit.up_is_given and len(views) > 1)
    return replace(clip, t=clip.t + t[0], findings=findings, guesses=guesses + clip.guesses)


def _in_step(footages: Sequence[Footage], cameras: Sequence[Camera], notes: list[str]) -> list[Footage]:
    """Return the footages on one clock."""
    shifted = []
    for footage, offset_s in zip(footages, find_offsets_s(footages, cameras), strict=True):
        shifted.append(replace(footage, t=footage.t + offset_s))
        if offset_s:
            when = f"{abs(offset_s):.2f} s {'late' if offset_s > 0.0 else 'early'}"
            notes.append(f"By the motion in it, {footage.path.name} starts {when}. It is put in step.")
    return shifted


def _pairing_guesses(footages: Sequence[Footage], views: dict[Path, View], cameras: Sequence[Camera]) -> list[str]:
    """Return the signs that a video was given the wrong camera."""
    unused = [footage.path.name for footage in footages if footage.path not in views]
    if unused:
        return [f"under this calibration, the person is not in {' or '.join(unused)}"]
    likelier = likelier_cameras(footages, list(views.values()), cameras) if len(views) == 2 else []
    if likelier:
        videos = " and ".join(path.name for path in views)
        return [f"{videos} seem to be from other cameras than their names say: {' and '.join(likelier)}"]
    return []


def _clip(path: Path, t: Array, fit: Fit, reading: Reading, *, keeps_world: bool) -> BodyClip:
    """With `keeps_world`, the axes and the origin stay the calibration's, in which a terrain or an object is given."""
    up = next(axis for axis in AXES if axis_vector(axis) @ fit.body.up > 0.5) if keeps_world else "z"
    points = fit.body.points if keeps_world else fit.upright()
    if not keeps_world:
        points = points - points[0, HIPS].mean(axis=0) * (1.0, 1.0, 0.0)
    level_floor = bool(reading.known.level_floor)
    known = BodyMap(unit_m=1.0, up=up, mirrored=False, skip_frames=0, skip_last_frames=0, level_floor=level_floor)
    capture = capture_positions(path, t, points, NAMES, replace(reading, known=known))
    return clip_of(capture, reading.notes)


def _in_metres(views: dict[Path, View], notes: list[str]) -> dict[Path, View]:
    """A TOML file does not state its unit, so the person's legs tell it."""
    legs = size_of(triangulate(list(views.values())))
    if not legs > 1e-9:
        raise InputError(next(iter(views)), "its cameras are all in one place", "Give a calibration with their poses.")
    unit_m = next((unit for unit in _UNITS_M if _SMALLEST_LEG < unit * legs < _LARGEST_LEG), 1.0 / legs)
    if unit_m != 1.0:
        notes.append(f"By the person's legs, one of the calibration's units is {unit_m:.4g} m.")
    return {
        video: replace(view, camera=replace(view.camera, p_camera_world=unit_m * view.camera.p_camera_world))
        for video, view in views.items()
    }


def _left_out(choice: Choice, notes: list[str]) -> Finding:
    """Note why the stretch begins and ends where it does. Times with nobody in view do not count as left out."""
    usability = choice.person.usability
    rows = choice.rows
    before, after = usability.beside(rows)
    if before:
        notes.append(f"The video before {before.at_s:.2f} s is left out, since {before.text}.")
    if after:
        notes.append(f"The video from {after.at_s:.2f} s on is left out, since {after.text}.")
    if choice.other_stretches:
        spans = ", ".join(_span(usability.t[stretch]) for stretch in choice.other_stretches)
        notes.append(f"--set start_s and end_s give its other stretches: {spans} s.")
    count = int(choice.left_out.sum())
    worse = before if 2 * choice.left_out[: rows.start].sum() > count else after
    if worse is None or not count:
        return Finding(0.0, math.nan)
    return Finding(100.0 * count / (count + rows.stop - rows.start), worse.at_s, worse.text)


def _span(t: Array) -> str:
    """Rounded outward, so that the first and the last picture are inside."""
    first_ms, last_ms = (1e3 * t[[0, -1]]).round(3).clip(0.0)
    return f"{math.floor(first_ms) / 1e3:g} to {math.ceil(last_ms) / 1e3:g}"


def _camera_turn(footage: Footage, t: Array, notes: list[str]) -> Finding:
    rows = footage.rows_at(t)
    known = rows[np.isfinite(footage.to_first[rows, 0, 0])]
    if 2 * len(known) < len(rows):
        notes.append("The background is too blank to show whether the camera moves. It is taken to stand still.")
        return Finding(math.nan, math.nan)
    degrees = turned_deg(footage, known, known[:1])
    return Finding(float(degrees.max()), float(footage.t[known[degrees.argmax()]]))


def _notes(choice: Choice, views: list[View], fit: Fit, findings: dict[str, Finding], *, knows_lens: bool) -> list[str]:
    if len(views) > 1:
        notes = [f"{len(views)} views are triangulated, and agree within {findings['views_apart_cm'].value:.1f} cm."]
    else:
        unsure_deg = findings["unsure_deg"].value
        notes = [
            f"From one view, depths are guessed: the limbs are unsure by about {unsure_deg:.0f} degrees.",
            "The person is taken to be of the usual size, on a flat floor.",
        ]
    if not fit.up_is_given:
        notes.append("Gravity is found from where the feet stand, and from the body's balance over them.")
    if not knows_lens:
        fov_deg = 2.0 * math.degrees(math.atan(fit.body.zoom[0] * math.tan(math.radians(FOV_DEG / 2.0))))
        notes.append(f"The field of view is guessed as {fov_deg:.0f} degrees. --set fov_deg gives it.")
    if choice.bystanders:
        notes.append(f"Others in view, who are not followed: {choice.bystanders}. --set person=2 takes the next.")
    reversed_pct = 100.0 * max(float(view.reversed[view.present].mean()) for view in views)
    if reversed_pct >= 0.5:
        notes.append(f"Left and right were swapped in up to {reversed_pct:.0f}% of a video, and are put back.")
    for name, what in (("bridged_pct", "of the frames are bridged"), ("hidden_pct", "of the limbs' joints are hidden")):
        if findings[name].value > 0.0:
            notes.append(f"{findings[name].value:.2g}% {what}, most at {findings[name].at_s:.2f} s.")
    return [*notes, "Hands are not tracked, so the wrists stay straight."]
