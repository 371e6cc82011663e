"""Reading users' files as they were really saved, and writing ours so that a crash loses nothing."""

import json
import os
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, IncrementalNewlineDecoder
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

from kinecho.base.errors import InputError

MIB = 2**20
MAX_ARRAY_BYTES = 1024 * MIB


def read_bytes(path: Path, *, max_bytes: int) -> bytes:
    """Return a file's content, or explain why it cannot be had."""
    try:
        if "\0" in str(path):
            raise InputError(path, "no file can have this name", "Check the path.")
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
    """Return a text file's content, whether saved as UTF-8, -16, -32 or Windows-1252, with any line ending."""
    content = read_bytes(path, max_bytes=max_bytes)
    try:
        text = content.decode(json.detect_encoding(content)).rstrip("\0")  # That goes by a BOM, or by the first NULs.
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(path, "this is not a text file", "Check that it is the right one, and save it as UTF-8.")
    return IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def read_arrays(path: Path, cure: str) -> dict[str, Any]:
    """Return the arrays of an `.npz` by name, or that of an `.npy` as `array`. Nothing is ever unpickled."""
    import numpy as np

    content = BytesIO(read_bytes(path, max_bytes=MAX_ARRAY_BYTES))
    try:
        if content.getvalue().startswith(b"\x93NUMPY"):
            return {"array": np.load(content, allow_pickle=False)}
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > MAX_ARRAY_BYTES:
            raise InputError(path, f"it unpacks to over {MAX_ARRAY_BYTES // MIB} MiB", "Split it.")
        content.seek(0)
        with np.load(content, allow_pickle=False) as file:
            return {key: np.asarray(file[key]) for key in file}
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, RuntimeError, TokenError) as error:
        raise InputError(path, f"this is not a whole .npz or .npy of plain arrays ({error})", cure) from None


def array_names(path: Path) -> set[str]:
    """Return the keys of an `.npz` without reading its arrays. A damaged one has none."""
    try:
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return {name.removesuffix(".npy") for name in archive.namelist()}
    except (OSError, zipfile.BadZipFile, ValueError, EOFError, RuntimeError):
        pass
    return set()


def read_json(path: Path, cure: str, *, max_bytes: int) -> Any:
    """Return what a JSON file holds. `cure` says what to do if it is not valid."""
    text = read_text(path, max_bytes=max_bytes)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}", f"this is not valid JSON ({error.msg})", cure) from None
    except (ValueError, RecursionError):
        raise InputError(path, "it nests far too deep, or has a number far too long", cure) from None


def read_toml(path: Path, place: str) -> dict[str, Any]:
    """Return a TOML file's keys. `place` is what errors call the file."""
    try:
        return tomllib.loads(read_text(path, max_bytes=MIB))
    except tomllib.TOMLDecodeError as error:
        cause, _, where = str(error).removesuffix(")").partition(" (at ")
        cure = "Write text in straight quotes, numbers with a decimal point, and paths with forward slashes."
        raise InputError(f"{place}, {where}", f"this is not valid TOML ({cause})", cure) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(
            place, "it nests far too deep, or holds an absurd number", "Check that it is the right file."
        ) from None


def write_text(path: Path, text: str) -> None:
    """Write a whole file as UTF-8, or leave the old one as it was."""
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    """Write a whole file, or leave the old one as it was."""
    with writing(path) as file:
        file.write(content)


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside the target and rename into place, so that the old file survives any failure."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(path, f"cannot be written ({error.strerror})", "Check permissions and free space.") from None
