"""Shifts as a dataset of the person alone. Each cycle is an episode, with its pictures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho.base.errors import InputError
from kinecho.control.cameras import Frame
from kinecho.datasets.clips import Clip, Cut, cut
from kinecho.datasets.columns import ACTION, STATE, Column, Columns
from kinecho.datasets.naming import Naming
from kinecho.datasets.options import ExportOptions
from kinecho.datasets.person import KEYPOINTS, PERSON_COLUMNS, TRACKED, WRISTS, person_rows
from kinecho.datasets.shape import Shape
from kinecho.datasets.streams import Stream, Streams
from kinecho.datasets.timing import Timing
from kinecho.datasets.writer import SourceTake
from kinecho.episodes.analysis.verdict import Verdict
from kinecho.episodes.copies import read_recording
from kinecho.episodes.reader import Episode
from kinecho.episodes.selection import Candidate, LeftOut
from kinecho.episodes.work import labelled, read_episode_work
from kinecho.human.samples import FINGERS, SIDES
from kinecho.human.work import cutting
from kinecho.human.work.cycles import Cycle
from kinecho.human.work.recording import Picture, WorkRecording

_NAMING = Naming(names="kinecho", robot_type="person", units="metres", columns=())
_WANTED = ("success", "unlabelled")
_FOR_ROBOTS = {"tips": False, "relative": False, "action": "joints", "names": None}
"""The options that mean nothing without a robot, with their defaults."""
_PICTURE_MARGIN_S = 0.2
_FILLED_IN = "A short dropout is filled in."


@dataclass(frozen=True, slots=True, kw_only=True)
class PersonColumns(Columns):
    """With no robot, the state is the person's wrists and fingertips, and the action is the next row's state."""

    def described(self) -> dict[str, Column]:
        wrists, _ = PERSON_COLUMNS[WRISTS]
        names = [*wrists, *(f"{side}.{finger}.{axis}" for side in SIDES for finger in FINGERS for axis in "xyz")]
        return {
            ACTION: Column(names, f"`{STATE}` one row later. An episode's last row repeats its own."),
            STATE: Column(names, f"`{WRISTS}`, and then the ten fingertips of `{KEYPOINTS}`. {_FILLED_IN}"),
            **{name: Column(*column) for name, column in PERSON_COLUMNS.items()},
        }

    def convert(self, clip: Clip, kinematics: object) -> Clip:
        return clip


def are_shifts(paths: list[Path]) -> bool:
    """Return whether none of these episodes has a robot. One that cannot be opened is left for later."""
    for path in paths:
        try:
            if Episode(path).joint_names:
                return False
        except InputError:
            continue
    return True


def shift_candidate(path: Path) -> Candidate:
    """Describe a shift without judging it, since only its cycles are exported."""
    recording = read_recording(path)
    episode = Episode(path)
    unfit = None if episode.has_ticks() else LeftOut(path, "it was cut short before its first tick", "Record it again.")
    return Candidate(recording=recording, judged=Verdict(), scripted=episode.scripted, unfit=unfit)


def person_columns(shape: Shape, options: ExportOptions) -> PersonColumns:
    """Return the columns of a dataset of shifts, if the options and the format can do without a robot."""
    for name, default in _FOR_ROBOTS.items():
        if getattr(options, name) != default:
            raise InputError(f"--{name}", "it is about a robot, and these episodes have none", "Leave it out.")
    if options.format.names_limbs:
        cause = "it lists a robot's limbs, and these episodes have no robot"
        raise InputError(f"the format {options.to}", cause, "Use --to lerobot or --to aloha.")
    return PersonColumns(shape=shape, naming=_NAMING)


def shift_timing(shape: Shape, fps: int, options: ExportOptions) -> Timing:
    """With no robot to see, a camera's delay cannot be measured. It may be given."""
    return Timing(fps, np.zeros(1), {}, {name: options.delays_s.get(name) for name in shape.cameras})


