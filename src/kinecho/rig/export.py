"""`kinecho.export`: its arguments, and the rig's kinematics, which the package `datasets` cannot rebuild itself."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from kinecho.base.errors import InputError
from kinecho.datasets.export import Progress, export_takes
from kinecho.datasets.naming import NamesChoice
from kinecho.datasets.options import ActionChoice, OutcomeChoice, check_options
from kinecho.datasets.result import ExportResult
from kinecho.datasets.rig_kinematics import RigKinematics
from kinecho.episodes.reader import Episode, PathLike, as_path, as_paths
from kinecho.episodes.selection import ScriptedChoice, VerdictChoice

_T = TypeVar("_T")


def export(
    episodes: PathLike | Iterable[PathLike],
    out: PathLike,
    to: str = "lerobot",
    *,
    fps: int | None = None,
    outcomes: OutcomeChoice | Sequence[OutcomeChoice] = (),
    verdict: VerdictChoice = "keep",
    scripted: ScriptedChoice | None = None,
    twins: bool = False,
    skip_damaged: bool = False,
    trim_idle: bool = False,
    compensate: bool = True,
    delays_s: Mapping[str, float] | None = None,
    max_gap_s: float = 0.1,
    cameras: str | Sequence[str] | None = None,
    task: str = "",
    codec: str | None = None,
    pad: bool = False,
    names: NamesChoice | None = None,
    tips: bool = False,
    relative: bool = False,
    action: ActionChoice = "joints",
    person: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> ExportResult:
    """Write episodes as a training set, on an even grid of real times and with the measured delays taken out.

    Parameters
    ----------
    episodes
        An episode or a folder of them, or a list of those.
    out
        A new folder, or an earlier export of the same episodes. It appears whole or not at all.
    to
        `lerobot`, `groot` or `aloha`.
    fps
        Rows a second. By default the format's own rate, or else that of the ticks or of the slowest camera. Under
        LeRobot's names, the default is at most LeRobot's 30.
    outcomes
        Which takes. By default the successes, or the unlabelled ones where none has a label.
    verdict
        Which takes, by their verdict.
    scripted
        What to do with takes that a program made. By default they are left out if there are any others.
    twins
        Export a take even beside its own retargeted twin.
    skip_damaged
        Leave out the files that cannot be read. By default such a file stops the export.
    trim_idle
        Leave out the times at which nothing moves.
    compensate
        Take the delays out.
    delays_s
        In the place of measured delays, by the name of a robot, a `robot/joint` or a camera.
    max_gap_s
        The time without a tick or a frame beyond which a take is split.
    cameras
        By default all. An empty list means none.
    task
        The task of takes that name none.
    codec
        For a format that has videos. By default `h264`, but LeRobot's own `av1` in its format and under its names.
    pad
        Hold each episode's last row until all are as long, for a format whose reader needs that.
    names
        Whose names and units the joints get: `lerobot` or `kinecho`. By default LeRobot's, for a robot that it knows.
    tips
        Add each tip's pose and each gripper's opening, for the state and for the action.
    relative
        Add the actions relative to their row's state, in columns of their own.
    action
        What LeRobot's column `action` holds: the absolute `joints`, the `tips`, `relative` joints or `relative-tips`.
    person
        Add the person's wrist poses and keypoints. If no episode has a robot, each is cut into cycles, and the dataset
        holds the person alone.
    overwrite
        Replace any dataset at `out`, and not only an unchanged export of the same episodes.
    progress
        Shows how far each stage is, such as `rich.progress.track`.
    """
    options = check_options(
        {
            "to": to,
            "fps": fps,
            "outcomes": [outcomes] if isinstance(outcomes, str) else outcomes,
            "verdict": verdict,
            "scripted": scripted,
            "twins": twins,
            "skip_damaged": skip_damaged,
            "trim_idle": trim_idle,
            "compensate": compensate,
            "delays_s": {} if delays_s is None else delays_s,
            "max_gap_s": max_gap_s,
            "cameras": [cameras] if isinstance(cameras, str) else cameras,
            "task": task.encode(errors="replace").decode() if isinstance(task, str) else task,
            **({} if codec is None else {"codec": codec}),
            "pad": pad,
            "names": names,
            "tips": tips,
            "relative": relative,
            "action": action,
            "person": person,
        }
    )
    if not isinstance(overwrite, bool):
        raise InputError("overwrite", f"{overwrite!r:.60} is neither True nor False", "Give one of those.")
    if progress is not None and not callable(progress):
        raise InputError("progress", f"{progress!r:.60} is not a function", "Give `rich.progress.track`, or None.")
    return export_takes(
        as_paths(episodes), as_path(out, "out"), options, _read_kinematics, progress or _quietly, overwrite=overwrite
    )


def _read_kinematics(episode: Episode) -> RigKinematics:
    from kinecho.rig.export_kinematics import rig_kinematics  # Many exports need no rig, and so need not load these.
    from kinecho.rig.recorded import recorded_setup

    return rig_kinematics(recorded_setup(episode).rig)


def _quietly(items: Sequence[_T], /, *, description: str) -> Iterable[_T]:
    return items
