"""Corrections to an episode's labels. They go in a small file beside it, and the episode itself never changes."""

import hashlib
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, StrictBool

from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_text, write_text
from kinecho.base.outputs import Kind, is_own, is_vacant, leave_receipt, receipt_path
from kinecho.base.schema import Document, check_version, validate
from kinecho.episodes.reader import Episode
from kinecho.human.work.ranges import Corrected, Range

VERSION = 2
"""It added ranges. A file that has none is still written as version 1, which earlier releases read."""
SUFFIX = ".labels.json"
_END_BYTES = 2**16
_MAX_BYTES = 4 * MIB
_CARRIED = Kind("labels that were carried over")
_CURE = "Correct it, or drop it with `kinecho label --clear` on its episode."


class _Sidecar(Document):
    version: Literal[1, 2]
    fingerprint: str
    outcome: Corrected | None = None
    task: str | None = Field(default=None, max_length=10_000)
    operator: str | None = Field(default=None, max_length=200)
    keep: StrictBool | None = None
    ranges: tuple[Range, ...] | None = None

    def corrections(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude={"version", "fingerprint", "ranges"})


@dataclass(frozen=True, slots=True)
class Labels:
    """What a take is called: how it ended, its task and its operator."""

    outcome: str
    task: str
    operator: str
    keep: bool | None = None
    """None unless a person overruled the verdict."""
    corrected: tuple[str, ...] = ()
    """Which of these were set afterwards."""
    ranges: tuple[Range, ...] = ()
    """What has been said of stretches of it, in order of time."""


def recorded_labels(episode: Episode) -> Labels:
    """Return the labels that were recorded, for an episode that has been read to its end."""
    return Labels(episode.outcome, episode.info.get("task", ""), episode.info.get("operator", ""))


def labels_of(episode: Episode) -> Labels:
    """Return the corrected labels of an episode that has been read to its end. A bad sidecar is bad input."""
    return corrected(recorded_labels(episode), episode.path)


def corrected(labels: Labels, path: Path) -> Labels:
    """Return labels with the corrections that lie beside a file, which may be any recording."""
    sidecar = _read(path)
    corrections = sidecar.corrections()
    return replace(labels, **corrections, corrected=tuple(corrections), ranges=sidecar.ranges or ())


def ranges_of(path: Path) -> Sequence[Range]:
    """Return a recording's labelled ranges, without reading the recording."""
    return _read(path).ranges or ()


def is_rejected(path: Path) -> bool:
    """Return whether a person has labelled this file redo. It need not be readable as an episode."""
    with suppress(InputError, OSError):
        return _read(path).keep is False
    return False


def has_usable_labels(path: Path) -> bool:
    """Return False if an episode's sidecar is damaged, or another file's."""
    try:
        _read(path)
    except InputError:
        return False
    return True


def rejection_command(path: Path) -> str:
    """Return the command that keeps a file out of datasets, for a message to name."""
    return shlex.join(["kinecho", "label", str(path), "--redo"])


def sidecar_of(path: Path) -> Path:
    """Return the file that holds an episode's corrections."""
    return path.with_name(path.name.removesuffix(".mcap") + SUFFIX)


def correction(path: Path, changes: Mapping[str, object], *, clear: bool = False, of: str = "") -> str | None:
    """Return an episode's sidecar with these changes, or None if it would hold none. `clear` drops earlier ones.

    `of` is the fingerprint of an episode that is yet to be written there.
    """
    earlier = {} if clear else _read(path).model_dump(exclude_none=True, exclude={"version", "fingerprint"})
    data = {key: value for key, value in {**earlier, **changes}.items() if value != []}
    if not data:
        return None
    data |= {"version": VERSION if "ranges" in data else 1, "fingerprint": of or fingerprint(path)}
    text = validate(_Sidecar, data, path, "Give another value.").model_dump_json(indent=1, exclude_none=True) + "\n"
    if len(text.encode()) > _MAX_BYTES:
        raise InputError(path, f"its labels would take over {_MAX_BYTES // MIB} MiB", "Label fewer, longer ranges.")
    return text


def store(path: Path, sidecar: str | None) -> None:
    """Write what `correction` returned beside an episode. None removes its corrections."""
    receipt_path(sidecar_of(path)).unlink(missing_ok=True)  # These labels are no longer merely carried over.
    if sidecar is None:
        sidecar_of(path).unlink(missing_ok=True)
    else:
        write_text(sidecar_of(path), sidecar)


def store_carried(path: Path, sidecar: str | None) -> None:
    """As `store`, for labels that a twin has from its take, and that a later run may therefore change."""
    store(path, sidecar)
    if sidecar is not None:
        leave_receipt(sidecar_of(path), _CARRIED)


def is_labelled_by_hand(path: Path) -> bool:
    """Return whether a person has corrected this very episode, and not only the take that it was made from."""
    sidecar = sidecar_of(path)
    return not (is_vacant(sidecar) or is_own(sidecar, _CARRIED))


def _read(path: Path) -> _Sidecar:
    place = sidecar_of(path)
    if not os.path.lexists(place):
        return _Sidecar(version=1, fingerprint="")
    text = read_text(place, max_bytes=_MAX_BYTES)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(place, f"it is damaged: this is not valid JSON ({error})", _CURE) from None
    check_version(data, VERSION, place)
    sidecar = validate(_Sidecar, data, place, _CURE)
    if sidecar.fingerprint != fingerprint(path):
        cure = "Put it beside its own episode, or drop it with `kinecho label --clear` on this one."
        raise InputError(place, f"these labels were made for another recording than the present {path.name}", cure)
    return sidecar


def fingerprint(path: Path) -> str:
    """Return a hash that tells an episode from any other.

    It reads only the start, which has the take's date, and the end, which has a checksum of all the rest.
    """
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _END_BYTES))
        return _hash(size, start, file.read())


def fingerprint_of(content: bytes) -> str:
    """Return the `fingerprint` of a file with this content."""
    return _hash(len(content), content[:_END_BYTES], content[-_END_BYTES:])


def _hash(size: int, start: bytes, end: bytes) -> str:
    return hashlib.sha256(b"%d" % size + start + end).hexdigest()
