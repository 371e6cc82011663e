"""C3D: labelled markers on the skin, or points that are named as joints."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.capture import Capture, Reading, distinct
from kinecho.human.body.joint_names import NEEDED, find_points
from kinecho.human.body.markers import LABELS, NEEDED_MARKERS, find_markers, joint_centres
from kinecho.human.body.point_gaps import even_points
from kinecho.human.body.point_naming import capture_positions
from kinecho.human.body.positions import capture_of
from kinecho.human.formats.native.running import arrays_from
from kinecho.human.formats.times import checked_frame_s
from kinecho.spatial.vectors import norm

_USUAL_WAIST_M = 0.25


def read_c3d(path: Path, reading: Reading) -> Capture:
    """Read one person's points. Forces and other analog channels are passed over."""
    file = arrays_from("c3d_points.py", "ezc3d", "c3d", path)
    labels = distinct(file["labels"].tolist())
    positions = file["positions"]
    t = np.arange(len(positions), dtype=np.float64) * checked_frame_s(float(file["rate_hz"]), path)
    subjects: dict[str, dict[str, int]] = defaultdict(dict)
    for index, label in enumerate(labels):
        subject, _, bare = label.rpartition(":")
        if np.isfinite(positions[:, index]).any():
            subjects[subject].setdefault(re.sub(r"[\s_.]", "", bare).upper(), index)
    people = [name for name, own in subjects.items() if find_markers(own).keys() >= set(NEEDED_MARKERS)]
    if not people:
        if reading.known.joints or find_points(labels).keys() >= set(NEEDED):
            return capture_positions(path, t, positions, labels, reading)
        found = max(map(find_markers, subjects.values()), key=len, default={})
        missing = ", ".join(LABELS[name][0] for name in NEEDED_MARKERS if name not in found)
        cure = "Label a whole body's markers as Plug-in Gait does, or name its joints' points in a file for --map."
        raise InputError(path, f"it lacks the markers {missing}", cure)
    if len(people) > 1:
        reading.notes.append(f"Of {len(people)} people, the first was read: {people[0]!r:.40}.")
    own = subjects[people[0]]
    found = find_markers(own)
    tracks = {label: positions[:, own[label]] for label in found.values()}
    even = even_points(path, t, tracks, [found[name] for name in NEEDED_MARKERS], reading.notes)
    markers = {name: even.points[label] for name, label in found.items() if label in even.points}
    unit_m = reading.known.unit_m or _unit_m(path, markers)
    centres = joint_centres({name: unit_m * p for name, p in markers.items()})
    reading.notes.append("The joints' centres are estimated from markers on the skin, for an adult's build.")
    in_own_unit = even._replace(points={name: p / unit_m for name, p in centres.items()})
    skeleton, known = capture_of(path, in_own_unit, {}, reading)
    return Capture(skeleton, known.model_copy(update={"unit_m": unit_m}))


def _unit_m(path: Path, markers: dict[str, Array]) -> float:
    """Go by the waist's width, since many writers leave the stated unit at its default."""
    width = float(np.median(norm(markers["left_front_waist"] - markers["right_front_waist"])))
    for unit_m in (0.001, 0.01, 1.0):
        if 0.5 < width * unit_m / _USUAL_WAIST_M < 2.0:
            return unit_m
    raise InputError(path, f"the waist is {width:.3g} units wide", "Check the labels, or set `unit_m` in a map.")
