"""The bodies, shapes and sites of a MuJoCo model, found by name, and the geometry that judging a task needs."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError, suggest
from kinecho.sim.names import ROBOT
from kinecho.spatial import rotations as rot

_Type = mujoco.mjtGeom
_AXES = np.eye(3)
_DOWN = np.array([0.0, 0.0, -1.0])
_TURNS = (np.arange(16) + 0.5) * np.pi / 8
_AROUND = np.c_[np.cos(_TURNS), np.sin(_TURNS), np.zeros(len(_TURNS))]
Mask = NDArray[np.bool_]


class Thing:
    """Solid shapes that go by one name. `data` says where they are, as of its last kinematics."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, body: int, has_geom: Mask, *, is_loose: bool = False
    ) -> None:
        self._model = model
        self._data = data
        self._is_loose = is_loose
        self.body = body
        self.has_geom = has_geom
        """For each of the model's shapes, whether it is one of these."""
        self.geoms: list[int] = np.flatnonzero(has_geom).tolist()

    @property
    def centre(self) -> Array:
        """The centre of mass of a loose object, and the middle of anything else."""
        if self._is_loose:
            return np.array(self._data.subtree_com[self.body])
        return np.asarray(np.mean(self.bounds(), axis=0))

    @property
    def axes(self) -> Array:
        """`R_world_body`."""
        return np.array(self._data.xmat[self.body]).reshape(3, 3)

    def bounds(self, axes: Array = _AXES) -> tuple[Array, Array]:
        """Return the least and the greatest coordinates of its surface, along each column of `axes`."""
        directions = np.vstack([-axes.T, axes.T])
        farthest = np.max([self._reach(geom, directions) for geom in self.geoms], axis=0)
        return -farthest[:3], farthest[3:]

    def is_under(self, point: Array) -> bool:
        """Return whether a point is within its outline, as seen from above."""
        axes = level_axes(self.axes)
        low, high = self.bounds(axes)
        x, y, _ = point @ axes
        return bool(low[0] <= x <= high[0] and low[1] <= y <= high[1])

    def surface_under(self, point: Array) -> float | None:
        """Return the height of its first surface straight below a point, if it has one there."""
        distances = [distance for geom in self.geoms if (distance := self._ray(geom, point, _DOWN)) >= 0.0]
        return float(point[2]) - min(distances) if distances else None

    def widest_part(self) -> "Thing":
        """Return the shape that covers the most ground, and the lowest of any equals: a container's floor."""
        axes = level_axes(self.axes)
        parts = [Thing(self._model, self._data, self.body, np.arange(self._model.ngeom) == geom) for geom in self.geoms]
        sizes = [(high - low, low[2]) for low, high in (part.bounds(axes) for part in parts)]
        ranks = [(round(size[0] * size[1], 5), -bottom) for size, bottom in sizes]
        return parts[ranks.index(max(ranks))]

    def floor_m(self) -> float | None:
        """Return the height of the first surface under the middle of its top: a container's floor, or a lid."""
        low, high = self.bounds()
        return self.surface_under(np.array([*(low + high)[:2] / 2, high[2] + 1e-3]))

    def encloses(self, point: Array) -> bool:
        """Return whether it has walls more than half way round a point, and any floor that it has is below it."""
        if self.surface_under(point) is None and self.floor_m() is not None:
            return False
        walls = sum(any(self._ray(geom, point, way) >= 0.0 for geom in self.geoms) for way in _AROUND)
        return walls > len(_AROUND) / 2

    def _reach(self, geom: int, directions: Array) -> Array:
        """Return the largest `direction @ point` over a shape, for each direction."""
        model = self._model
        local = directions @ self._data.geom_xmat[geom].reshape(3, 3)
        kind = int(model.geom_type[geom])
        if kind == int(_Type.mjGEOM_MESH):
            mesh = model.geom_dataid[geom]
            vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            own = (vertices @ local.T).max(axis=0)
        elif kind in (int(_Type.mjGEOM_PLANE), int(_Type.mjGEOM_HFIELD)):
            own = local @ model.geom_aabb[geom, :3] + np.abs(local) @ model.geom_aabb[geom, 3:]
        else:
            own = _primitive_reach(kind, model.geom_size[geom], local)
        return np.asarray(directions @ self._data.geom_xpos[geom] + own)

    def _ray(self, geom: int, point: Array, direction: Array) -> float:
        """Return the distance along a ray to a shape, or -1 if it misses."""
        model = self._model
        data = self._data
        kind = int(model.geom_type[geom])
        if kind == int(_Type.mjGEOM_MESH):
            return float(mujoco.mj_rayMesh(model, data, geom, point, direction))
        if kind == int(_Type.mjGEOM_HFIELD):
            return float(mujoco.mj_rayHfield(model, data, geom, point, direction))
        size = np.zeros(3) if kind == int(_Type.mjGEOM_PLANE) else model.geom_size[geom]  # A plane has no edge.
        return float(mujoco.mju_rayGeom(data.geom_xpos[geom], data.geom_xmat[geom], size, point, direction, kind))


