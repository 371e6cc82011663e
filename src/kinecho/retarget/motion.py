"""Robot motion, and its `.npz` file."""

import json
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.base.errors import InputError
from kinecho.base.files import array_names, read_arrays, write_bytes
from kinecho.base.schema import check_version
from kinecho.human.body.clip import POINTS
from kinecho.human.formats.times import MAX_RATE_HZ
from kinecho.kinematics.description import Description
from kinecho.retarget.commands import Commands
from kinecho.retarget.objects import MovingObject
from kinecho.retarget.terrain import Terrain
from kinecho.spatial.resample import resample, resample_turns
from kinecho.spatial.splines import poses_at

VERSION = 1
_LAYOUT = "A motion holds `t` (T,), `joint_names` (n,) and `q` (T, n)."
_TEXTS = (
    *("method", "tip", "side", "hand_map", "humanoid_map", "tracked", "review", "placement"),
    *("robot_xml", "robot_attached", "robot_folder"),
)
_PERSON = ("keypoints", "body_points")
_WRITTEN = ("version", "t", "joint_names", "q", "robot_xml")
"""The keys of every motion that a command writes."""


@dataclass(frozen=True, slots=True)
class Motion:
    """A robot's joint angles over time, with whatever else the method that made them knows."""

    t: Array
    joint_names: list[str]
    q: Array
    """(T, joints)."""
    root_pos: Array | None = None
    """(T, 3), for a robot whose base moves."""
    root_wxyz: Array | None = None
    missing_frames: int = 0
    """Input frames that held no hand or had no solution, and were held or bridged."""
    keypoints: Array | None = None
    """The person's, so that the two can be viewed together."""
    texts: dict[str, str] = field(default_factory=dict)
    """The method, the person's side, the robot, and the review."""
    targets: Array | None = None
    """An arm's: xyz and wxyz for its tip. NaN where there was none."""
    reconfiguring: Flags | None = None
    """Where an arm has left its target to change its posture."""
    delay_s: float = 0.0
    """How much later than the source's the motion is."""
    ball_names: list[str] = field(default_factory=list)
    ball_wxyz: Array | None = None
    """(T, balls, 4)."""
    body_points: Array | None = None
    """(T, POINTS, 3): the person at their own size, over the same floor."""
    source_t: Array | None = None
    """(T,) the time in the source that each row shows, for a motion that was slowed."""
    terrain: Terrain | None = None
    """What a humanoid bears on besides the floor, in the world of `root_pos`."""
    contact_names: list[str] = field(default_factory=list)
    contacts: Flags | None = None
    """(T, contact_names): whether each part of the person bears on the floor or the terrain."""
    object: MovingObject | None = None
    """What a humanoid handles, in the world of `root_pos` and at the times `t`."""
    commands: Commands | None = None
    """What makes a simulated humanoid do this motion, if it was refined."""

    def resampled(self, fps: float) -> "Motion":
        """Return the motion at an even rate, over the same span of time."""
        if not 0.0 < fps <= MAX_RATE_HZ:
            raise InputError("fps", f"it is {fps}", f"Pass the frames a second, up to {MAX_RATE_HZ:.0f}.")
        at = self.t[0] + np.arange(int((self.t[-1] - self.t[0]) * fps + 1e-6) + 1) / fps
        rows: dict[str, Any] = {}
        for name in ("q", "root_pos", "root_wxyz", "ball_wxyz", "source_t", *_PERSON):
            values = getattr(self, name)
            if values is not None:
                interpolate = resample_turns if name.endswith("wxyz") else resample
                rows[name] = interpolate(self.t, values, at)
        if self.targets is not None:
            rows["targets"] = poses_at(self.t, self.targets, at)
        if self.reconfiguring is not None:
            rows["reconfiguring"] = np.interp(at, self.t, self.reconfiguring) > 0.0
        if self.contacts is not None:
            rows["contacts"] = resample(self.t, self.contacts.astype(float), at) > 0.999
        if self.object is not None:
            rows["object"] = self.object.at(at)
        return replace(self, t=at, **rows)

    def save(self, path: str | Path) -> None:
        """Write the motion as an `.npz`."""
        arrays: dict[str, Any] = {
            "version": VERSION,
            "t": self.t,
            "joint_names": self.joint_names,
            "q": self.q,
            "root_pos": self.root_pos,
            "root_wxyz": self.root_wxyz,
            "missing_frames": self.missing_frames,
            "ball_names": self.ball_names or None,
            "ball_wxyz": self.ball_wxyz,
            **self.texts,
            "keypoints": _single_precision(self.keypoints),
            "body_points": _single_precision(self.body_points),
            "targets": self.targets,
            "reconfiguring": self.reconfiguring,
            "delay_s": self.delay_s or None,
            "source_t": self.source_t,
            "contact_names": self.contact_names or None,
            "contacts": self.contacts,
            **(self.terrain.arrays() if self.terrain else {}),
            **(self.object.arrays() if self.object else {}),
            **(self.commands.arrays() if self.commands else {}),
        }
        content = BytesIO()
        # `np.savez_compressed` would take as long as solving a humanoid's clip, to make its numbers 5% smaller.
        with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for name, value in arrays.items():
                if value is not None:
                    array = np.asanyarray(value)
                    archive.compression = ZIP_STORED if array.dtype.kind == "f" else ZIP_DEFLATED
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                        np.lib.format.write_array(file, array)
        write_bytes(Path(path), content.getvalue())

    @staticmethod
    def load(path: str | Path) -> "Motion":
        """Read and check an `.npz` that `save` wrote, or a user's own in the same layout."""
        arrays = read_arrays(Path(path), _LAYOUT)
        missing = [key for key in ("t", "joint_names", "q") if key not in arrays]
        if missing:
            raise InputError(path, f"it has no {', '.join(missing)}", _LAYOUT)
        check_version({"version": _scalar(arrays, "version", kinds="iu")}, VERSION, path)
        joint_names = [str(name) for name in arrays["joint_names"].ravel()]
        ball_names = [str(name) for name in np.ravel(arrays.get("ball_names", ()))]
        if ball_names and "ball_wxyz" not in arrays:
            raise InputError(path, "it has `ball_names` but no `ball_wxyz`", "Make it again.")
        contact_names = [str(name) for name in np.ravel(arrays.get("contact_names", ()))]
        row_shapes = {
            "t": (),
            "q": (len(joint_names),),
            "root_pos": (3,),
            "root_wxyz": (4,),
            "keypoints": (21, 3),
            "targets": (7,),
            "reconfiguring": (),
            "source_t": (),
            "ball_wxyz": (len(ball_names), 4),
            "body_points": (len(POINTS), 3),
        }
        if contact_names:  # A user's own file may have `contacts` that mean something else.
            row_shapes["contacts"] = (len(contact_names),)
        rows = {key: _checked_rows(arrays, key, shape, path) for key, shape in row_shapes.items() if key in arrays}
        return Motion(
            joint_names=joint_names,
            ball_names=ball_names,
            contact_names=contact_names,
            terrain=Terrain.from_arrays(arrays, path),
            object=MovingObject.from_arrays(arrays, rows["t"], path),
            commands=Commands.from_arrays(arrays, path),
            missing_frames=_scalar(arrays, "missing_frames", kinds="iu") or 0,
            delay_s=float(_scalar(arrays, "delay_s", kinds="f") or 0.0),
            texts={key: str(arrays[key]) for key in _TEXTS if key in arrays},
            **rows,
        )


