"""The groups of takes that share a setup, and the columns on which all of them agree."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.datasets.columns import Columns
from kinecho.datasets.naming import Naming, si_naming
from kinecho.datasets.options import ExportOptions
from kinecho.datasets.rig_kinematics import KinematicsReader, RigKinematics
from kinecho.datasets.shape import Shape
from kinecho.episodes.reader import Episode
from kinecho.human.samples import SIDES

_APART = "Export them separately."


class TakeGroup:
    """Takes whose rig had the same settings and was as real. They share their delays and their kinematics."""

    def __init__(self, paths: list[Path], read_kinematics: KinematicsReader) -> None:
        self.paths = paths
        self._read_kinematics = read_kinematics

    @cached_property
    def kinematics(self) -> RigKinematics:
        """Rebuilding a rig takes time, so an export that needs none never asks for it."""
        return self._read_kinematics(Episode(self.paths[0]))

    @cached_property
    def lerobot_naming(self) -> Naming | None:
        """LeRobot's own names and units for the rig, if it has any."""
        return self.kinematics.lerobot_naming()

    @property
    def names_a_gripper(self) -> bool:
        """Whether the rig has a `gripper` table."""
        rig = Episode(self.paths[0]).attached("rig.json")
        return any(rig.get(side, {}).get("gripper") for side in SIDES)


def group_takes(paths: Sequence[Path], read_kinematics: KinematicsReader) -> list[TakeGroup]:
    """Return the takes by setup, the largest group first."""
    groups = defaultdict[object, list[Path]](list)
    for path in paths:
        episode = Episode(path)
        files = episode.files
        groups[episode.info.get("robot"), files.get("rig.json"), files.get("robots.json")].append(path)
    return [TakeGroup(group, read_kinematics) for group in sorted(groups.values(), key=lambda group: -len(group))]


def choose_columns(groups: list[TakeGroup], shape: Shape, options: ExportOptions) -> Columns:
    """Return the columns that the options ask for. Takes that would give one column two meanings are refused."""
    naming = _lerobot_naming(groups, options) or si_naming(shape.rig, shape.joint_names)
    tips = options.asks_for_tips or options.format.names_limbs
    relative = options.asks_for_relative
    if not tips and not relative:
        return Columns(shape=shape, naming=naming, person=options.person)

    first = groups[0]
    for group in groups[1:]:
        if _parts(group.kinematics) != _parts(first.kinematics):
            raise InputError(group.paths[0], f"its tips or grippers are not those of {first.paths[0].name}", _APART)
    kinematics = first.kinematics
    if options.asks_for_tips and not kinematics.tips and not kinematics.grippers:
        raise InputError(
            first.paths[0], "its rig has no wrist, head or gripper table, so no tips", "Export its joints."
        )
    return Columns(
        shape=shape,
        naming=naming,
        kinematics=kinematics,
        tips=tips,
        relative=relative,
        action=options.action,
        person=options.person,
    )


def _lerobot_naming(groups: list[TakeGroup], options: ExportOptions) -> Naming | None:
    """Return LeRobot's own names, if they are asked for or are the default.

    Each robot that LeRobot knows is an arm with a gripper, so by default no other rig is looked at.
    """
    if options.names == "kinecho" or not options.format.takes_lerobot_names:
        return None
    if options.names is None and not all(group.names_a_gripper and group.lerobot_naming for group in groups):
        return None
    first = groups[0]
    for group in groups:
        if group.lerobot_naming is None:
            cure = "Leave out --names. docs/reference/datasets.md lists the rigs that it knows."
            raise InputError(group.paths[0], "LeRobot has no names of its own for its rig", cure)
        if group.lerobot_naming != first.lerobot_naming:
            cause = f"its joints do not have the same values in LeRobot as those of {first.paths[0].name}"
            raise InputError(group.paths[0], cause, f"{_APART} Or add --names kinecho.")
    return first.lerobot_naming


def _parts(kinematics: RigKinematics) -> object:
    return kinematics.tips, kinematics.fingers, {side: gripper.joint for side, gripper in kinematics.grippers.items()}
