"""Reading the motions of a training, and refusing those that it cannot learn from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.refining.plant import leg_length_m
from kinecho.refining.robot_checks import check_robot
from kinecho.retarget.commands import Commands
from kinecho.retarget.motion import Motion
from kinecho.retarget.terrain import Terrain
from kinecho.sim.clearance import Clearances
from kinecho.sim.reference import MAX_START_SPEED, Reference, carried_body, reference_of

MIN_S = 1.0
"""Of each motion."""
MAX_S = 3600.0
"""Of all of them together."""
_TOUCHING_M = 0.005
_MOST_AIRBORNE_S = 1.5


class Motions(NamedTuple):
    """One robot, and an entry in each list for each of its motions."""

    body: FreeBody
    qpos: list[Array]
    commands: list[Commands | None]


def motion_files(given: Sequence[str | Path]) -> list[Path]:
    """Return the files that are named, and the `.npz` files in or below any folder that is."""
    files = []
    for path in map(Path, given):
        found = sorted(path.rglob("[!.]*.npz")) if path.is_dir() else [path]
        if not found:
            raise InputError(path, "it holds no .npz file", "Give motions that `kinecho retarget` wrote.")
        files += found
    if not files:
        raise InputError("train tracker", "it was given no motion", "Give motions that `kinecho retarget` wrote.")
    return files


def read_motions(files: list[Path], robot: str | Path | None) -> Motions:
    """Read them for the robot that is named, or else for the one that the first was made for."""
    body = carried_body(Motion.load(files[0]), robot, files[0])
    check_robot(body, leg_length_m(body))
    clearances = Clearances(body, Terrain(()))
    motions = Motions(body, [], [])
    seconds = 0.0
    for path in files:
        motion = Motion.load(path)
        _check_subject(motion, body, path)
        seconds += motion.t[-1] - motion.t[0]
        if seconds > MAX_S:
            cause = f"with it the motions last {seconds:.0f} s, and the most is {MAX_S:.0f}"
            raise InputError(path, cause, "Give fewer, or train on a GPU with mjlab.")
        reference = reference_of(motion, body, path)
        _check_reference(reference, clearances, path)
        motions.qpos.append(reference.qpos)
        motions.commands.append(motion.commands if motion.joint_names == body.joint_names else None)
    return motions


def _check_subject(motion: Motion, body: FreeBody, path: Path) -> None:
    strangers = sorted({*motion.joint_names} - {*body.joint_names})
    if strangers:
        cause = f"it moves the joint {strangers[0]!r}, which {body.place} lacks"
        raise InputError(path, cause, "Give motions that were all retargeted to one robot.")
    if motion.object is not None or (motion.terrain is not None and motion.terrain.solids):
        cause = "it has a terrain or an object, and training simulates only a flat floor"
        raise InputError(path, cause, "Leave it out.")


def _check_reference(reference: Reference, clearances: Clearances, path: Path) -> None:
    t, qpos, qvel = reference
    if t[-1] - t[0] < MIN_S:
        raise InputError(path, f"it lasts {t[-1] - t[0]:.2f} s, and the least is {MIN_S:.0f}", "Leave it out.")
    cure = "Cut that part, or leave the motion out."
    leaps = np.flatnonzero(np.abs(qvel[:, :6]).max(axis=1) > MAX_START_SPEED)
    if len(leaps):
        raise InputError(path, f"at {t[leaps[0]]:.2f} s its root leaps faster than any robot moves", cure)
    distances_m = clearances.of(qpos)
    rows = min(round(_MOST_AIRBORNE_S / PERIOD_S), len(t))
    afloat = np.convolve(distances_m.min(axis=1) > 0.1, np.ones(rows), "valid")
    if afloat.max() == rows:
        raise InputError(path, f"from {t[afloat.argmax()]:.2f} s the robot hangs in the air", cure)
    distances_m[:, [link for foot in clearances.feet for link in foot]] = np.inf
    touching = np.argwhere(distances_m < _TOUCHING_M)
    if len(touching):
        row, link = touching[0]
        cause = f"at {t[row]:.2f} s {clearances.links[link]} is on the floor, which in training only the soles touch"
        raise InputError(path, cause, cure)
