"""What is known about a clip's skeleton, as a small TOML file that a user can save and correct."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, field_validator

from kinecho.base.errors import suggest
from kinecho.base.map_file import MapFile
from kinecho.human.samples import SIDES
from kinecho.spatial.axes import Axis

if TYPE_CHECKING:
    from kinecho.base.toml_writer import TomlWriter

LEG = ("hip", "knee", "ankle")
ARM = ("shoulder", "elbow", "wrist")
PARTS = ("pelvis", "chest", "neck", "head", *(f"{side}_{part}" for side in SIDES for part in (*LEG, "toe", *ARM)))
_COMMENTS = {
    "unit_m": "Metres in one of the file's units.",
    "up": "One of x, y, z, -x, -y, -z.",
    "mirrored": "True if the file's axes are left-handed.",
    "skip_frames": "Frames at the start that are not motion.",
    "skip_last_frames": "The same at the end.",
    "level_floor": "True takes all height gained for drift, and false takes none.",
}


class BodyMap(MapFile):
    """Whatever is left out is found from the skeleton's shape and motion."""

    SUBJECT = "A skeleton"

    version: Literal[1] = 1
    unit_m: Annotated[float, Field(ge=1e-9, le=1e9)] | None = None
    up: Axis | None = None
    mirrored: bool | None = None
    skip_frames: Annotated[int, Field(ge=0)] | None = None
    skip_last_frames: Annotated[int, Field(ge=0)] | None = None
    level_floor: bool | None = None
    joints: dict[str, str] = Field(default_factory=dict)
    """The file's joint for each of `PARTS`. An end site goes by its joint's name and ` end`."""

    @field_validator("joints")
    @classmethod
    def _known_parts(cls, joints: dict[str, str]) -> dict[str, str]:
        for part in joints:
            if part not in PARTS:
                raise ValueError(f"there is no part {part!r}. {suggest(part, PARTS)}")
        return joints

    def write_keys(self, toml: "TomlWriter") -> None:
        for key, comment in _COMMENTS.items():
            toml.add(key, getattr(self, key), comment)
        joints = toml.table("joints")
        for part, name in self.joints.items():
            joints.add(part, name)
