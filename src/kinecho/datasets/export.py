"""An export from start to end. Only one take is ever in memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol, TypeVar

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.base.outputs import check_folder_writable
from kinecho.datasets.clips import Cut
from kinecho.datasets.columns import Columns
from kinecho.datasets.folder import SI_VERSION, VERSION, check_replaceable, drafting, write_manifest
from kinecho.datasets.inputs import check_same_input
from kinecho.datasets.options import ExportOptions
from kinecho.datasets.person import TRACKED
from kinecho.datasets.result import ExportResult
from kinecho.datasets.rig_kinematics import KinematicsReader
from kinecho.datasets.setups import TakeGroup, choose_columns, group_takes
from kinecho.datasets.shape import Shape, check_alike, shape_of, usual_fps
from kinecho.datasets.shifts import ShiftClips, are_shifts, person_columns, shift_candidate, shift_timing
from kinecho.datasets.streams import AUTHORITIES
from kinecho.datasets.takes import Clips, TakeClips
from kinecho.datasets.timing import Timing, check_delay_names, time_takes
from kinecho.datasets.writer import Writer
from kinecho.episodes.reader import Episode, find_episodes
from kinecho.episodes.selection import Candidate, LeftOut, choose, nothing_left, read_candidate

LEROBOT_FPS = 30
"""The rate at which LeRobot records by default."""
_T = TypeVar("_T")


class Progress(Protocol):
    """Wraps each long loop of an export, as `rich.progress.track` does."""

    def __call__(self, items: Sequence[_T], /, *, description: str) -> Iterable[_T]: ...


def export_takes(
    names: list[Path],
    out: Path,
    options: ExportOptions,
    read_kinematics: KinematicsReader,
    progress: Progress,
    *,
    overwrite: bool,
) -> ExportResult:
    """Write the takes in these files and folders as a dataset. `kinecho.export` describes the options."""
    with needing("datasets", f"export --to {options.to}"):
        import kinecho.datasets.video  # noqa: F401  # A missing package is named before any work is done.

        open_writer: type[Writer] = resolve_name(options.format.writer)
    place = ", ".join(map(str, names[:3])) + (", ..." if len(names) > 3 else "")
    paths = list(dict.fromkeys(path for name in names for path in find_episodes(name)))

    def check_out() -> None:
        check_replaceable(out, overwrite=overwrite, inputs=paths)
        if not overwrite:
            check_same_input(out, names, paths)

    with _blaming(out, "it cannot be used"):
        check_out()
        check_folder_writable(out)

    is_person_alone = options.person and are_shifts(paths)
    read = partial(read_candidate, skip_damaged=options.skip_damaged, read=shift_candidate if is_person_alone else None)
    criteria = (
        replace(options.criteria, outcomes=("any",)) if is_person_alone else options.criteria
    )  # Cycles have theirs.
    takes, left_out = choose(map(read, progress(paths, description="Judging")), criteria)
    if not takes:
        raise nothing_left(place, left_out)
    shape = _common_shape(takes, options)
    groups = group_takes([take.path for take in takes], read_kinematics)
    columns = person_columns(shape, options) if is_person_alone else choose_columns(groups, shape, options)
    options = _with_default_codec(options, columns)
    fps = options.fps or options.format.default_fps or _default_fps(takes[0], columns)
    if is_person_alone:
        timings = [shift_timing(shape, fps, options)] * len(groups)
    else:
        timings = [time_takes(group.paths, shape, fps, options) for group in progress(groups, description="Timing")]
    clips: type[Clips] = ShiftClips if is_person_alone else TakeClips

    with _blaming(out, "the dataset cannot be written"), drafting(out, check_out) as draft:
        with closing(open_writer(draft, columns, fps, options)) as writer:
            contents = _Contents(writer, clips, columns, options, groups, timings, left_out)
            for take in progress(takes, description="Writing"):
                with _blaming(take.path, f"it cannot be written to {out}"):
                    contents.add(take)
            if not contents.episodes:
                raise nothing_left(place, left_out)
            writer.finish()
        manifest = write_manifest(draft, contents.manifest(fps))
    return ExportResult(out, manifest)


class _Contents:
    """Writes takes into a dataset, and notes what became of each."""

    def __init__(
        self,
        writer: Writer,
        clips: type[Clips],
        columns: Columns,
        options: ExportOptions,
        groups: list[TakeGroup],
        timings: list[Timing],
        left_out: list[LeftOut],
    ) -> None:
        """There is one of `timings` for each of `groups`."""
        self.episodes: list[dict[str, Any]] = []
        self._takes: list[dict[str, Any]] = []
        self._writer = writer
        self._open = clips
        self._columns = columns
        self._shape = columns.shape
        self._options = options
        self._groups = groups
        self._group_numbers = {path: number for number, group in enumerate(groups) for path in group.paths}
        self._timings = timings
        self._left_out = left_out

    def add(self, take: Candidate) -> None:
        group_number = self._group_numbers[take.path]
        clips = self._open(take, self._columns, self._timings[group_number], self._options)
        kinematics = self._groups[group_number].kinematics if self._columns.tips else None
        losses = []
        earlier = len(self.episodes)
        has_person = False
        for made, source in clips:
            for clip in made.clips:
                self._writer.add(self._columns.convert(clip, kinematics), source)
                from_s, until_s = clip.columns["take_time_s"][[0, -1]].round(6).tolist()
                span = {"length": len(clip), "from_s": from_s, "until_s": until_s}
                self.episodes.append({"take": len(self._takes), **span, "scripted": take.scripted})
                has_person = has_person or bool(np.any(clip.columns.get(TRACKED, 0)))
            losses.append(replace(made, clips=[]))
        if len(self.episodes) == earlier:
            self._left_out.append(clips.why_empty())
            return
        described = _describe_take(take, take.recording.labels.task or self._options.task, Episode(take.path), losses)
        person = {"has_person": has_person} if self._options.person else {}
        self._takes.append(described | {"timing": group_number} | person | clips.notes())

    def manifest(self, fps: int) -> dict[str, Any]:
        shape = self._shape
        columns = self._columns
        timings = [_describe_timing(timing, columns) for timing in self._timings]
        is_si_joints = columns.naming.names == "kinecho" and columns.action == "joints" and shape.joint_names
        return {
            "version": SI_VERSION if is_si_joints else VERSION,
            "format": self._options.to,
            "rig": shape.rig,
            "joint_names": columns.naming.joints,
            "naming": columns.naming.model_dump(mode="json"),
            "columns": {name: asdict(column) for name, column in columns.described().items()},
            "tips": columns.kinematics.tips if columns.kinematics and columns.tips else {},
            "fps": fps,
            "action_lead_s": timings[0]["action_lead_s"],
            "cameras": list(shape.cameras),
            "objects": shape.objects,
            "scene_joints": shape.scene_joints,
            "symmetries": shape.symmetries,
            "authorities": AUTHORITIES,
            "options": self._options.model_dump(mode="json"),
            "timings": timings,
            "episodes": self.episodes,
            "takes": self._takes,
            "left_out": [{"file": str(take.path), "cause": take.cause, "cure": take.cure} for take in self._left_out],
        }


def _common_shape(takes: list[Candidate], options: ExportOptions) -> Shape:
    """Return the dataset's shape. A take that does not belong is found before anything is written."""
    first = Episode(takes[0].path)
    shape = shape_of(first, options)
    check_delay_names(shape, options)
    for take in takes[1:]:
        episode = Episode(take.path)
        check_alike(episode, shape_of(episode, options), first, shape)
    return shape


