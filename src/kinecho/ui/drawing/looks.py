"""How a model is drawn: its robots as their makers drew them, or as the shapes that collide."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import mujoco
import numpy as np

from kinecho.base.errors import InputError
from kinecho.kinematics.description import Description
from kinecho.kinematics.formats.urdf import LOST_LOOKS, LOST_SHAPE
from kinecho.robots.shapes.bones import add_bones, own_shapes
from kinecho.ui.drawing.shapes import SHAPES
from kinecho.ui.drawing.solids import Piece, Solids, geom_pieces, geom_rgba

_COLLISION_GREEN = (120, 178, 150)
_FIRST_UNSEEN_GROUP = 3
"""MuJoCo draws the groups below this one. Makers put collision shapes in it."""
_SCENE = "scene:"
"""What the names of the meshes that are no robot's begin with."""
_NAMED = 3
_CURE = "Name their folder with `kinecho view --meshes`."


class Looks:
    """The pieces to draw on each body of a model that is posed elsewhere."""

    def __init__(self, posed: mujoco.MjModel, robots: Mapping[str, Description]) -> None:
        """`robots` are those in the model, by what their bodies' names begin with, such as `left_arm/`."""
        self.meshes = dict(SHAPES)
        self._visual: dict[int, list[Piece]] = {}
        self._collision: dict[int, list[Piece]] = {}
        bodies = {posed.body(body).name: body for body in range(posed.nbody)}
        compiled: dict[Description, tuple[str, _RobotShapes]] = {}
        for prefix, description in robots.items():
            if description not in compiled:
                compiled[description] = prefix, _RobotShapes(description)
            mesh_prefix, shapes = compiled[description]
            for own in range(1, shapes.model.nbody):
                body = bodies.get(prefix + shapes.model.body(own).name)
                if body is not None:
                    self._add(shapes.model, body, shapes.visual[own], own_shapes(shapes.model, own), mesh_prefix)
            if not prefix:  # A lone robot's file may hold more than the robot.
                self._add(shapes.model, 0, _seen(shapes.model, 0), own_shapes(shapes.model, 0), mesh_prefix)
        for body in set(range(posed.nbody)).difference(self._visual):
            self._add(posed, body, _seen(posed, body), own_shapes(posed, body), _SCENE)
        names = defaultdict[str, list[str]](list)
        for prefix, description in robots.items():
            for note in compiled[description][1].notes:
                names[note].append(prefix.rstrip("/") or "The robot")
        self.notes = [f"{', '.join(about)}: {note}" for note, about in names.items()]
        """What is not drawn as its maker drew it, and why."""

    def solids(self, bodies: Collection[int], *, collision: bool = False, ghost: bool = False) -> Solids:
        """Return some bodies' visual shapes, or else their collision shapes."""
        pieces = self._collision if collision else self._visual
        return Solids([piece for body in sorted(bodies) for piece in pieces[body]], ghost=ghost)

    def _add(
        self, model: mujoco.MjModel, body: int, visual: Sequence[int], collision: Sequence[int], prefix: str
    ) -> None:
        is_link = bool(body) and prefix != _SCENE  # Makers often leave a robot see-through, to check its shapes.

        def pieces(geoms: Sequence[int]) -> list[Piece]:
            return [piece for geom in geoms for piece in geom_pieces(model, geom, body, self.meshes, prefix)]

        self._visual[body] = [piece._replace(faint=piece.faint and not is_link) for piece in pieces(visual)]
        self._collision[body] = [
            piece._replace(colour=_COLLISION_GREEN, faint=False) if is_link else piece for piece in pieces(collision)
        ]


def with_meshes(description: Description, folders: Sequence[Path]) -> Description:
    """Return a description whose folder is the one, its own or among these, in which most of its meshes are found."""
    if not folders:
        return description
    candidates = [description, *(replace(description, folder=folder) for folder in folders)]
    return max(candidates, key=lambda candidate: sum(map(bool, candidate.mesh_files().values())))


class _RobotShapes:
    """One robot's file, compiled with all its visual meshes, and what to draw of each of its bodies."""

    def __init__(self, description: Description) -> None:
        self.notes: list[str] = []
        spec, real = description.compiled(meshes=False)
        try:
            spec, real = description.compiled(visuals=[body.name for body in spec.bodies])
        except InputError as error:  # A mesh that nothing else has needed must not keep a page from opening.
            self.notes.append(f"its meshes are not drawn. {error}")
        boned = add_bones(spec, real)
        self.model = spec.compile() if boned else real
        self.visual: dict[int, list[int]] = {}
        has_meshes = any(_is_mesh(real, geom) for body in range(real.nbody) for geom in _seen(real, body))
        stand_ins = []
        for body in spec.bodies[1:]:
            seen = _link_looks(self.model, body.id, real.body_geomnum[body.id])
            is_bare = body.info in (LOST_LOOKS, LOST_SHAPE) and not any(_is_mesh(self.model, geom) for geom in seen)
            if is_bare or (not has_meshes and (not seen or body.name in boned)):
                seen = sorted({*seen, *own_shapes(self.model, body.id)})
                if seen and (is_bare or body.name in boned):
                    stand_ins.append(body.name)
            self.visual[body.id] = seen
        if not self.notes:
            self.notes += _missing_meshes(description)
        if stand_ins:
            self.notes.append(f"plain shapes stand in for {_listed(stand_ins, 'link', 'links')}.")
        elif not has_meshes and not self.notes:
            self.notes.append("the model has no meshes, so plain shapes stand in for the real parts.")


def _link_looks(model: mujoco.MjModel, body: int, own_count: int) -> list[int]:
    """Return what a link looks like. Beside a visual mesh, a primitive that collides is no part of that.

    Its first `own_count` shapes are its file's, and any others are stand-ins.
    """
    seen = [geom for geom in _seen(model, body) if geom < model.body_geomadr[body] + own_count]
    visual = [geom for geom in seen if not (model.geom_contype[geom] or model.geom_conaffinity[geom])]
    drawn_meshes = {model.geom_dataid[geom] for geom in visual if _is_mesh(model, geom)}
    if not drawn_meshes:
        return seen
    return visual + [geom for geom in seen if _is_mesh(model, geom) and model.geom_dataid[geom] not in drawn_meshes]


def _seen(model: mujoco.MjModel, body: int) -> list[int]:
    """Return the shapes of a body that MuJoCo itself would draw."""
    geoms = np.flatnonzero((model.geom_bodyid == body) & (model.geom_group < _FIRST_UNSEEN_GROUP))
    return [geom for geom in geoms.tolist() if geom_rgba(model, geom)[3] > 0.0]


def _is_mesh(model: mujoco.MjModel, geom: int) -> bool:
    return int(model.geom_type[geom]) == int(mujoco.mjtGeom.mjGEOM_MESH)


def _missing_meshes(description: Description) -> list[str]:
    missing = [PurePosixPath(name).name for name, path in description.mesh_files().items() if path is None]
    if not missing:
        return []
    meshes = _listed(missing, "mesh", "meshes")
    folder = description.folder
    if folder is None:
        return [f"this file does not say where to find {meshes}. {_CURE}"]
    if not folder.is_dir():
        return [f"its folder has moved from {folder}, and with it {meshes}. {_CURE}"]
    return [f"{folder} lacks {meshes}: moved, missing, or in a format that is not read. {_CURE}"]


def _listed(names: list[str], one: str, several: str) -> str:
    more = ", …" if len(names) > _NAMED else ""
    return f"{len(names)} {one if len(names) == 1 else several} ({', '.join(names[:_NAMED])}{more})"
