"""What a task can ask of the physics."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError, suggest
from kinecho.human.samples import Side
from kinecho.sim.names import ROBOT
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

if TYPE_CHECKING:
    import mujoco

    from kinecho.sim.tasks.things import Mask, Things

ROBOT_NAME = "robot"
"""What `TaskState.touching` calls any link of any robot."""
STILL_M_S = 0.02
STILL_RAD_S = 0.5
_BEARING = 0.3
"""A contact bears weight if its normal has this much of an upward part."""
_FLUSH_M = 0.002
_ON_SITE_M = 0.01
"""How far above or below a site an object's underside may be, and still be on it."""
_SUNK = 0.25
"""An object that sticks out of a container is in it from this share of the way from its underside to its centre."""
_ONE_VALUE = (2, 3)
"""MuJoCo's numbers for a slide and a hinge."""


class _Contacts(NamedTuple):
    """Where something is touched by anything else."""

    geoms: Indices
    """The other shape."""
    heights_m: Array
    bears: "Mask"
    """Whether the other shape holds it up."""


class TaskState:
    """The simulation at this instant. A name is that of a body or a shape, and where it says so, of a site."""

    def __init__(self, things: "Things") -> None:
        self.things = things
        self.model: mujoco.MjModel = things.model
        self.data: mujoco.MjData = things.data
        """MuJoCo's own model and data, for whatever the methods do not tell. Only read them."""
        self.reached: set[str] = set()
        """The stages that have held since the scene was laid out."""
        self.was_touched = False
        """Whether a robot has touched anything that moves since then."""
        self._loose = {name: self.data.joint(name) for name in things.loose}
        self._geom_names = [_names_of(self.model, geom) for geom in range(self.model.ngeom)]
        self._hands: dict[Side, Mask] = {}
        self._start_heights_m = np.zeros(self.model.nbody)

    def position(self, name: str) -> Vec3:
        """Return where a body, a shape or a site is in the world, in metres."""
        return self.pose(name).xyz

    def pose(self, name: str) -> Pose:
        """Return the pose of a body, a shape or a site in the world, which has the fields `xyz` and `wxyz`."""
        if name in self._loose:
            return Pose.from_flat(self._loose[name].qpos.tolist())
        found = self.things.find(name)
        is_body = self.model.body(found.body).name == name
        return Pose(rot.vec3(self.data.xpos[found.body] if is_body else found.centre), rot.from_matrix(found.axes))

    def speed(self, name: str) -> float:
        """Return how fast it moves, in m/s."""
        if name in self._loose:
            return math.hypot(*self._loose[name].qvel[:3].tolist())
        body = self.things.find(name).body
        angular, linear = self.data.cvel[body].reshape(2, 3)
        lever = self.data.xipos[body] - self.data.subtree_com[self.model.body_rootid[body]]
        return float(np.linalg.norm(linear + np.cross(angular, lever)))

    def joint(self, name: str) -> float:
        """Return the value of a hinge or a slide, in radians or metres."""
        try:
            found = self.model.joint(name)
        except (KeyError, TypeError):
            found = None
        if found is None or found.type[0] not in _ONE_VALUE:
            joints = map(self.model.joint, range(self.model.njnt))
            names = [joint.name for joint in joints if joint.type[0] in _ONE_VALUE and "/" not in joint.name]
            cure = suggest(str(name), names) if names else "Add one to the scene's MJCF."
            raise InputError(name, f"the scene has no hinge or slide called {name!r}", cure)
        return float(self.data.qpos[found.qposadr[0]])

    def touching(self, name: str) -> set[str]:
        """Return the names of all that touches it: "robot", "floor", and the bodies and shapes of the scene."""
        return {other for geom in self._contacts(name).geoms.tolist() for other in self._geom_names[geom]}

    def touches(self, name: str, other: str) -> bool:
        """Return whether two things touch. The second may be "robot"."""
        is_other = self.things.is_robot if other == ROBOT_NAME else self.things.solid(other).has_geom
        return bool(is_other[self._contacts(name).geoms].any())

    def held_by(self, name: str) -> set[Side]:
        """Return the sides whose hands or grippers touch it."""
        geoms = self._contacts(name).geoms
        return {side for side, is_hand in self._hands.items() if is_hand[geoms].any()}

    def is_still(self, name: str) -> bool:
        """Return whether it neither moves nor turns."""
        turning = self.data.cvel[self.things.find(name).body, :3]
        return self.speed(name) < STILL_M_S and math.hypot(*turning.tolist()) < STILL_RAD_S

    def tilt_rad(self, name: str) -> float:
        """Return the angle between its body's z axis and the vertical."""
        return math.acos(min(max(self.things.find(name).axes[2, 2], -1.0), 1.0))

    def distance_m(self, name: str, other: str) -> float:
        """Return the distance between the centres of two things. Either may be a site."""
        return math.dist(self.things.find(name).centre, self.things.find(other).centre)

    def lifted_m(self, name: str) -> float:
        """Return how far above its start a robot carries it. That is 0 while anything else has a part in holding it."""
        things = self.things
        thing = things.solid(name)
        load = thing.has_geom
        while True:  # Whatever is loose and touches it is carried along, or else stands on something.
            others = self._contacts_of(load).geoms
            loose = others[things.is_loose[others]]
            if not len(loose):
                break
            roots = self.model.body_rootid[self.model.geom_bodyid]
            load = load | np.isin(roots, roots[loose])
        if not (len(others) and things.is_robot[others].all()):
            return 0.0
        return max(float(self.data.xipos[thing.body, 2] - self._start_heights_m[thing.body]), 0.0)

    def is_on(self, name: str, other: str) -> bool:
        """Return whether it stands on another thing, with its centre over it. `other` may be a site."""
        thing = self.things.solid(name)
        base = self.things.find(other)
        contacts = self._contacts(name)
        bears = contacts.bears & ~self.things.is_robot[contacts.geoms]
        if not bears.any():
            return False
        lowest_m = contacts.heights_m[bears].min()
        if base.has_geom is None:
            low, high = base.bounds()
            is_borne = low[2] - _ON_SITE_M <= lowest_m <= high[2] + _ON_SITE_M
        else:  # Something that leans on it stands on whatever is lower.
            is_borne = (contacts.heights_m[bears & base.has_geom[contacts.geoms]] < lowest_m + _FLUSH_M).any()
        return bool(is_borne) and base.is_under(thing.centre)

    def is_inside(self, name: str, container: str) -> bool:
        """Return whether it is within a container's walls, or its centre is within a site."""
        thing = self.things.solid(name)
        around = self.things.find(container)
        centre = thing.centre
        if not around.is_under(centre):
            return False
        if around.encloses(centre):
            return True
        underside_m = thing.bounds()[0][2]
        foot = np.array([*centre[:2], underside_m + _SUNK * (centre[2] - underside_m)])
        contacts = self._contacts(name)
        stands_there = (contacts.heights_m[contacts.bears] < foot[2]).any()  # Or else it is perched on the rim.
        return around.has_geom is not None and bool(stands_there) and around.encloses(foot)

    def name_hand(self, side: Side, joints: Sequence[str]) -> None:
        """Say that all beyond these joints is a side's hand. For the simulation, and not for tasks."""
        self._hands[side] = self.things.carried_by([int(self.model.joint(joint).bodyid[0]) for joint in joints])

    def restart(self) -> None:
        """Take this instant as the start. For the simulation, and not for tasks."""
        self.reached = set()
        self.was_touched = False
        self._start_heights_m = self.data.xipos[:, 2].copy()

    def note_touch(self) -> None:
        """Bring `was_touched` up to date. For the simulation, and not for tasks."""
        if not self.was_touched:
            pairs = self.data.contact.geom
            self.was_touched = bool((self.things.is_robot[pairs] & self.things.moves[pairs[:, ::-1]]).any())

    def _contacts(self, name: str) -> _Contacts:
        return self._contacts_of(self.things.solid(name).has_geom)

    def _contacts_of(self, has_geom: "Mask") -> _Contacts:
        contacts = self.data.contact
        pairs = contacts.geom
        is_own = has_geom[pairs]
        rows = np.flatnonzero(is_own[:, 0] != is_own[:, 1])
        is_first = is_own[rows, 0]
        upward = np.where(is_first, -1.0, 1.0) * contacts.frame[rows, 2]  # A normal points from the first shape.
        return _Contacts(pairs[rows, is_first.astype(np.intp)], contacts.pos[rows, 2], upward > _BEARING)


def _names_of(model: "mujoco.MjModel", geom: int) -> tuple[str, ...]:
    """Return the names by which a task knows a shape: its body's, its own if it has one, and its moving body's."""
    if model.geom_contype[geom] == ROBOT:
        return (ROBOT_NAME,)
    body = model.geom_bodyid[geom]
    bodies = [model.body(each).name for each in (body, model.body_weldid[body]) if each]  # Body 0 is the world.
    return tuple(name for name in (*bodies, model.geom(geom).name) if name)
