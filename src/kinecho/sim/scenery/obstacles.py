"""A scene's shapes as the guard's obstacles, and what must be added so that all that is drawn is felt."""

from collections.abc import Iterator
from dataclasses import replace

import mujoco
import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.kinematics.collisions import FLOOR, Obstacle
from kinecho.robots.shapes.capsules import shape_corners
from kinecho.robots.shapes.enclose import box_corners
from kinecho.sim.scenery.furnishing import DRAWN_GROUPS, StandIn
from kinecho.sim.scenery.pieces import convex_hull, field_pieces, hull_obstacle, surface_pieces
from kinecho.sim.scenery.surfaces import field_grid, geom_surface
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_FIXED_COVER_M = 0.002
_MOVING_COVER_M = 0.01
"""A drawn shape needs no solid of its own if it stands no farther than this off one of its body's."""
_THICKNESS_M = 0.0005
_HOLLOW_SHARE = 0.6
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)
_Kind = mujoco.mjtGeom


def drawn(model: mujoco.MjModel) -> Flags:
    """Return whether MuJoCo shows each shape. A shape's own colour, if it states one, wins over its material's."""
    of_material = np.array([*model.mat_rgba[:, 3], 1.0])[model.geom_matid]
    alphas = np.where((model.geom_rgba == _DEFAULT_RGBA).all(axis=1), of_material, model.geom_rgba[:, 3])
    return np.asarray((model.geom_group < DRAWN_GROUPS) & (alphas > 0.0))