class ShiftClips:
    """The `Clips` of a shift: one for each of its cycles."""

    def __init__(self, take: Candidate, columns: Columns, timing: Timing, options: ExportOptions) -> None:
        self._shape = columns.shape
        self._timing = timing
        self._options = options.model_copy(update={"trim_idle": False})  # The cutting has left the idling out.
        self._recording = labelled(read_episode_work(take.path), take.recording.labels)  # With its copies' labels.
        self._cutting = cutting.cut(self._recording)
        outcomes = options.outcomes or _WANTED
        self._cycles = [cycle for cycle in self._cutting.cycles if cycle.outcome in outcomes or "any" in outcomes]

    def __iter__(self) -> Iterator[tuple[Cut, SourceTake]]:
        return map(self._clips_of, self._cycles)

    def notes(self) -> dict[str, Any]:
        """Return what the manifest says of the cutting."""
        lost_s = {cause.value: seconds for cause, seconds in self._cutting.lost_s().items()}
        unwanted_s = self._cutting.kept_s - sum(cycle.end_s - cycle.start_s for cycle in self._cycles)
        if len(self._cycles) < len(self._cutting.cycles):
            lost_s["outcome"] = unwanted_s
        return {"cycles": len(self._cycles), "left_out_s": {cause: round(s, 3) for cause, s in lost_s.items()}}

    def why_empty(self) -> LeftOut:
        """Return why it gave no episode."""
        path = self._recording.path
        if not self._cutting.cycles:
            return LeftOut(path, self._cutting.why_none(), "To keep a stretch, use `kinecho label --from --to --keep`.")
        if not self._cycles:
            return LeftOut(path, "none of its cycles has a wanted outcome", "To export them, add --outcome any.")
        return LeftOut(path, "none of its cycles has every camera's pictures", "Add --camera NAME or --no-cameras.")

    def _clips_of(self, cycle: Cycle) -> tuple[Cut, SourceTake]:
        from kinecho.datasets.video import Footage

        recording = self._recording
        films = self._films(cycle)
        source = SourceTake(
            task=cycle.task or self._options.task,
            scripted=recording.scripted,
            is_real=not recording.scripted,
            footage={name: Footage(film, self._shape.cameras[name]) for name, film in films.items()},
        )
        if not all(film.pictures for film in films.values()):
            return Cut(), source
        made = cut(_streams(cycle, films, recording), self._timing, self._options)
        made.clips[:] = [self._with_person(clip) for clip in made.clips]
        return made, source

    def _films(self, cycle: Cycle) -> "dict[str, _Film]":
        recording = self._recording
        films = {name: _Film(recording.path, name, []) for name in self._shape.cameras}
        if recording.pictures and films:
            delays_s = [self._timing.camera_s(name) for name in films]
            start_s = cycle.start_s + min(delays_s) - _PICTURE_MARGIN_S
            for picture in recording.pictures.between(start_s, cycle.end_s + max(delays_s) + _PICTURE_MARGIN_S):
                if picture.camera in films:
                    films[picture.camera].pictures.append(picture)
        return films

    def _with_person(self, clip: Clip) -> Clip:
        """Keep a clip's times, and put the person in the place of the robot."""
        times = {name: rows for name, rows in clip.columns.items() if name.startswith(("take_time", "frame_time"))}
        t = times["take_time_s"]
        hands = self._cutting.hands
        person = person_rows({side: replace(hand, bridged=()) for side, hand in hands.items()}, t)
        bridged = person_rows(hands, t)
        fingertips = bridged[KEYPOINTS].reshape(len(clip), len(SIDES), 21, 3)[:, :, 4::4]
        state = np.hstack([bridged[WRISTS], fingertips.reshape(len(clip), -1)])
        return Clip({ACTION: _next_rows(state, bridged[TRACKED]), STATE: state, **person, **times}, clip.frames)


def _next_rows(state: NDArray[Any], tracked: NDArray[Any]) -> NDArray[Any]:
    """Return each row's successor. Where the idle hand comes into view or leaves it, that hand's own row stays."""
    later = np.vstack([state[1:], state[-1:]])
    changes = np.vstack([tracked[1:], tracked[-1:]]) != tracked
    wrists = np.repeat(changes[:, 0::2], len(PERSON_COLUMNS[WRISTS][0]) // len(SIDES), axis=1)
    fingertips = np.repeat(changes[:, 1::2], 3 * len(FINGERS), axis=1)
    return np.where(np.hstack([wrists, fingertips]), state, later)


@dataclass(frozen=True, slots=True)
class _Film:
    """One camera's pictures of one cycle."""

    path: Path
    camera: str
    pictures: list[Picture]

    def frame(self, index: int) -> Frame:
        return Frame(self.camera, index, 0, 0, self.pictures[index].jpeg)


def _streams(cycle: Cycle, films: dict[str, _Film], recording: WorkRecording) -> Streams:
    """Return a cycle as a robot's take with nothing in it, to be given rows at which every camera has a picture."""
    t = np.array([cycle.start_s, cycle.end_s])
    nothing = np.zeros((len(t), 1))
    return Streams(
        ticks=Stream(t, cycle.end_s - cycle.start_s),
        sent=nothing,
        measured=nothing,
        objects=np.zeros((len(t), 0, 7)),
        scene_joints=np.zeros((len(t), 0)),
        diagnostics={},
        cameras={
            name: Stream(np.array([picture.t_s for picture in film.pictures]), 1.0 / recording.cameras[name]["fps"])
            for name, film in films.items()
        },
    )
