"""Recorded whole-body motion, from any format, as a `BodyClip`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError
from kinecho.human.body import floor
from kinecho.human.body.anatomy import find_parts, leg_length
from kinecho.human.body.capture import Capture, Reading
from kinecho.human.body.clip import BodyClip, frame_times
from kinecho.human.body.conventions import Up, find_unit, find_up, inserted_frames, world_from_file
from kinecho.human.body.figure import Figure
from kinecho.human.body.fingers import find_palm
from kinecho.human.body.posture import find_mounts
from kinecho.human.body.skeleton import Glimpse, Skeleton
from kinecho.human.body.skeleton_map import BodyMap
from kinecho.human.body.stances import LEAST_STEP
from kinecho.human.formats.body_formats import format_of
from kinecho.human.samples import SIDES
from kinecho.spatial.axes import Axis

_FRAMES_FOR_PARTS = 48
_FRAMES_FOR_MOUNTS = 128
_FEWEST_JOINTS = 12


def read_body_clip(
    path: Path,
    known: BodyMap | None = None,
    body_model: Path | None = None,
    fps: float | None = None,
    input_fps: float | None = None,
) -> BodyClip:
    """Read a file in any of `BODY_FORMATS`, and recognise the person in it.

    `known` corrects what is found, and `body_model` gives SMPL parameters their true bone lengths. `input_fps` is the
    rate of a file that states none.
    """
    reading = Reading(known or BodyMap(), body_model, input_fps)
    clip = clip_of(format_of(path, reading).read(path, reading), reading.notes, fps)
    return replace(clip, guesses=reading.guesses + clip.guesses)


def clip_of(capture: Capture, notes: list[str], fps: float | None = None) -> BodyClip:
    """Recognise the person in what a reader returned.

    With `fps`, the result is that of `resampled(fps)`, but only the frames that it needs are computed.
    """
    skeleton, known = capture
    figure, layout, up = _recognise(skeleton.mirrored() if known.mirrored else skeleton, known, notes)

    first = layout.skip_frames or 0
    last = len(figure.skeleton.table) - 1
    frame_s = skeleton.frame_s
    frames: Indices = np.arange(first, last + 1)
    t = None if fps is None else frame_times(first * frame_s, last * frame_s, fps)
    if t is not None:
        before = (t / frame_s).astype(np.intp)
        frames = np.unique(np.concatenate([before, before + 1]).clip(first, last))
    level_m, heights = _floor(figure, first, frames, known.level_floor, notes)
    points, turns, hands = figure.pose(frames, level_m)
    clip = BodyClip(
        t=frames.astype(float) * frame_s,
        points=points,
        turns=turns,
        hands=hands,
        floor=heights,
        leg_m=figure.leg_m,
        layout=layout,
        notes=notes,
        up_is_unsure=up.is_unsure,
        guesses=[f"that {up.axis} is up is a guess until `up` in a map confirms it"] if up.is_guess else [],
        level_m=level_m,
    )
    return clip if t is None else clip.at(t)


def read_body_to_follow(path: Path, up: Axis | None, setting: str) -> BodyClip:
    """Read a clip that a robot will follow on a flat floor, so that any height which the person climbs is taken out.

    If its motion does not show which way is up, the user's `up` must.
    """
    clip = read_body_clip(path)
    if clip.up_is_unsure:
        if up is None:
            cure = f"Name that axis, as in {setting}=y or {setting}=z."
            raise InputError(path, "the person's posture does not show which way is up", cure)
        clip = read_body_clip(path, BodyMap(up=up))
    step_m = LEAST_STEP * clip.leg_m
    if np.ptp(np.minimum(*(clip.points[f"{side}_toe"][:, 2] for side in SIDES))) < step_m:
        return clip
    levelled = read_body_clip(path, BodyMap(up=clip.layout.up, level_floor=True))
    return levelled if np.ptp(np.percentile(levelled.floor, [3, 97])) > step_m else clip


def _spread(first: int, last: int, most: int) -> Indices:
    """Return frames from all over a range, unevenly, so that they cannot fall in step with a gait."""
    if last - first < most:
        return np.arange(first, last + 1)
    shares = (np.arange(most) + (np.arange(most) * 0.618034) % 1.0) / most
    return first + (shares * (last - first + 1)).astype(np.intp)


def _recognise(skeleton: Skeleton, known: BodyMap, notes: list[str]) -> tuple[Figure, BodyMap, Up]:
    """Return the figure, all that was found, and how sure its up axis is."""
    everything = range(len(skeleton.names))
    last = len(skeleton.table) - 1
    skip = known.skip_frames
    tail = known.skip_last_frames
    skipped = (skip or 0) + (tail or 0)
    if skipped > last:
        cure = "Lower `skip_frames` or `skip_last_frames`."
        raise InputError(skeleton.path, f"the map skips {skipped} frames, of {last + 1}", cure)
    last -= tail or 0
    p, _ = skeleton.poses(_spread(min(2, last) if skip is None else skip, last, _FRAMES_FOR_PARTS), everything, [])
    parts = find_parts(skeleton, p, known.joints, notes)
    leg = leg_length(p, parts)
    rest = skeleton.rest()
    if skip is None:
        skip = inserted_frames(skeleton, np.arange(last + 1), parts, leg)
    if tail is None:
        tail = inserted_frames(skeleton, np.arange(last, skip - 1, -1), parts, leg)
        last -= tail
    for end, count, told in (("first", skip, known.skip_frames), ("last", tail, known.skip_last_frames)):
        if count and told is None:
            which = f"The {end} frame is" if count == 1 else f"The {end} {count} frames are"
            notes.append(f"{which} an inserted pose, not motion, and so left out.")
    skeleton = replace(skeleton, table=skeleton.table[: last + 1])
    own_root = skeleton.lineage(parts["pelvis"])[-1]
    for root, parent in enumerate(skeleton.parents):
        if parent < 0 and root != own_root and len(skeleton.below(root)) >= _FEWEST_JOINTS:
            notes.append(f"{skeleton.names[root]!r} may be another person, and is left out. A map can choose.")
    unit_m = known.unit_m or find_unit(leg, notes)
    up = Up(known.up) if known.up else find_up(p, rest, parts, leg, notes)
    R_world_file = world_from_file(up.axis)

    later = min(max(round(0.03 / skeleton.frame_s), 1), last - skip)
    frames = _spread(skip, last - later, _FRAMES_FOR_MOUNTS)
    p, R = skeleton.poses(frames, everything, everything)
    p_later, _ = skeleton.poses(frames + later, everything, [])
    seen = Glimpse(p, R, p_later, later_s=max(later, 1) * skeleton.frame_s, rest=rest, up=R_world_file[2], leg=leg)
    palms = {s: find_palm(skeleton, p, R, parts[f"{s}_elbow"], parts[f"{s}_wrist"], leg) for s in SIDES}
    mounts = find_mounts(skeleton, parts, palms, seen, notes)
    names = {part: skeleton.names[joint] for part, joint in parts.items()}
    found = {"unit_m": unit_m, "up": up.axis, "skip_frames": skip, "skip_last_frames": tail, "joints": names}
    layout = known.model_copy(update=found)
    return Figure(skeleton, parts, mounts, palms, R_world_file, unit_m, leg * unit_m), layout, up


def _floor(figure: Figure, first: int, frames: Indices, follow: bool | None, notes: list[str]) -> tuple[float, Array]:
    """Return the floor's usual height in the file, and how far above that it is in `frames`."""
    frame_s = figure.skeleton.frame_s
    stride = max(round(1.0 / floor.RATE_HZ / frame_s), 1)
    grid = np.arange(first, len(figure.skeleton.table), stride)
    found = floor.find_floor(*figure.undersides(grid), stride * frame_s, figure.leg_m)
    if found.drifts and follow is False:
        return float(found.heights.min()), np.zeros(len(frames))
    if not (found.drifts or follow):
        return found.level, np.zeros(len(frames))
    note = f"The floor's height wanders by {100.0 * np.ptp(found.heights):.0f} cm, which is taken out."
    notes.append(note if follow else f"{note} If the person really climbs, set `level_floor = false` in the map.")
    return found.level, np.interp(frames, grid, found.heights - found.level)
