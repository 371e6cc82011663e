"""An SQLite file in an output folder. It survives any kill, and only one run at a time can hold it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.schema import check_version


def open_database(path: Path, version: int, tables: str) -> sqlite3.Connection:
    """Make the file and its folder if need be, and lock it. `tables` is the SQL that creates any that are missing."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(path.parent, f"cannot be made ({error.strerror})", "Check permissions and the path.") from None
    with explained(path):
        db = sqlite3.connect(path, timeout=0.5)
        try:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            check_version({"version": db.execute("PRAGMA user_version").fetchone()[0]}, version, path)
            db.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {tables} PRAGMA user_version = {version};"
            )
        except BaseException:
            db.close()
            raise
    return db


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's complaints about this file into an `InputError`."""
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(path.parent, "another run is writing to it", "Wait, or give -o another.") from None
        cure = "Check permissions and free space. If it is damaged, delete it, and run this with --overwrite."
        raise InputError(path, f"the record cannot be kept ({error})", cure) from None
