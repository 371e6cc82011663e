"""A work station's one placement: finding it, and keeping it in the output folder for the recordings to come."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_json, write_text
from kinecho.base.outputs import Kind, starts_with
from kinecho.base.schema import Document, check_version, validate
from kinecho.batch.shifts.aiming import Pick
from kinecho.batch.shifts.task_scene import TaskScene
from kinecho.batch.shifts.wide_work import Fit, place_most
from kinecho.retarget.placing.arms import Arms
from kinecho.retarget.placing.placement import Pin, Placement, Route, pin_of
from kinecho.retarget.placing.search import find_placement
from kinecho.retarget.placing.stretch import Stretch
from kinecho.rig.planning import rig_arms
from kinecho.rig.rig import Rig
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat, Vec3

VERSION = 1
STATION_FILE = "station.json"
KIND = Kind("a station's placement", lambda path: starts_with(path, b'{"stations":'))
_SAME_STATION_M = 0.3
"""New recordings are of a known station if the middle of their work is this near to the middle of its."""
_CURE = "Delete it, and the work is placed afresh."


@dataclass(slots=True)
class Survey:
    """As much of some recordings as it takes to place them."""

    stretches: list[Stretch] = field(default_factory=list)
    free_tools: list[set[str]] = field(default_factory=list)
    """For each stretch, the arms for which nothing says how the tip is turned in the person's hand."""
    grasping: set[str] = field(default_factory=set)
    cycles: int = 0
    other_tasks: int = 0
    """How many of those are labelled as another task than the rig's."""
    picks: list[Pick] = field(default_factory=list)
    """The first of each of the rest that has one."""

    def add(self, other: "Survey") -> None:
        """Take in another's work."""
        self.stretches += other.stretches
        self.free_tools += other.free_tools
        self.grasping |= other.grasping
        self.cycles += other.cycles
        self.other_tasks += other.other_tasks
        self.picks += other.picks

    @property
    def all_free_tools(self) -> set[str]:
        """The arms whose tool's angle has to be found."""
        return set[str]().union(*self.free_tools)

    @property
    def points(self) -> Array:
        """(n, 3): where the tips go, in the room."""
        return np.vstack([np.zeros((0, 3)), *(rows[:, :3] for each in self.stretches for rows in each.poses.values())])


class Station(Document):
    """Where one room's work lies for the robot."""

    T_room_world: Pose
    """Where the robot stands: the origin of its rig's world, in the room."""
    does_task: bool
    """Whether the work is the rig's task, so that its objects are laid out and the physics judges each cycle."""
    note: str
    """Why it is not, if the rig has a task."""
    resting: str | None
    """The side whose arm rests while the other works, since both hands do not fit and its own only trails."""
    centre: Vec3
    """Of the work, in the room."""
    tools: dict[str, Quat]
    posture: list[float] | None
    routes: list[tuple[list[float], list[list[float]]]]
    """These three are a `Placement`'s."""
    basis: str
    """Stands for the rig and the options that it was found with."""
    recordings: tuple[str, ...] = ()

    @property
    def placement(self) -> Placement:
        """What the planner is given."""
        posture = None if self.posture is None else np.array(self.posture)
        routes = [Route(np.array(t), np.array(q)) for t, q in self.routes]
        return Placement(self.T_room_world.inverse(), self.tools, posture, routes)


class _Stored(Document):
    stations: list[Station]
    version: Literal[1]


def read_stations(folder: Path) -> list[Station]:
    """Return the stations whose work a folder holds."""
    path = folder / STATION_FILE
    if not path.exists():
        return []
    data = read_json(path, _CURE, max_bytes=64 * MIB)
    check_version(data, VERSION, path)
    return validate(_Stored, data, path, _CURE).stations


def keep_station(folder: Path, known: Sequence[Station], station: Station) -> None:
    """Store a station, in the place of any that it shares a recording with."""
    others = [each for each in known if set(each.recordings).isdisjoint(station.recordings)]
    write_text(folder / STATION_FILE, _Stored(version=1, stations=[*others, station]).model_dump_json() + "\n")