def _with_default_codec(options: ExportOptions, columns: Columns) -> ExportOptions:
    if "codec" in options.model_fields_set or columns.naming.names != "lerobot":
        return options
    return options.model_copy(update={"codec": options.format.lerobot_codec or options.codec})


def _default_fps(first: Candidate, columns: Columns) -> int:
    fps = usual_fps(Episode(first.path), columns.shape)
    return min(fps, LEROBOT_FPS) if columns.naming.names == "lerobot" else fps


def _describe_take(take: Candidate, task: str, episode: Episode, cuts: list[Cut]) -> dict[str, Any]:
    bridged = [gap for made in cuts for gap in made.bridged]
    return {
        "file": str(take.path),
        "fingerprint": take.recording.fingerprint,
        "outcome": take.outcome,
        "task": task,
        "operator": take.recording.labels.operator,
        "verdict": take.verdict.text,
        **{key: episode.info.get(key, "") for key in ("started", "robot", "policy", "retargeted_from")},
        "scripted": take.scripted,
        "gaps": [asdict(gap) for made in cuts for gap in made.gaps],
        "bridged": len(bridged),
        "longest_bridged_s": max((gap.until_s - gap.at_s for gap in bridged), default=0.0),
        "trimmed_s": sum(made.idle_s for made in cuts),
        "split_at_s": [at_s for made in cuts for at_s in made.split_at_s],
    }


def _describe_timing(timing: Timing, columns: Columns) -> dict[str, Any]:
    action_lead_s = timing.action_lead_s[columns.order].tolist()
    return {"action_lead_s": action_lead_s, "joints_s": timing.joints_s, "cameras_s": timing.cameras_s}


@contextmanager
def _blaming(place: Path, what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cure = "Check permissions and free space. Nothing was changed."
        raise InputError(place, f"{what} ({error.strerror or error})", cure) from None
