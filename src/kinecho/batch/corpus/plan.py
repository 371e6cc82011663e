"""Which input becomes which output. No input is ever written over, and no two share an output."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kinecho.base.errors import InputError
from kinecho.base.files import array_names
from kinecho.base.outputs import valid_receipt
from kinecho.batch.corpus.bundle import input_files
from kinecho.batch.corpus.record import RECORD, TABLE, earlier_outputs
from kinecho.batch.corpus.search import find_clips
from kinecho.batch.jobs.kinds import names_a_humanoid, takes_body_videos
from kinecho.batch.jobs.request import Request
from kinecho.batch.jobs.source import CLIP_SUFFIXES, may_be_clip
from kinecho.human.formats.body_formats import is_body_clip
from kinecho.human.formats.camera_calibrations import is_calibration
from kinecho.human.formats.hand_clips import VIDEO_SUFFIXES
from kinecho.retarget.formats.formats import FORMATS

_SCHEMA = """
CREATE TABLE clips (place PRIMARY KEY, input, source, real, stray, name, longer, longest, folded, lands);
CREATE INDEX by_real ON clips (real);
CREATE TABLE made (real PRIMARY KEY);
"""
"""Paths are bytes, since not all are valid text. For each clip:

place, source, real     its absolute path, its path as given, and its path with links followed
input                   which of the command's inputs it came from
stray                   whether a search found it, and it could not be a body's clip
name, longer, longest   its output's name, and two that stand by for a clash
folded, lands           that name without case, and the output's real path

