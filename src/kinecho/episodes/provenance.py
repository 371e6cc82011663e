"""Where a planned episode's motion came from: which file, and for each tick which moment of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import Document, check_version, validate
from kinecho.spatial.poses import Pose

VERSION = 1
PROVENANCE_FILE = "provenance.json"
Kind = Literal["retargeted", "generated"]
_CURE = "The episode is damaged; use a copy."


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Provenance:
    """The source of an episode that was retargeted from a person's recording, or generated from another episode."""

    kind: Kind
    source: str
    """The file's absolute path at the time."""
    source_id: str
    """The start of a hash of that file, in hexadecimal."""
    source_t: Array = field(repr=False)
    """The time in the source that each planned tick shows, in seconds."""
    source_rig: str = ""
    source_started: str = ""
    """These two are known of a source that is itself an episode."""
    T_world_room: Pose | None = None
    """Where the recording's room was placed in the rig's world."""

    def times(self, ticks: int) -> Array:
        """Return the source's time for so many ticks. After the plan's end, the robot waits at its last moment."""
        return self.source_t[np.minimum(np.arange(ticks), len(self.source_t) - 1)]

    def to_json(self) -> str:
        """Return the content of an episode's `PROVENANCE_FILE`."""
        keys = {name: getattr(self, name) for name in _Stored.model_fields.keys() - {"version", "source_t"}}
        return json.dumps({"version": VERSION, **keys, "source_t": self.source_t.round(6).tolist()}, sort_keys=True)


class _Stored(Document):
    version: Literal[1]
    kind: Kind
    source: str
    source_id: str
    source_t: list[float]
    source_rig: str
    source_started: str
    T_world_room: Pose | None


def read_provenance(files: Mapping[str, bytes], place: object) -> Provenance | None:
    """Return what an episode's attachments say of its source, or None if it was not planned."""
    if PROVENANCE_FILE not in files:
        return None
    place = f"{place}, {PROVENANCE_FILE}"
    try:
        data = json.loads(files[PROVENANCE_FILE])
    except ValueError:
        raise InputError(place, "it is not JSON", _CURE) from None
    check_version(data, VERSION, place)
    stored = validate(_Stored, data, place, _CURE)
    if not stored.source_t:
        raise InputError(place, "it has no times", _CURE)
    keys = {name: getattr(stored, name) for name in _Stored.model_fields.keys() - {"version", "source_t"}}
    return Provenance(**keys, source_t=np.array(stored.source_t))
