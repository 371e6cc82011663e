"""The file in which an episode carries its scenery, with every mesh and texture."""

import base64
import json
from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated

import zstandard
from pydantic import Field

from kinecho.base.errors import InputError
from kinecho.base.schema import Document, check_version, validate
from kinecho.kinematics.collisions import Obstacle
from kinecho.sim.scenery.assets import MAX_ASSET_BYTES
from kinecho.sim.scenery.furnishing import Asset, Furnishing, StandIn
from kinecho.spatial.poses import Pose

SCENE_FILE = "scene.json"
VERSION = 1
_CURE = "The episode is damaged; use a copy."


class _Stored(Document):
    """A `Furnishing`. Each asset is its suffix, and its content compressed with Zstandard, in base 64."""

    place: str
    xml: str
    attached: dict[str, str]
    assets: dict[str, tuple[Annotated[str, Field(pattern=r"^(\.\w+)?$")], str]]
    shells: tuple[str, ...]
    obstacles: tuple[Obstacle, ...]
    owners: dict[str, tuple[str, ...]]
    felt: tuple[str, ...]
    stand_ins: tuple[StandIn, ...]
    left_out: tuple[str, ...]
    notes: tuple[str, ...]
    T_base_file: Pose


class _File(Document):
    version: int
    furnishings: dict[str, _Stored]


def furnishings_text(furnishings: Mapping[str, Furnishing]) -> str:
    """Return the text of `SCENE_FILE`. The keys say where in the rig each furnishing belongs."""
    stored = {}
    for key, furnishing in furnishings.items():
        assets = {name: (suffix, _packed(content)) for name, (suffix, content) in furnishing.assets.items()}
        place = PurePath(furnishing.place).name  # The same scene is stored alike, wherever its folder is.
        stored[key] = _Stored.model_validate({**vars(furnishing), "place": place, "assets": assets})
    return _File(version=VERSION, furnishings=stored).model_dump_json()


def recorded_furnishings(files: Mapping[str, bytes], place: str) -> dict[str, Furnishing]:
    """Return what `furnishings_text` was given, from an episode's attachments."""
    if SCENE_FILE not in files:
        return {}
    keys = json.loads(files[SCENE_FILE])
    check_version(keys, VERSION, place)
    place = f"{place}, {SCENE_FILE}"
    furnishings = {}
    for key, stored in validate(_File, keys, place, _CURE).furnishings.items():
        assets = {name: Asset(suffix, _unpacked(text, place)) for name, (suffix, text) in stored.assets.items()}
        furnishings[key] = Furnishing(**{**dict(stored), "assets": assets})
    return furnishings


def _packed(content: bytes) -> str:
    return base64.b64encode(zstandard.compress(content)).decode()


def _unpacked(text: str, place: str) -> bytes:
    try:
        packed = base64.b64decode(text)
        if not 0 <= zstandard.frame_content_size(packed) <= 4 * MAX_ASSET_BYTES:
            raise ValueError("it is too large")
        return zstandard.decompress(packed)
    except (ValueError, zstandard.ZstdError) as error:
        raise InputError(place, f"a mesh or texture cannot be unpacked ({error})", _CURE) from None
