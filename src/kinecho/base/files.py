"""Reading users' files as they were really saved, and writing ours so that a crash loses nothing."""

import codecs
import os
from pathlib import Path

from kinecho.base.errors import InputError

MIB = 2**20


def read_bytes(path: Path, *, max_bytes: int) -> bytes:
    """Return a file's content, or explain why it cannot be had."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(path, "this is not a file", "Name the file itself, not its folder.")
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check the path and its permissions.") from None
    if len(content) > max_bytes:
        raise InputError(
            path, f"the file is over the limit of {max_bytes // MIB} MiB", "Check that it is the right one."
        )
    if not content:
        raise InputError(path, "the file is empty", "Save or copy it again.")
    return content


def read_text(path: Path, *, max_bytes: int) -> str:
    """Return a text file's content, whether saved as UTF-8, UTF-16 or Windows-1252, with any line ending."""
    content = read_bytes(path, max_bytes=max_bytes)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(path, "this is not a text file", "Check that it is the right one, and save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: Path, text: str) -> None:
    """Write beside the target and rename into place, so that the old file survives any failure."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(path, f"cannot be written ({error.strerror})", "Check permissions and free space.") from None