class Survey:
    """Goes through a compiled scene's shapes, at its start. Places are in the scene's frame."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.obstacles: list[Obstacle] = []
        self.owners: dict[str, tuple[str, ...]] = {}
        self.felt: list[str] = []
        self.stand_ins: list[StandIn] = []
        """These four are as `Furnishing` describes them."""
        self.unfelt: list[str] = []
        """The fixed shapes that are obstacles only because they are drawn."""
        self.hollow: list[str] = []
        """The fixed meshes that collide, and are drawn as far less than their hull."""
        self._model = model
        self._data = mujoco.MjData(model)
        self._hulls: dict[int, Obstacle] = {}
        mujoco.mj_kinematics(model, self._data)
        is_solid = (model.geom_contype | model.geom_conaffinity) != 0
        is_drawn = drawn(model)
        rigid_bodies = model.body_weldid[model.geom_bodyid]
        for rigid in np.unique(rigid_bodies).tolist():
            solids = np.flatnonzero(is_solid & (rigid_bodies == rigid)).tolist()
            looks = np.flatnonzero(is_drawn & ~is_solid & (rigid_bodies == rigid)).tolist()
            if rigid == 0:
                self.hollow = [model.geom(geom).name for geom in solids if is_drawn[geom] and self._is_hollow(geom)]
                self._survey_fixed(solids, looks)
            elif looks:
                self._survey_moving(solids, looks)

    def _survey_fixed(self, solids: list[int], looks: list[int]) -> None:
        for geom in solids:
            self._add(geom, self._as_obstacles(geom))
        cover = _Cover(self.obstacles, _FIXED_COVER_M)
        solid_count = len(self.obstacles)
        for geom in looks:
            if self._kind(geom) == _Kind.mjGEOM_MESH:
                pieces = self._bare_pieces(geom, cover)
                self._add(geom, [hull_obstacle("", piece) for piece in pieces])
            elif self._is_bare(geom, cover):
                self._add(geom, self._as_obstacles(geom))
        self.unfelt = list(dict.fromkeys(self.owners[shape.name][0] for shape in self.obstacles[solid_count:]))

    def _is_hollow(self, geom: int) -> bool:
        if self._kind(geom) != _Kind.mjGEOM_MESH:
            return False
        vertices, faces, _ = geom_surface(self._model, geom)
        volume = abs(np.linalg.det(vertices[faces]).sum()) / 6.0
        return bool(volume < _HOLLOW_SHARE * convex_hull(shape_corners(self._model, geom)[0]).volume)

    def _survey_moving(self, solids: list[int], looks: list[int]) -> None:
        model = self._model
        cover = _Cover([shape for geom in solids for shape in self._as_obstacles(geom)], _MOVING_COVER_M)
        for geom in looks:
            if self._kind(geom) != _Kind.mjGEOM_MESH:
                self.felt += [model.geom(geom).name] * self._is_bare(geom, cover)
                continue
            body = self._data.body(model.geom_bodyid[geom])
            for piece in self._bare_pieces(geom, cover):
                hull = hull_obstacle("", (piece - body.xpos) @ body.xmat.reshape(3, 3))
                corners = np.add(hull.vertices, hull.T_base_shape.xyz)
                thick = (corners[:, None] + box_corners(np.full(3, _THICKNESS_M))[[0, 3, 5, 6]]).reshape(-1, 3)
                self.stand_ins.append(StandIn(body.name, tuple(map(rot.vec3, thick.round(5)))))

    def _add(self, geom: int, shapes: list[Obstacle]) -> None:
        model = self._model
        owners = [model.geom(geom).name]
        body = model.geom_bodyid[geom]
        while body:
            owners.append(model.body(body).name)
            body = model.body_parentid[body]
        for number, shape in enumerate(shapes, start=1):
            name = owners[0] if len(shapes) == 1 else f"{owners[0]} (piece {number})"
            self.obstacles.append(replace(shape, name=name))
            self.owners[name] = tuple(owners)

    def _kind(self, geom: int) -> mujoco.mjtGeom:
        return _Kind(int(self._model.geom_type[geom]))

    def _pose(self, geom: int) -> Pose:
        placed = self._data.geom(geom)
        return Pose(rot.vec3(placed.xpos), rot.from_matrix(placed.xmat.reshape(3, 3)))

    def _placed(self, geom: int, p_shape_points: Array) -> Array:
        placed = self._data.geom(geom)
        return np.asarray(p_shape_points @ placed.xmat.reshape(3, 3).T + placed.xpos)

    def _as_obstacles(self, geom: int) -> list[Obstacle]:
        """Return a shape as MuJoCo's physics has it: a plane has no edge, and a mesh is its hull."""
        pose = self._pose(geom)
        return [replace(shape, T_base_shape=pose @ shape.T_base_shape) for shape in self._in_own_frame(geom)]

    def _in_own_frame(self, geom: int) -> Iterator[Obstacle]:
        model = self._model
        x, y, z = rot.vec3(model.geom_size[geom])
        asset = int(model.geom_dataid[geom])
        match self._kind(geom):
            case _Kind.mjGEOM_PLANE:
                yield FLOOR
            case _Kind.mjGEOM_BOX:
                yield Obstacle("", Pose(), (x, y, z))
            case _Kind.mjGEOM_SPHERE:
                yield Obstacle("", Pose(), rot.ZERO, x)
            case _Kind.mjGEOM_CAPSULE:
                yield Obstacle("", Pose(), (0.0, 0.0, y), x)
            case _Kind.mjGEOM_CYLINDER:
                yield Obstacle("", Pose(), (x, x, y), solid="cylinder")
            case _Kind.mjGEOM_ELLIPSOID:
                yield Obstacle("", Pose(), (x, y, z), solid="ellipsoid")
            case _Kind.mjGEOM_HFIELD:
                for piece in field_pieces(field_grid(model, asset), -model.hfield_size[asset, 3]):
                    yield hull_obstacle("", piece)
            case _:
                if asset not in self._hulls:
                    self._hulls[asset] = hull_obstacle("", shape_corners(model, geom)[0])
                yield self._hulls[asset]

    def _is_bare(self, geom: int, cover: "_Cover") -> bool:
        """Return whether a shape that is no mesh stands off the solids. Of a plane, only what is drawn counts."""
        kind = self._kind(geom)
        if kind == _Kind.mjGEOM_HFIELD:
            return True
        if kind == _Kind.mjGEOM_PLANE:
            half_sizes = self._model.geom_size[geom] * (1.0, 1.0, 0.0)
            points, radius = box_corners(np.where(half_sizes > 0.0, half_sizes, (100.0, 100.0, 0.0))), 0.0
        else:
            points, radius = shape_corners(self._model, geom)
        return not cover.holds(self._placed(geom, points), np.arange(len(points))[None], radius)[0]

    def _bare_pieces(self, geom: int, cover: "_Cover") -> list[Array]:
        """Return sets of points whose hulls hold those of a mesh's triangles that stand off the solids."""
        p_shape_vertices, faces, _ = geom_surface(self._model, geom)
        vertices = self._placed(geom, p_shape_vertices)
        is_bare = ~cover.holds(vertices, faces)
        return surface_pieces(vertices[faces[is_bare]], vertices[faces]) if is_bare.any() else []


class _Cover:
    """Solids, each grown by a distance."""

    def __init__(self, solids: list[Obstacle], grown_m: float) -> None:
        self._solids = list(solids)
        self._grown_m = grown_m
        self._bounds = np.array([solid.bounds() for solid in solids]).reshape(-1, 2, 3)
        self._bounds += np.array([[-grown_m], [grown_m]])

    def holds(self, points: Array, groups: Indices, radius: float = 0.0) -> Flags:
        """Return whether each group of points is all within one solid, which is convex, and so holds their hull."""
        held = np.zeros(len(groups), bool)
        low, high = self._bounds.transpose(1, 0, 2)
        for index in np.flatnonzero(((low <= points.max(axis=0)) & (points.min(axis=0) <= high)).all(axis=1)):
            is_within = ((low[index] <= points) & (points <= high[index])).all(axis=1)
            is_within[is_within] = self._solids[index].distances(points[is_within]) + radius <= self._grown_m
            held |= is_within[groups].all(axis=1)
        return held
