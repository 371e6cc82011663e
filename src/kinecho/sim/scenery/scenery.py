"""`Scenery`: all that MJCF files put around a rig's robots, in the world's frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import mujoco

from kinecho.base.errors import InputError
from kinecho.kinematics.collisions import FLOOR, Obstacle, in_tree_order
from kinecho.sim.scenery.furnishing import Furnishing
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_JOINT_KINDS: dict[int, Literal["hinge", "slide"]] = {
    int(mujoco.mjtJoint.mjJNT_HINGE): "hinge",
    int(mujoco.mjtJoint.mjJNT_SLIDE): "slide",
}
_LEVEL = 0.9999
_SAME_HEIGHT_M = 0.001


@dataclass(frozen=True, slots=True)
class SceneJoint:
    """The hinge of a door or the slide of a drawer. Its values are in radians or metres."""

    body: str
    kind: Literal["hinge", "slide"]
    lower: float
    upper: float
    """Both are infinite if it has no range."""
    start: float


class Placed(NamedTuple):
    """A furnishing, and where it stands."""

    furnishing: Furnishing
    T_world_base: Pose
    robot: str | None = None
    """The robot from whose file it was split."""
    prefix: str = ""
    """What goes before each of its names, to tell them from those of the rig's other things."""

    @property
    def owners(self) -> dict[str, tuple[str, ...]]:
        """The furnishing's own, with the prefix."""
        owners = self.furnishing.owners.items()
        return {self.prefix + name: tuple(self.prefix + owner for owner in names) for name, names in owners}

    @property
    def notes(self) -> list[str]:
        """The furnishing's own, and one on the prefix."""
        renamed = f"The rig uses a name of {self.robot}'s furniture, so those names all start with {self.prefix!r}."
        return [*self.furnishing.notes, renamed] if self.prefix else list(self.furnishing.notes)


class Scenery:
    """The rig's scene file, the furniture in its robots' files, and its task's MJCF. It is false if there are none."""

    def __init__(self, parts: Sequence[Placed] = ()) -> None:
        self.parts = tuple(parts)
        self.places = _places(parts)
        """The file that each body, shape and joint comes from, by its name."""
        spec = mujoco.MjSpec()
        self.add_to(spec)
        try:
            self.model = model = spec.compile()
        except ValueError as error:
            cause = f"MuJoCo cannot join it to the rig's other scenery: {' '.join(str(error).split())}"
            raise InputError(parts[-1].furnishing.place, cause, "Give each element a name of its own.") from None
        self.data = mujoco.MjData(model)
        """With `model`, the scenery alone at its start. Only read them."""
        mujoco.mj_kinematics(model, self.data)

        bodies = [model.body(body) for body in range(1, model.nbody)]
        shapes = [model.geom(geom).name for geom in range(model.ngeom)]
        self.names = list(dict.fromkeys(filter(None, [*(body.name for body in bodies), *shapes])))
        """Of every body and shape."""
        self.moving = [body.name for body in bodies if body.jntnum[0]]
        """The bodies that have a joint of any kind."""
        joints = [model.joint(joint) for joint in range(model.njnt)]
        self.objects = [joint.name for joint in joints if joint.type[0] == int(mujoco.mjtJoint.mjJNT_FREE)]
        """Those that are loose. The free joint of each has its name."""
        self.joints = {joint.name: self._joint(joint.id) for joint in joints if joint.type[0] in _JOINT_KINDS}
        self.start_poses = {name: self._start_pose(name) for name in self.moving}

        self.obstacles: list[Obstacle] = in_tree_order([shape for part in parts for shape in _obstacles(part)])
        """What is fixed, as the guard sees it."""
        self.owners = {name: owners for part in parts for name, owners in part.owners.items()}
        """The names by which a collision rule knows each obstacle: its shape's, and those of the bodies around it."""
        grounds = [shape.name for shape in self.obstacles if _is_ground(shape)]
        self.owners |= {name: (*self.owners[name], FLOOR.name) for name in grounds}
        heights_m = [shape.bounds()[1, 2] for shape in self.obstacles if _is_ground(shape)]
        self.has_floor = any(abs(height_m) < _SAME_HEIGHT_M for height_m in heights_m)
        """Whether it has a level plane at z = 0, which then takes the place of the rig's floor."""

    @property
    def notes(self) -> list[str]:
        """Sentences on where it differs from its files."""
        return [note for part in self.parts for note in part.notes]

    def __bool__(self) -> bool:
        return bool(self.parts)

    def add_to(self, spec: mujoco.MjSpec) -> None:
        """Add it to a simulation, whose own floor gives up its name if the scenery has a use for that."""
        if FLOOR.name in self.places and spec.geom(FLOOR.name) is not None:
            spec.geom(FLOOR.name).name = ""
        for part in self.parts:
            part.furnishing.add_to(spec, part.T_world_base, part.prefix)

    def _joint(self, index: int) -> SceneJoint:
        joint = self.model.joint(index)
        lower, upper = joint.range.tolist() if joint.limited[0] else (-math.inf, math.inf)
        body = self.model.body(joint.bodyid[0]).name
        return SceneJoint(body, _JOINT_KINDS[int(joint.type[0])], lower, upper, float(joint.qpos0[0]))

    def _start_pose(self, name: str) -> Pose:
        body = self.data.body(name)
        return Pose.from_flat([*body.xpos.tolist(), *body.xquat.tolist()])


def _places(parts: Sequence[Placed]) -> dict[str, str]:
    places: dict[str, str] = {}
    for furnishing, _, _, prefix in parts:
        names = [prefix + name for name in furnishing.names()]
        for name in names:
            if name in places:
                cause = f"it has a {name!r}, and so does {places[name]}"
                raise InputError(furnishing.place, cause, "Rename one, or give it a name if it has none.")
        places |= dict.fromkeys(names, furnishing.place)
    return places


def _obstacles(part: Placed) -> list[Obstacle]:
    T_world_file = part.T_world_base @ part.furnishing.T_base_file
    return [
        replace(shape, name=part.prefix + shape.name, T_base_shape=T_world_file @ shape.T_base_shape)
        for shape in part.furnishing.obstacles
    ]


def _is_ground(shape: Obstacle) -> bool:
    return shape.half_sizes == FLOOR.half_sizes and rot.rotate(shape.T_base_shape.wxyz, (0.0, 0.0, 1.0))[2] > _LEVEL
