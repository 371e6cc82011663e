"""What has been done in an output folder, in an SQLite file there that survives any kill."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

from kinecho.base.outputs import Receipt
from kinecho.batch.parallel.database import explained, open_database

VERSION = 1
RECORD = ".kinecho-corpus.sqlite"
TABLE = "figures.csv"
Row = dict[str, Any]
_TABLES = """
CREATE TABLE IF NOT EXISTS clips (output BLOB PRIMARY KEY, basis TEXT, stamp TEXT, row TEXT);
CREATE TABLE IF NOT EXISTS receipts (output BLOB PRIMARY KEY, receipt TEXT);
CREATE TABLE IF NOT EXISTS solving (output BLOB PRIMARY KEY, basis TEXT);
"""
_DRAFT = re.compile(r"\.(.+)\.\d+\.tmp")


def stamp(path: Path) -> list[int] | None:
    """Return what changes when a file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def basis_of(digest: str, source: Path) -> str:
    """Return all that an output is made from: the request's digest, and the clip's real path and stamp."""
    return json.dumps([digest, os.path.realpath(source), stamp(source)])


def earlier_outputs(folder: Path) -> Iterator[Path]:
    """Yield every file that a run into this folder has set out to write, without disturbing one in progress."""
    path = folder / RECORD
    with suppress(sqlite3.Error, OSError):
        if path.is_file():
            yield folder / TABLE
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as db:
                yield from (folder / os.fsdecode(name) for (name,) in db.execute("SELECT output FROM clips"))


class History:
    """What runs into a folder have written there. With no record, or one too old to have receipts, it knows less."""

    def __init__(self, folder: Path, db: sqlite3.Connection | None) -> None:
        self._folder = folder
        self._reader = db

    @staticmethod
    @contextmanager
    def of(folder: Path) -> Iterator["History"]:
        """Read a folder's record without making one, and without disturbing a run in progress."""
        path = folder / RECORD
        if not path.is_file() or not os.access(path, os.R_OK):
            yield History(folder, None)
            return
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as db:
            yield History(folder, db)

    def receipts(self, target: Path) -> list[Receipt]:
        """Return the receipt of what was last written to this file, if there is one."""
        rows = self._ask("SELECT receipt FROM receipts WHERE output = ?", target)
        return [Receipt(*json.loads(receipt)) for (receipt,) in rows]

    def source_stamps(self, target: Path, source: Path) -> list[list[int] | None]:
        """Return the stamp that `source` had whenever the record shows that this file was made from it.

        Either the file's size and time are still those in its row, or a run was killed as it wrote the file.
        """
        finished = self._ask("SELECT basis, stamp FROM clips WHERE output = ? AND stamp IS NOT NULL", target)
        bases = [basis for basis, written in finished if json.loads(written) == stamp(target)]
        bases += [basis for (basis,) in self._ask("SELECT basis FROM solving WHERE output = ?", target)]
        real = os.path.realpath(source)
        return [source_stamp for _, path, source_stamp in map(json.loads, bases) if path == real]

    def _ask(self, query: str, target: Path) -> list[tuple[Any, ...]]:
        with suppress(sqlite3.Error):  # What cannot be read vouches for nothing.
            if self._reader is not None:
                return self._reader.execute(query, (self._key(target),)).fetchall()
        return []

    def _key(self, target: Path) -> bytes:
        return bytes(target.relative_to(self._folder))


class Record(History):
    """One row for each output. Only one run at a time can hold it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, None)
        self._reader = self._db = open_database(folder / RECORD, VERSION, _TABLES)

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

    def begin(self, target: Path, basis: str) -> None:
        """Note that a clip is being solved, so that its output is known even if the run is killed before `add`."""
        with self._explained(), self._db as db:
            db.execute("REPLACE INTO solving VALUES (?, ?)", (self._key(target), basis))

    def keep_receipt(self, target: Path, receipt: Receipt) -> None:
        """Store an output's receipt here, so that a corpus has no hidden file for each clip."""
        with self._explained(), self._db as db:
            db.execute("REPLACE INTO receipts VALUES (?, ?)", (self._key(target), json.dumps(astuple(receipt))))

    def add(self, target: Path, basis: str, row: Row) -> None:
        """Note how a clip ended."""
        written = json.dumps(stamp(target)) if row["output"] else None
        with self._explained(), self._db as db:
            db.execute("REPLACE INTO clips VALUES (?, ?, ?, ?)", (self._key(target), basis, written, json.dumps(row)))
            db.execute("DELETE FROM solving WHERE output = ?", (self._key(target),))

    def rows(self) -> Iterator[Row]:
        """Yield this run's failures, and the rows of all outputs that are still as they were written."""
        with self._explained():
            for name, written, row in self._db.execute("SELECT output, stamp, row FROM clips ORDER BY output"):
                if row and written in (None, json.dumps(stamp(self._folder / os.fsdecode(name)))):
                    yield json.loads(row)

    def close(self) -> None:
        """Let another run have the folder."""
        self._db.close()

    def _explained(self) -> AbstractContextManager[None]:
        return explained(self._folder / RECORD)
