"""The calibration of several cameras: Qualisys' `.qca.txt`, or the TOML of Pose2Sim, Anipose and FreeMoCap."""

import re
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from scipy.spatial.transform import Rotation

from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_text, read_toml
from kinecho.base.schema import Document, validate
from kinecho.human.video.camera import Camera

MAX_CAMERAS = 64
_CURE = "Give Qualisys' .qca.txt, or the .toml that Pose2Sim or Anipose writes."
_SUBPIXELS = 64.0
"""Qualisys counts this many to a pixel."""
_Number = Annotated[float, Field(ge=-1e9, le=1e9)]
_NUMBER: TypeAdapter[float] = TypeAdapter(_Number)
_Triple = tuple[_Number, _Number, _Number]
_Side = Annotated[float, Field(ge=16, le=20000)]


class _Entry(Document):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    name: str | None = None
    size: tuple[_Side, _Side]
    matrix: tuple[_Triple, _Triple, _Triple]
    distortions: list[_Number] = Field(max_length=8)
    rotation: _Triple
    translation: _Triple
    fisheye: bool = False


def is_calibration(path: Path) -> bool:
    """Whether a file is named as those programs name a calibration."""
    name = path.name.lower()
    return name.endswith((".qca.txt", ".qca")) or (name.endswith(".toml") and "calib" in name)


def read_calibration(path: Path) -> list[Camera]:
    """Return the cameras, in the order of their names. Lengths are in metres, or in a TOML file's own unit."""
    text = read_text(path, max_bytes=MIB).strip()
    cameras = _of_qualisys(path, text) if text.startswith("<") else _of_toml(path)
    if not 0 < len(cameras) <= MAX_CAMERAS:
        raise InputError(path, f"it describes {len(cameras)} cameras, and may have 1 to {MAX_CAMERAS}", _CURE)
    for camera in cameras:
        R = camera.R_camera_world
        if not (np.allclose(R @ R.T, np.eye(3), atol=0.01) and np.linalg.det(R) > 0.0):
            raise InputError(f"{path}, at {camera.name}", "its rotation is no rotation", "Export it again.")
        if not (np.diag(camera.matrix)[:2] > 1.0).all() or np.tril(camera.matrix, -1).any():
            cure = "Give its matrix as rows: [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels."
            raise InputError(f"{path}, at {camera.name}", "its focal lengths cannot be read", cure)
    return sorted(cameras, key=lambda camera: natural_order(camera.name))


def natural_order(name: str) -> list[str]:
    """Return a key that sorts cam2 before cam10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())]


def _of_toml(path: Path) -> list[Camera]:
    cameras = []
    for key, table in read_toml(path, str(path)).items():
        if isinstance(table, dict) and table.keys() & {"matrix", "distortions", "rotation", "translation"}:
            entry = validate(_Entry, table, f"{path}, in [{key}]", _CURE)
            camera = Camera(
                name=entry.name or key,
                size=entry.size,
                matrix=np.array(entry.matrix),
                distortions=np.pad(entry.distortions or [0.0], (0, 8))[:8],
                fisheye=entry.fisheye,
                R_camera_world=Rotation.from_rotvec(entry.rotation).as_matrix(),
                p_camera_world=np.array(entry.translation),
            )
            cameras.append(camera)
    return cameras


def _of_qualisys(path: Path, text: str) -> list[Camera]:
    """Its marker cameras are left out, if it says which cameras film."""
    if "<!ENTITY" in text:
        raise InputError(path, "it defines XML entities, which are not read", "Write their values in.")
    try:
        elements = ET.fromstring(text).findall("{*}cameras/{*}camera")
    except ET.ParseError as error:
        raise InputError(f"{path}, line {error.position[0]}", "this is not well-formed XML", _CURE) from None
    elements = [each for each in elements if each.get("active", "1").strip().lower() not in ("0", "false")]
    filming = [each for each in elements if re.search("video|hybrid|none", each.get("model", ""), re.IGNORECASE)]
    return [_qualisys_camera(path, element) for element in filming or elements]


def _qualisys_camera(path: Path, element: ET.Element) -> Camera:
    """Such a camera has y up and looks along -z. Its place is in millimetres."""
    name = element.get("serial", "").strip()

    def numbers(tag: str, *keys: str) -> list[float]:
        child = element.find(f"{{*}}{tag}")
        values = []
        for key in keys:
            text = "" if child is None else child.get(key, "")
            try:
                values.append(_NUMBER.validate_python(text))
            except ValidationError:
                place = f"{path}, in the {tag} of {name}"
                raise InputError(place, f"{key} is {text!r:.40}, and not a number", "Export it again.") from None
        return values

    left, top, right, bottom = numbers("fov_video", "left", "top", "right", "bottom")
    lens = numbers("intrinsic", "focalLengthU", "focalLengthV", "centerPointU", "centerPointV")
    fx, fy, cx, cy = np.divide(lens, _SUBPIXELS)
    bends = ("radialDistortion1", "radialDistortion2", "tangentalDistortion1", "tangentalDistortion2")
    R = np.reshape(numbers("transform", *(f"r{row}{column}" for row in "123" for column in "123")), (3, 3))
    R_camera_world = np.diag([1.0, -1.0, -1.0]) @ R
    return Camera(
        name=name,
        size=(right + 1 - left, bottom + 1 - top),
        matrix=np.array([[fx, 0.0, cx - left], [0.0, fy, cy - top], [0.0, 0.0, 1.0]]),
        distortions=np.pad(numbers("intrinsic", *bends, "radialDistortion3"), (0, 3)),
        R_camera_world=R_camera_world,
        p_camera_world=-R_camera_world @ numbers("transform", "x", "y", "z") / 1e3,
    )