class Zone:
    """A site: a volume that nothing collides with."""

    has_geom = None

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, site: int) -> None:
        self._model = model
        self._data = data
        self._site = site
        self.body = int(model.site_bodyid[site])

    @property
    def centre(self) -> Array:
        """Its middle."""
        return np.array(self._data.site_xpos[self._site])

    @property
    def axes(self) -> Array:
        """`R_world_site`."""
        return np.array(self._data.site_xmat[self._site]).reshape(3, 3)

    def bounds(self, axes: Array = _AXES) -> tuple[Array, Array]:
        """Return the least and the greatest coordinates of its surface, along each column of `axes`."""
        kind = int(self._model.site_type[self._site])
        reach = _primitive_reach(kind, self._model.site_size[self._site], axes.T @ self.axes)
        return self.centre @ axes - reach, self.centre @ axes + reach

    def is_under(self, point: Array) -> bool:
        """Return whether a point is within its outline, as seen from above."""
        return self.encloses(np.array([*point[:2], self.centre[2]]))

    def encloses(self, point: Array) -> bool:
        """Return whether a point is in it."""
        return bool(mujoco.mj_insideSite(self._model, self._data, self._site, point))


class Things:
    """All that a model has names for. A body's name wins over a shape's, and a shape's over a site's."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.model = model
        self.data = data
        self.is_robot: Mask = model.geom_contype == ROBOT
        self.is_solid: Mask = (model.geom_contype | model.geom_conaffinity) != 0
        self.moves: Mask = (model.body_weldid[model.geom_bodyid] != 0) & self.is_solid & ~self.is_robot
        """These three are by shape."""
        free = model.jnt_bodyid[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]
        own = model.body_rootid[model.geom_bodyid[self.is_robot]]
        self.loose: list[str] = [model.body(body).name for body in free if body not in own]
        """The bodies that only contact holds."""
        movers = (model.body(body).name for body in model.body_weldid[model.geom_bodyid[self.moves]])
        self.jointed: list[str] = [name for name in dict.fromkeys(movers) if name not in self.loose]
        """Those that turn or slide, apart from the robots' links."""
        self.is_loose: Mask = np.isin(model.body_rootid[model.geom_bodyid], [model.body(x).id for x in self.loose])
        self._found: dict[str, Thing | Zone] = {}

    def find(self, name: str) -> Thing | Zone:
        """Return a body with the shapes that it carries, a single shape, or a site."""
        if name not in self._found:
            self._found[name] = self._look_up(name)
        return self._found[name]

    def solid(self, name: str) -> Thing:
        """Return a body or a shape, and refuse a site."""
        found = self.find(name)
        if isinstance(found, Zone):
            raise InputError(name, f"{name!r} is a site, which nothing touches", suggest(name, self.solid_names()))
        return found

    def all_but(self, thing: Thing) -> Thing:
        """Return every solid shape that is neither a robot's nor this thing's."""
        return Thing(self.model, self.data, 0, self.is_solid & ~self.is_robot & ~thing.has_geom)

    def carried_by(self, roots: Sequence[int]) -> Mask:
        """Return which shapes are on these bodies, or on any beyond them."""
        is_carried = np.zeros(self.model.nbody, bool)
        is_carried[list(roots)] = True
        for body in range(1, self.model.nbody):  # Parents come first.
            is_carried[body] |= is_carried[self.model.body_parentid[body]]
        return np.asarray(is_carried[self.model.geom_bodyid] & self.is_solid)

    def mover(self, name: str) -> str | None:
        """Return the body with a joint that carries a thing, or None if the thing is fixed."""
        body = self.model.body_weldid[self.find(name).body]
        return str(self.model.body(body).name) if body else None

    def solid_names(self) -> list[str]:
        """Return the names of the bodies and shapes that can be touched, apart from the robots'."""
        model = self.model
        geoms = np.flatnonzero(self.is_solid & ~self.is_robot)
        bodies = []
        for body in model.geom_bodyid[geoms]:
            while body:
                bodies.append(body)
                body = model.body_parentid[body]
        names = [*(model.body(body).name for body in sorted(set(bodies))), *(model.geom(geom).name for geom in geoms)]
        return [name for name in dict.fromkeys(names) if name]

    def site_names(self) -> list[str]:
        """Return the names of the sites."""
        return [name for site in range(self.model.nsite) if (name := self.model.site(site).name)]

    def _look_up(self, name: str) -> Thing | Zone:
        model = self.model
        body, geom, site = (
            mujoco.mj_name2id(model, kind, name) if isinstance(name, str) and "\0" not in name else -1
            for kind in (mujoco.mjtObj.mjOBJ_BODY, mujoco.mjtObj.mjOBJ_GEOM, mujoco.mjtObj.mjOBJ_SITE)
        )
        if body > 0 and (has_geom := self._geoms_of(body)).any():
            return Thing(model, self.data, body, has_geom, is_loose=name in self.loose)
        if geom >= 0 and self.is_solid[geom]:
            return Thing(model, self.data, int(model.geom_bodyid[geom]), np.arange(model.ngeom) == geom)
        if site >= 0:
            return Zone(model, self.data, site)
        cure = suggest(str(name), [*self.solid_names(), *self.site_names()])
        raise InputError(name, f"nothing in the scene is called {name!r}", cure)

    def _geoms_of(self, body: int) -> Mask:
        """A loose object is all that it carries. A cabinet is not its drawer, unless it has no shape of its own."""
        model = self.model
        carried = self.carried_by([body])
        rigid = carried & (model.body_weldid[model.geom_bodyid] == model.body_weldid[body])
        return carried if model.body(body).name in self.loose or not rigid.any() else rigid


def _primitive_reach(kind: int, size: Array, directions: Array) -> Array:
    """Return how far a shape reaches from its middle along unit directions (n, 3), in its own frame."""
    x, y, z = np.abs(directions.T)
    if kind == int(_Type.mjGEOM_BOX):
        return np.asarray(np.abs(directions) @ size)
    if kind == int(_Type.mjGEOM_ELLIPSOID):
        return np.asarray(np.linalg.norm(directions * size, axis=1))
    if kind == int(_Type.mjGEOM_CYLINDER):
        return np.asarray(size[0] * np.hypot(x, y) + size[1] * z)
    return np.asarray(size[0] + (size[1] if kind == int(_Type.mjGEOM_CAPSULE) else 0.0) * z)


def level_axes(axes: Array) -> Array:
    """Return axes with z up, and x over the most level of these."""
    x, y, _ = min(axes.T, key=lambda axis: abs(axis[2]))
    return rot.to_matrix(rot.from_rpy((0.0, 0.0, float(np.arctan2(y, x)))))