def _single_precision(points: Array | None) -> Any:
    return None if points is None else points.astype(np.float32)


def _scalar(arrays: dict[str, Any], key: str, *, kinds: str) -> Any:
    """Return a single number whose type is among numpy's `kinds`, or None if the file has no such thing."""
    value = np.asarray(arrays.get(key))
    return value.item() if value.ndim == 0 and value.dtype.kind in kinds else None


def _checked_rows(arrays: dict[str, Any], key: str, row_shape: tuple[int, ...], path: str | Path) -> Any:
    values = arrays[key]
    frames = arrays["t"].size
    if values.shape != (frames, *row_shape) or values.dtype.kind not in "fiub" or not frames:
        raise InputError(f"{path}, at {key}", f"it is {values.dtype} of shape {values.shape}", _LAYOUT)
    may_have_gaps = key in (*_PERSON, "targets")
    if not may_have_gaps and not np.isfinite(values).all():
        raise InputError(f"{path}, at {key}", "it holds values that are not finite", "Make it again.")
    return values.astype(bool if key in ("reconfiguring", "contacts") else float)


def is_retargeted(path: Path) -> bool:
    """Return whether a file is a motion that a retargeter made. A user's own, in the same layout, names no method."""
    keys = array_names(path)
    return keys >= {*_WRITTEN, "method"} and "tracked" not in keys


def is_tracked(path: Path) -> bool:
    """Return whether a file is a motion that a robot made under physics, led by a balance controller."""
    keys = array_names(path)
    return keys >= {*_WRITTEN, "tracked"} and "ctrl" not in keys


def is_refined(path: Path) -> bool:
    """Return whether a file is a motion that a robot made under physics, with the commands that it was given."""
    return array_names(path) >= {*_WRITTEN, "tracked", "ctrl"}


def robot_texts(description: Description) -> dict[str, str]:
    """Return what a motion carries of its robot, so that it can be viewed alone."""
    folder = str(description.folder or "")
    return {"robot_xml": description.xml, "robot_attached": json.dumps(description.attached), "robot_folder": folder}
