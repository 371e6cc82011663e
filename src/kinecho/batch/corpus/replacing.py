"""Which files `kinecho retarget` may replace: its own of the same format, and in a folder only the same clip's."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.outputs import Kind, check_output, check_writable, checksum, is_vacant, leave_receipt, valid_receipt
from kinecho.batch.corpus.plan import Conversion
from kinecho.batch.corpus.record import History, stamp
from kinecho.retarget.formats.formats import OURS
from kinecho.retarget.motion import is_refined, is_retargeted, is_tracked

MAP = Kind("a saved map")
_CURE = "Give -o another folder, or add --overwrite to replace what is there."
_CHANGED_CURE = "Give -o another folder to keep both, or add --redo to replace it."


@dataclass(frozen=True, slots=True, kw_only=True)
class Replacing:
    """What the user has allowed a run into a folder to replace."""

    redo: bool = False
    """The motion of a clip at the same path, even if it is done, or if that path now holds something else."""
    overwrite: bool = False
    """Anything that is no input."""


def motion_kind(layout: str) -> Kind:
    """Return the kind of a motion in this format. The trainers' formats cannot be told from other people's files."""
    name = f"a motion in the {layout} format"
    return Kind(name, is_retargeted) if layout == OURS else Kind(name)


def check_file(target: Path, kind: Kind, history: History, *, overwrite: bool) -> None:
    """Check a file that the user named. It may have been made from any clip."""
    check_output(target, kind, overwrite=overwrite, receipts=history.receipts(target))


def check_folder(conversions: Iterable[Conversion], kind: Kind, history: History, replacing: Replacing) -> None:
    """Check every file that is named after its clip, and refuse them all if one would be lost."""
    first: InputError | None = None
    others = 0
    for conversion in conversions:
        check_writable(conversion.target)
        objection = None if replacing.overwrite else _objection(conversion, kind, history, replacing)
        if objection and first:
            others += 1
        elif objection:
            first = objection
    if first and others:
        raise InputError(first.place, f"{first.cause}. Other files in the way: {others}", first.cure)
    if first:
        raise first


def note_written(conversion: Conversion, kind: Kind, *, into_folder: bool) -> None:
    """Leave a receipt for a single clip's motion, unless the file itself says all that a later run needs to know."""
    if into_folder or not kind.recognises(conversion.target):
        leave_receipt(conversion.target, kind, conversion.source)


def _objection(conversion: Conversion, kind: Kind, history: History, replacing: Replacing) -> InputError | None:
    source, target = conversion
    if is_vacant(target):
        return None
    receipts = history.receipts(target)
    receipt = valid_receipt(target, receipts)
    source_stamps = history.source_stamps(target, source)
    if receipt is not None:
        if not receipt.is_from(source):
            cause = f"it was made from {receipt.source}, and the motion of {source} would replace it"
            return InputError(target, cause, _CURE)
        if receipt.kind != kind.name:
            return InputError(target, f"it is {receipt.kind}, and {kind.name} would replace it", _CURE)
    elif _is_broken_archive(target) and any(earlier.is_from(source) for earlier in receipts):
        return None
    elif not (source_stamps and _could_be(target, kind)):
        cause = f"nothing shows that it was made, as it is now, from {source}, whose motion would replace it"
        return InputError(target, cause, _CURE)

    # One path may hold a new recording each day, as a memory card's folder does.
    if replacing.redo or not source.is_file() or stamp(source) in source_stamps:
        return None
    if receipt is not None and receipt.source_sha256 == checksum(source):
        return None
    return InputError(target, f"it was made from {source}, which has changed since", _CHANGED_CURE)


def _could_be(target: Path, kind: Kind) -> bool:
    in_our_format = is_retargeted(target) or is_tracked(target) or is_refined(target)
    return in_our_format == (kind == motion_kind(OURS))


def _is_broken_archive(target: Path) -> bool:
    return target.suffix == ".npz" and not zipfile.is_zipfile(target)
