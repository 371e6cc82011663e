"""A MuJoCo model's shapes as a picture's rows, which follow the model's bodies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.kinematics.formats.surface import Surface
from kinecho.sim.scenery.surfaces import geom_surface
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3
from kinecho.ui.drawing.picture import RGB, WXYZ, XYZ, Colour, Picture

_GHOST = (0, 170, 255)
_GHOST_SKIN_M = 0.003
_SEE_THROUGH = 0.7
"""A shape that is less opaque than this is drawn faintly."""
_PLANE_M = (2.0, 0.002)
"""Half the width of an endless plane, and half of any plane's thickness."""
_UNITS = [(w, x, y, z) for w, x, y, z in np.eye(4).tolist()]
_Kind = mujoco.mjtGeom


class Piece(NamedTuple):
    """One mesh, fixed to a body."""

    body: int
    mesh: str
    T_body_piece: Pose
    scale: Vec3
    colour: Colour
    faint: bool = False


class Solids:
    """Some pieces, as rows that are moved all at once."""

    def __init__(self, pieces: Iterable[Piece], *, ghost: bool = False) -> None:
        """A ghost is faint, blue and a little larger, so that it shows around the solid that it covers."""
        found = defaultdict(list)
        for piece in pieces:
            colour = _GHOST if ghost else piece.colour
            skin_m = _GHOST_SKIN_M if ghost else 0.0
            row = (*piece.T_body_piece.flat(), *np.add(piece.scale, skin_m), *colour, piece.body)
            found[piece.mesh, ghost or piece.faint].append(row)
        table = np.array([row for rows in found.values() for row in rows]).reshape(-1, RGB.stop + 1)
        self._rows = table[:, :-1]
        self._bodies = table[:, -1].astype(np.intp)
        self._turns = np.array([[rot.multiply(unit, tuple(row[WXYZ])) for unit in _UNITS] for row in self._rows])
        ends = np.cumsum([len(rows) for rows in found.values()]).tolist()
        self._spans = {key: slice(end - len(found[key]), end) for key, end in zip(found, ends, strict=True)}

    def draw(
        self,
        picture: Picture,
        data: mujoco.MjData,
        shift: Pose | None = None,
        tints: Mapping[int, Colour] | None = None,
    ) -> None:
        """Add them where `data` has their bodies, then moved by `shift`. `tints` give some bodies another colour."""
        if not self._spans:
            return
        rows = self._rows.copy()
        bodies = self._bodies
        rows[:, XYZ] = data.xpos[bodies] + np.einsum("nij,nj->ni", data.xmat[bodies].reshape(-1, 3, 3), rows[:, XYZ])
        rows[:, WXYZ] = np.einsum("ni,nij->nj", data.xquat[bodies], self._turns)
        if shift is not None:
            rows[:, XYZ] = rows[:, XYZ] @ rot.to_matrix(shift.wxyz).T + shift.xyz
            rows[:, WXYZ] = rows[:, WXYZ] @ np.array([rot.multiply(shift.wxyz, unit) for unit in _UNITS])
        for body, colour in (tints or {}).items():
            rows[bodies == body, RGB] = colour
        for key, span in self._spans.items():
            picture.solids[key].append(rows[span])


def geom_pieces(
    model: mujoco.MjModel, geom: int, body: int, meshes: dict[str, Surface], prefix: str
) -> Iterator[Piece]:
    """Yield what makes up a shape, on `body`. A mesh of its own is added to `meshes`, under a name with `prefix`."""
    T_body_geom = Pose.from_flat([*model.geom_pos[geom].tolist(), *model.geom_quat[geom].tolist()])
    red, green, blue, alpha = geom_rgba(model, geom)
    colour = (round(255 * red), round(255 * green), round(255 * blue))
    for mesh, z_m, scale in _parts(model, geom, meshes, prefix):
        yield Piece(body, mesh, T_body_geom @ Pose((0.0, 0.0, z_m)), scale, colour, alpha < _SEE_THROUGH)


def geom_rgba(model: mujoco.MjModel, geom: int) -> list[float]:
    """Return a shape's colour. As in MuJoCo, its own wins over its material's. A texture gives its mean."""
    material = model.geom_matid[geom]
    rgba = model.geom_rgba[geom]
    if material >= 0 and (rgba == (0.5, 0.5, 0.5, 1.0)).all():
        rgba = model.mat_rgba[material]
    rgba = rgba.clip(0.0, 1.0)
    texture = model.mat_texid[material, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)] if material >= 0 else -1
    if texture >= 0 and model.tex_nchannel[texture] >= 3:
        count = model.tex_height[texture] * model.tex_width[texture]
        pixels = model.tex_data[model.tex_adr[texture] :][: count * model.tex_nchannel[texture]].reshape(count, -1)
        rgba[:3] *= pixels[:: count // 997 + 1, :3].mean(axis=0) / 255
    return list(rgba.tolist())


def _parts(model: mujoco.MjModel, geom: int, meshes: dict[str, Surface], prefix: str) -> list[tuple[str, float, Vec3]]:
    """Return each mesh of a shape, with its place along z and its scale."""
    x, y, z = model.geom_size[geom].tolist()
    kind = _Kind(int(model.geom_type[geom]))
    match kind:
        case _Kind.mjGEOM_BOX:
            return [("box", 0.0, (x, y, z))]
        case _Kind.mjGEOM_ELLIPSOID:
            return [("ball", 0.0, (x, y, z))]
        case _Kind.mjGEOM_SPHERE:
            return [("ball", 0.0, (x, x, x))]
        case _Kind.mjGEOM_CYLINDER:
            return [("rod", 0.0, (x, x, y))]
        case _Kind.mjGEOM_CAPSULE:
            return [("rod", 0.0, (x, x, y)), ("ball", -y, (x, x, x)), ("ball", y, (x, x, x))]
        case _Kind.mjGEOM_PLANE:
            endless_m, thickness_m = _PLANE_M
            is_floor = abs(model.geom_pos[geom, 2]) < 1e-6 and not model.geom_quat[geom, 1:3].any()
            return [] if is_floor else [("box", -thickness_m, (x or endless_m, y or endless_m, thickness_m))]
    name = f"{prefix}{kind.name}{model.geom_dataid[geom]}"
    if name not in meshes:
        meshes[name] = geom_surface(model, geom)
    return [(name, 0.0, (1.0, 1.0, 1.0))]
