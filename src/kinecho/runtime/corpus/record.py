"""What has been done in an output folder, in an SQLite file there that survives any kill."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from kinecho.base.errors import InputError
from kinecho.base.schema import check_version

VERSION = 1
RECORD, TABLE = ".kinecho-corpus.sqlite", "figures.csv"
Row = dict[str, Any]
_DRAFT = re.compile(r"\.(.+)\.\d+\.tmp")


def stamp(path: Path) -> list[int] | None:
    """Return what changes when a file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def earlier_outputs(folder: Path) -> Iterator[Path]:
    """Yield every file that a run into this folder has set out to write, without disturbing one in progress."""
    with suppress(sqlite3.Error, OSError):
        if (path := folder / RECORD).is_file():
            yield folder / TABLE
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as db:
                yield from (folder / os.fsdecode(name) for (name,) in db.execute("SELECT output FROM clips"))


class Record:
    """One row for each output. Only one run at a time can hold it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(folder, f"cannot be made ({error.strerror})", "Check permissions and the path.") from None
        with self._explained():
            self._db = db = sqlite3.connect(folder / RECORD, timeout=0.5)
            try:
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
                check_version({"version": db.execute("PRAGMA user_version").fetchone()[0]}, VERSION, folder / RECORD)
                db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    "CREATE TABLE IF NOT EXISTS clips (output BLOB PRIMARY KEY, basis TEXT, stamp TEXT, row TEXT);"
                    f"PRAGMA user_version = {VERSION};"
                )
            except BaseException:
                db.close()
                raise

    def claim(self, targets: Iterable[Path]) -> None:
        """Name the outputs before any is written, forget old failures, and clear away what a kill left half written."""
        with self._explained(), self._db as db:
            db.executemany("INSERT OR IGNORE INTO clips (output) VALUES (?)", ((self._key(t),) for t in targets))
            db.execute("UPDATE clips SET row = NULL WHERE stamp IS NULL")
        with self._explained():
            db.execute("PRAGMA wal_checkpoint")  # `earlier_outputs` does not read the log.
            for folder, _, names in os.walk(self._folder):
                for match in filter(None, map(_DRAFT.fullmatch, names)):
                    key = self._key(Path(folder, match[1]))
                    if match[1] == TABLE or db.execute("SELECT 1 FROM clips WHERE output = ?", (key,)).fetchone():
                        Path(folder, match[0]).unlink(missing_ok=True)

    def done(self, target: Path, basis: str) -> Row | None:
        """Return the clip's row, if its output was made from `basis` and is still as it was written."""
        with self._explained():
            query = "SELECT row FROM clips WHERE output = ? AND basis = ? AND stamp = ?"
            found = self._db.execute(query, (self._key(target), basis, json.dumps(stamp(target)))).fetchone()
        return json.loads(found[0]) if found else None

    def add(self, target: Path, basis: str, row: Row) -> None:
        written = json.dumps(stamp(target)) if row["output"] else None
        with self._explained(), self._db as db:
            db.execute("REPLACE INTO clips VALUES (?, ?, ?, ?)", (self._key(target), basis, written, json.dumps(row)))

    def rows(self) -> Iterator[Row]:
        """Yield this run's failures, and the rows of all outputs that are still as they were written."""
        with self._explained():
            for name, written, row in self._db.execute("SELECT output, stamp, row FROM clips ORDER BY output"):
                if row and written in (None, json.dumps(stamp(self._folder / os.fsdecode(name)))):
                    yield json.loads(row)

    def close(self) -> None:
        self._db.close()

    def _key(self, target: Path) -> bytes:
        return bytes(target.relative_to(self._folder))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(self._folder, "another run is writing to it", "Wait, or give -o another.") from None
            cure = "Check permissions and free space. If it is damaged, delete it, and every clip is done again."
            raise InputError(self._folder / RECORD, f"the record cannot be kept ({error})", cure) from None