def known_station(known: Sequence[Station], basis: str, ids: Collection[str], survey: Survey) -> Station | None:
    """Return the station that some of these recordings were placed at before, or else one at which they were made."""
    usable = [each for each in known if each.basis == basis and survey.all_free_tools <= each.tools.keys()]
    shared = [station for station in usable if not set(station.recordings).isdisjoint(ids)]
    near = [station for station in usable if math.dist(station.centre, _centre(survey)) < _SAME_STATION_M]
    return next(iter(shared + near), None)


@dataclass(frozen=True, slots=True)
class Pinning:
    """What `--table` and `--touch` say."""

    table: float | None = None
    touch: tuple[str, ...] = ()

    def pin(self, rig: Rig) -> Pin:
        """Return what they fix for a rig. Its table is its task's, or else the floor that it stands on."""
        if rig.task_layout is not None and rig.task_layout.furniture:
            return pin_of(self.table, self.touch, rig.config.scene.table_xyz[2])
        if self.table is not None and rig.scenery:
            raise InputError("--table", "nothing says which of the scene's surfaces is the table", "Use --touch.")
        return pin_of(self.table, self.touch)


def place_station(rig: Rig, scene: TaskScene | None, survey: Survey, pinning: Pinning, basis: str) -> Station:
    """Lay the work over the rig's task if it is that task, and otherwise find where the arms do it best."""
    placement = None
    resting = None
    note = ""
    if scene is not None:
        T_world_room, note = _over_task(scene, survey, pinning.pin(rig))
        placement = None if note else Placement(T_world_room, posture=rig.home)
    does_task = placement is not None
    if placement is None and survey.stretches:
        real = rig.for_real()
        fit = _fit(rig_arms(real), survey, pinning.pin(real))
        placement = fit.placement
        resting = fit.resting
    placement = placement or Placement()
    return Station(
        T_room_world=placement.T_room_base,
        does_task=does_task,
        note=note,
        resting=resting,
        centre=_centre(survey),
        tools=dict(placement.tools),
        posture=None if placement.posture is None else placement.posture.tolist(),
        routes=[(route.t.tolist(), route.q.round(4).tolist()) for route in placement.routes],
        basis=basis,
    )


def _fit(arms: Arms, survey: Survey, pin: Pin) -> Fit:
    """If an arm follows both palms and bare wrist tracks, the palms place it. The tracks then get their angle."""
    pairs = list(zip(survey.stretches, survey.free_tools, strict=True))
    mixed = survey.all_free_tools & {name for stretch, free in pairs for name in stretch.poses.keys() - free}
    known = [stretch for stretch, free in pairs if not free & mixed]
    bare = [stretch for stretch, free in pairs if free & mixed]
    if not known or not bare:
        return place_most(arms, survey.stretches, pin, survey.all_free_tools, survey.grasping)
    fit = place_most(arms, known, pin, survey.all_free_tools - mixed, survey.grasping)
    xyz, wxyz = fit.placement.T_base_room
    angled = find_placement(arms, bare, Pin.at_point(rot.ZERO, xyz, rot.to_rpy(wxyz)[2]), mixed)
    return fit._replace(placement=replace(fit.placement, tools={**angled.tools, **fit.placement.tools}))


def _over_task(scene: TaskScene, survey: Survey, pin: Pin) -> tuple[Pose, str]:
    """Return the `T_world_room` that suits the task as far as the pin allows, and why the work is not that task."""
    if 2 * survey.other_tasks >= survey.cycles > 0:
        return Pose(), "it is labelled as another"
    if 2 * len(survey.picks) <= survey.cycles:
        return Pose(), "in most of its cycles, no hand is seen to pick anything up"
    if pin.heading_rad is None:
        xyz, wxyz = scene.fit(survey.picks)
    else:
        xyz, wxyz = rot.ZERO, rot.from_rpy((0.0, 0.0, pin.heading_rad))
    pinned = rot.subtract(pin.p_base, rot.rotate(wxyz, pin.p_room))
    T_world_room = Pose(rot.vec3(np.where(pin.axes, pinned, xyz)), wxyz)
    return T_world_room, scene.objection(survey.picks, T_world_room)


def _centre(survey: Survey) -> Vec3:
    return rot.vec3(np.median(survey.points, axis=0)) if survey.stretches else rot.ZERO
