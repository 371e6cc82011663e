"""Opening what `--input` names: a device, or a recording."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.control.tick import ON_TARGET_M, ON_TARGET_RAD
from kinecho.devices.playback.source import PlaybackSource
from kinecho.devices.rokoko.driver import Address
from kinecho.human.clips import SUFFIXES, TABLE_SUFFIXES, read_hand_clip
from kinecho.human.tracks import WristTrack, is_wrist_track, read_wrist_track
from kinecho.rig.config import Axis, WristConfig
from kinecho.rig.rig import Rig
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat

_FORWARD: dict[Axis, Axis] = {"z": "x", "-z": "x", "y": "-z", "-y": "z", "x": "z", "-x": "z"}
"""What goes with each up axis by custom: robotics, aviation, graphics and cameras."""
_STARTS, _REHEARSED_S = 12, 60.0


@dataclass(frozen=True, slots=True)
class Playback:
    source: PlaybackSource
    world_from_tracker_wxyz: Quat
    start: Array
    """The joints from which the simulation starts."""
    clear_scene: bool
    """A track in the arm's own frame knows nothing of the table."""
    notes: list[str]


def device_address(text: str) -> Address | None:
    """Return the device that `text` names, or None if it names a file."""
    scheme, separator, _ = text.partition("://")
    if scheme.lower() == "rokoko":
        return Address.parse(text)
    if separator:
        raise InputError(text, f"there is no device called {scheme!r}", "Use rokoko://HOST, or a recorded file.")
    return None


def open_recording(path: Path, rig: Rig) -> Playback:
    settings, lead_in_s = rig.config.input, rig.config.safety.blend_s + 0.2
    if path.suffix.lower() not in SUFFIXES:
        cure = "Give a hand clip, a wrist track (.csv) or a device, such as rokoko://127.0.0.1."
        raise InputError(path, "this is no kind of input that kinecho reads", cure)
    if path.suffix.lower() not in TABLE_SUFFIXES or not is_wrist_track(path):
        clip = read_hand_clip(path, settings.fps, settings.side)
        notes = [] if clip.wrist_moves else ["The clip's wrist is fixed at the origin, so it drives the fingers only."]
        source = PlaybackSource(clip, clip.side, lead_in_s, path)
        return Playback(source, _clip_axes(rig), rig.home, False, [*clip.notes, *notes])

    track, arms = (
        read_wrist_track(path),
        {side: drives.wrist for side, drives in rig.config.sides.items() if drives.wrist},
    )
    side = settings.side or ("left" if list(arms) == ["left"] else "right")
    if side not in arms:
        raise InputError(rig.place, f"it has no {side} wrist for the track to drive", f"Add a [{side}.wrist] table.")
    wrist, start = arms[side], rig.home.copy()
    start[rig.assembly.spans[wrist.robot]], reached = _best_start(rig, wrist, track)
    notes = [f"The track drives {wrist.robot}/{wrist.tip} in that arm's base frame, in an empty scene."]
    if not reached:
        notes.append("Its first pose is out of reach, so the arm follows relative to the nearest one.")
    axes = rig.assembly.parts[wrist.robot].T_mount_base.wxyz
    return Playback(PlaybackSource(track, side, lead_in_s, path), axes, start, True, notes)


def _clip_axes(rig: Rig) -> Quat:
    names = rig.config.input.up, rig.config.input.forward or _FORWARD[rig.config.input.up]
    if names[0][-1] == names[1][-1]:
        raise InputError(f"{rig.place}, at input.forward", "it is along the up axis", "Name one of the other two.")
    up, forward = (np.eye(3)["xyz".index(name[-1])] * (-1.0 if name[0] == "-" else 1.0) for name in names)
    return rot.from_matrix(np.array([forward, np.cross(up, forward), up]))


def _best_start(rig: Rig, wrist: WristConfig, track: WristTrack) -> tuple[Array, bool]:
    """Put the arm on the track's first pose. Of the postures that reach it, take the one that then follows best."""
    tracked = np.flatnonzero(np.isfinite(track.poses[:, 0]))
    ticks = np.arange(track.t[tracked[0]], min(track.t[-1], track.t[tracked[0]] + _REHEARSED_S) + 1e-9, rig.period_s)
    rows = tracked[np.searchsorted(track.t[tracked], ticks + 1e-9, "right") - 1]
    poses, solver = [Pose.from_flat(row) for row in track.poses[rows].tolist()], rig.arm_solver(wrist)

    def rehearse(q: Array) -> tuple[float, int]:
        solver.reset(q)
        errors = []
        for pose in poses:
            solver.solve(pose)
            errors.append(solver.errors)
        misses = (np.array(errors) / (ON_TARGET_M, ON_TARGET_RAD)).max(axis=1)
        return max(float(misses[0]), 0.1), int((misses > 1.0).sum())

    (first_miss, _), best = min(((rehearse(q), q) for q in solver.search(poses[0], _STARTS)), key=lambda pair: pair[0])
    return best, first_miss <= 1.0