`made` lists the files that earlier runs wrote.
"""


class Conversion(NamedTuple):
    """One input, and where its motion goes."""

    source: Path
    target: Path


class Plan:
    """A run's conversions. They are kept in a temporary database, so that memory does not grow with their number."""

    def __init__(self, inputs: Sequence[Path], out: Path, request: Request, save_map: Path | None) -> None:
        if not inputs:
            raise InputError("retarget", "no clip was given", "Name one or more clips, or a folder.")
        self.is_corpus = len(inputs) > 1 or inputs[0].is_dir()
        self.notes: list[str] = []
        self.format = request.format
        self._out = out
        self._suffix = FORMATS[self.format].suffix
        self.into_folder = self.is_corpus or out.is_dir()
        if self.is_corpus and out.exists() and not out.is_dir():
            raise InputError(out, "this is a file, and several clips need a folder", "Give -o a folder.")
        self._db = db = sqlite3.connect("")
        db.executescript(_SCHEMA)
        try:
            self._gather(inputs, request)
            self._pass_over_strays(request)
            self._tell_apart()
            self._check(request, save_map)
        except BaseException:
            db.close()
            raise

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM clips").fetchone()[0])

    def __iter__(self) -> Iterator[Conversion]:
        for source, name in self._db.execute("SELECT source, name FROM clips ORDER BY input, source"):
            yield Conversion(_path(source), self._target(name))

    def close(self) -> None:
        """Delete the database."""
        self._db.close()

    def _target(self, name: bytes) -> Path:
        return self._out / _path(name) if self.into_folder else self._out

    def _gather(self, inputs: Sequence[Path], request: Request) -> None:
        db = self._db
        folders = [_absolute(path if path.is_dir() else path.parent) for path in inputs]
        common = Path(os.path.commonpath(folders))
        real_out = self._out.resolve()
        named = {_real(path) for path in (request.body_model, request.terrain, request.object_poses) if path}

        def enter(folder: Path) -> bool:
            db.executemany("INSERT OR IGNORE INTO made VALUES (?)", ((_real(p),) for p in earlier_outputs(folder)))
            return folder in inputs or folder.resolve() != real_out

        def is_wanted(clip: Path) -> bool:
            real = _real(clip)
            return real not in named and not self._is_ours(clip, real) and may_be_clip(clip)

        enter(self._out)
        has_folders = any(path.is_dir() for path in inputs)
        suffixes = CLIP_SUFFIXES + (VIDEO_SUFFIXES if has_folders and takes_body_videos(request) else ())
        for index, (path, folder) in enumerate(zip(inputs, folders, strict=True)):
            count = 0
            searched = path.is_dir()
            found = filter(is_wanted, find_clips(path, enter, self.notes, suffixes))
            for clip in self._without_renders(path, found) if searched else [path]:
                real = _real(clip)
                count += 1
                place = _absolute(clip)
                names = self._names(place, folder, common)
                stray = searched and clip.suffix.lower() != ".npz" and not _holds_body(clip)
                row = bytes(place), index, bytes(clip), real, stray, *names
                db.execute("INSERT OR IGNORE INTO clips VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)", row)
            if not count:
                raise InputError(path, "it holds no clips", f"Clips end in {', '.join(suffixes)}.")

    def _without_renders(self, folder: Path, clips: Iterator[Path]) -> Iterator[Path]:
        """Among body clips, a video is taken for a render of one, unless a camera's calibration lies beside it."""
        videos: defaultdict[Path, list[Path]] = defaultdict(list)
        has_bodies = False
        for clip in clips:
            if clip.suffix.lower() in VIDEO_SUFFIXES:
                videos[clip.parent].append(clip)
            else:
                has_bodies = has_bodies or is_body_clip(clip)
                yield clip
        renders = 0
        for parent, own in videos.items():
            calibration = next(filter(is_calibration, parent.iterdir()), None)
            if calibration:
                self.notes.append(
                    f"Each video in {parent} is taken alone. To join them, add --calibration {calibration}"
                )
            if calibration or not has_bodies:
                yield from own
            else:
                renders += len(own)
        if renders:
            self.notes.append(
                f"Videos in {folder} passed over, since they lie among clips: {renders}. Name them to use them."
            )

    def _names(self, clip: Path, folder: Path, common: Path) -> list[bytes]:
        """Name an output by the clip's place in its own input, then among all inputs, then with its suffix too."""
        near = clip.relative_to(folder)
        far = clip.relative_to(common)
        return [bytes(name) + self._suffix.encode() for name in (near.parent / near.stem, far.parent / far.stem, far)]

    def _is_ours(self, clip: Path, real: bytes) -> bool:
        """A whole `.npz` that holds no robot motion is a clip, even if it lies where an output once did."""
        if valid_receipt(clip):
            return True
        made = self._db.execute("SELECT 1 FROM made WHERE real = ?", (real,)).fetchone()
        return bool(made) and not array_names(clip)

    def _pass_over_strays(self, request: Request) -> None:
        """Among body clips, text and tables are licences and captions, not clips of hands."""
        db = self._db
        if not db.execute("SELECT 1 FROM clips WHERE stray").fetchone() or request.tip:
            return
        if any(_holds_body(conversion.source) for conversion in self) and names_a_humanoid(request):
            count = db.execute("DELETE FROM clips WHERE stray").rowcount
            self.notes.append(f"Files passed over, since they hold no whole body: {count}.")

    def _tell_apart(self) -> None:
        """Names that differ only in case clash too, since they would on some disks."""
        db = self._db
        db.create_function("fold", 1, lambda name: os.fsencode(os.fsdecode(name).casefold()))
        clashes = "folded = ? OR folded IN (SELECT folded FROM clips GROUP BY folded HAVING count(*) > 1)"
        for column in ("longer", "longest"):
            db.execute("UPDATE clips SET folded = fold(name)")
            db.execute(f"UPDATE clips SET name = {column} WHERE {clashes}", (TABLE.encode(),))
        db.create_function("lands", 1, lambda name: _real(self._target(name)))
        db.execute("UPDATE clips SET lands = lands(name)")
        db.execute("CREATE INDEX by_lands ON clips (lands)")

    def _check(self, request: Request, save_map: Path | None) -> None:
        db = self._db
        given = {_real(path): path for path in input_files(request)}

        def check(place: object, target: Path, own: bytes = b"") -> None:
            real = _real(target)
            clip = db.execute("SELECT source FROM clips WHERE real = ?", (real,)).fetchone()
            rival = db.execute("SELECT source FROM clips WHERE lands = ? AND source != ?", (real, own)).fetchone()
            if clip:
                what = f"the input {_path(clip[0])}"
            elif real in given:
                what = f"the input {given[real]}"
            elif rival:
                what = f"that of {_path(rival[0])}"
            else:
                return
            raise InputError(place, f"its output would replace {what}", "Choose another name for it.")

        for source, target in self:
            check(source, target, bytes(source))
        if self.is_corpus:
            check("the table of figures", self._out / TABLE)
        if save_map is not None:
            check("--save-map", save_map)
            if self.is_corpus and _real(save_map) in (_real(self._out / TABLE), _real(self._out / RECORD)):
                raise InputError("--save-map", f"the run itself writes {save_map}", "Choose another name for it.")


def _holds_body(clip: Path) -> bool:
    """A search finds videos only for a humanoid."""
    return clip.suffix.lower() in VIDEO_SUFFIXES or is_body_clip(clip)


def _path(raw: bytes) -> Path:
    return Path(os.fsdecode(raw))


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _real(path: Path) -> bytes:
    if "\0" in str(path):
        raise InputError(path, "no file can have this name", "Check the path.")
    return os.fsencode(os.path.realpath(path))
