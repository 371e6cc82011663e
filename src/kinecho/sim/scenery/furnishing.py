"""One file's worth of scenery, with its meshes and textures, so that it needs nothing from the disk."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

import mujoco
import numpy as np

from kinecho.kinematics.collisions import Obstacle
from kinecho.kinematics.formats.assets import HIDDEN_GROUP
from kinecho.sim.names import ROBOT, SCENE
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

DRAWN_GROUPS = 3
"""MuJoCo draws the shapes of the groups below this."""
_OWN_BITS = 2
_FILE_BITS = 2**29 - 1
"""A file's contact bits are moved up, past kinecho's own."""
_DEFAULT_CONTACT = ((0.02, 1.0), (0.9, 0.95, 0.001, 0.5, 2.0), 0)

warnings.filterwarnings("ignore", "Attaching a spec with an empty prefix")  # It concerns saving, which is never done.
warnings.filterwarnings("ignore", "Attaching a child without asset dict")  # The parent is given the child's assets.


class Asset(NamedTuple):
    """A mesh, a texture or a height field, in a format that MuJoCo reads."""

    suffix: str
    content: bytes

    @property
    def name(self) -> str:
        """A file name that no other content has."""
        return hashlib.sha256(self.content).hexdigest()[:24] + self.suffix


class StandIn(NamedTuple):
    """A hull by which a robot feels part of a moving body that its file only draws."""

    body: str
    vertices: tuple[Vec3, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Furnishing:
    """What a scene's file, a robot's file or a task puts around the robots. Places are in the file's frame."""

    place: str
    """Where it came from, for messages."""
    xml: str
    attached: Mapping[str, str] = field(default_factory=dict)
    """The text of each `<model>` asset, by the file name that `xml` uses."""
    assets: Mapping[str, Asset] = field(default_factory=dict)
    """Those that are used, by the file name that `xml` uses."""
    shells: tuple[str, ...] = ()
    """The meshes that enclose no volume."""
    obstacles: tuple[Obstacle, ...] = ()
    """What is fixed, as the guard sees it."""
    owners: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each obstacle, the names of its shape and of the bodies that hold that."""
    felt: tuple[str, ...] = ()
    """Shapes on moving bodies that the file only draws, and that robots touch all the same."""
    stand_ins: tuple[StandIn, ...] = ()
    left_out: tuple[str, ...] = ()
    """The names of what the rig has taken out of it."""
    notes: tuple[str, ...] = ()
    """Sentences on where it differs from its file."""
    T_base_file: Pose = Pose()  # noqa: RUF009
    """Its frame, in that of the robot or of the scene that it came with."""

    def as_written(self) -> mujoco.MjSpec:
        """Return it with a name for everything, and with only the assets that it uses. Their files are not yet set."""
        texts = {name: xml.encode() for name, xml in self.attached.items()}
        spec = mujoco.MjSpec.from_string(self.xml, include=texts)
        for body in spec.worldbody.bodies:
            if body.mocap and not any(map(_is_solid, body.find_all("geom"))):
                spec.delete(body)  # It marks a controller's target.
            else:
                body.mocap = False
        for item in [*spec.keys, *spec.actuators]:
            spec.delete(item)
        _name_everything(spec)
        for name in self.left_out:
            for item in filter(None, [spec.body(name) or spec.geom(name)]):
                spec.delete(item)
        _drop_unused_assets(spec)
        return spec

    def names(self) -> list[str]:
        """Return the names of its bodies, shapes and joints."""
        spec = self.as_written()
        return list(dict.fromkeys(item.name for item in (*spec.bodies[1:], *spec.geoms, *spec.joints)))

    def add_to(self, scene: mujoco.MjSpec, T_world_base: Pose, prefix: str) -> None:
        """Add it to a simulation. Its bodies, shapes, sites and joints keep their names, after `prefix`."""
        spec = self.as_written()
        for name in self.shells:
            spec.mesh(name).inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        self._hand_over_assets(spec, scene)
        _set_contacts(spec, self.felt)
        for number, (body, vertices) in enumerate(self.stand_ins):
            mesh = spec.add_mesh(name=f"stand-in {number}", uservert=np.ravel(vertices).tolist(), scale=(1, 1, 1))
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
            _add_stand_in(spec.body(body), mesh)
        _set_apart(spec, f"scenery {len(scene.frames)}/")
        spec.option = scene.option  # The simulation's settings win in any case, and MuJoCo would warn of each.
        spec.visual = scene.visual
        T_world_file = T_world_base @ self.T_base_file
        frame = scene.worldbody.add_frame(pos=T_world_file.xyz, quat=T_world_file.wxyz)
        with _quietly():
            scene.attach(spec, prefix=prefix, frame=frame)

    def _hand_over_assets(self, spec: mujoco.MjSpec, scene: mujoco.MjSpec) -> None:
        names = {key: asset.name for key, asset in self.assets.items()}
        scene.assets = {**scene.assets, **{names[key]: asset.content for key, asset in self.assets.items()}}
        for item in asset_users(spec):
            item.file = names.get(PurePath(item.file).name, "")
        for texture in spec.textures:
            texture.cubefiles = [names.get(PurePath(file).name, "") for file in texture.cubefiles]


def asset_users(spec: mujoco.MjSpec) -> list[Any]:
    """Return the meshes, textures and height fields, each of which may have a `file`."""
    return [*spec.meshes, *spec.textures, *spec.hfields]


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep MuJoCo from printing a warning, and from writing it to a log in the working directory."""
    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(before)


def _is_solid(geom: mujoco.MjsGeom) -> bool:
    return bool(geom.contype or geom.conaffinity)


def _name_everything(spec: mujoco.MjSpec) -> None:
    """Call what has no name after the body that holds it, as in `cabinet.shape2`. A free joint has its body's name."""
    for body in spec.bodies:
        prefix = "" if body.name == "world" else f"{body.name}."
        for word, items in (("body", body.bodies), ("shape", body.geoms), ("joint", body.joints)):
            for number, item in enumerate((item for item in items if not item.name), start=1):
                item.name = f"{prefix}{word}{number}"
        for joint in body.joints:
            if joint.type == mujoco.mjtJoint.mjJNT_FREE and joint.name != body.name:
                joint.name = body.name


def _drop_unused_assets(spec: mujoco.MjSpec) -> None:
    geoms = spec.geoms
    for site in spec.sites:
        site.material = ""
    for tendon in spec.tendons:
        tendon.material = ""
    _keep(spec, spec.meshes, {geom.meshname for geom in geoms})
    _keep(spec, spec.hfields, {geom.hfieldname for geom in geoms})
    _keep(spec, spec.materials, {item.material for item in (*geoms, *spec.meshes)})
    _keep(spec, spec.textures, {name for material in spec.materials for name in material.textures} - {""})


def _keep(spec: mujoco.MjSpec, items: list[Any], names: set[str]) -> None:
    for item in items:
        if item.name not in names:
            spec.delete(item)


def _set_contacts(spec: mujoco.MjSpec, felt: tuple[str, ...]) -> None:
    """Have each solid shape touch the robots and the rig's own things, and its file's other shapes as before."""
    for body in spec.bodies:
        moves = _moves(body)
        for geom in body.geoms:
            if _is_solid(geom):
                is_plane = geom.type == mujoco.mjtGeom.mjGEOM_PLANE  # Like the rig's floor, it is left to the guard.
                geom.contype = (geom.contype & _FILE_BITS) << _OWN_BITS | SCENE
                geom.conaffinity = (geom.conaffinity & _FILE_BITS) << _OWN_BITS | (0 if is_plane else ROBOT)
            elif geom.name in felt:
                geom.conaffinity = ROBOT
            elif geom.group >= DRAWN_GROUPS:
                geom.group = HIDDEN_GROUP
            if moves and (tuple(geom.solref), tuple(geom.solimp), geom.priority) == _DEFAULT_CONTACT:
                _make_graspable(geom)


def _moves(body: mujoco.MjsBody) -> bool:
    return body.name != "world" and (bool(body.joints) or _moves(body.parent))


def _make_graspable(geom: mujoco.MjsGeom) -> None:
    """MuJoCo's default contact is so soft that fingers sink in, and lets a pinched object spin."""
    geom.priority = 1
    geom.solref = (0.005, 1.0)
    geom.solimp = (0.95, 0.99, 0.001, 0.5, 2.0)
    if geom.condim == 3:
        geom.condim = 4


def _add_stand_in(body: mujoco.MjsBody, mesh: mujoco.MjsMesh) -> None:
    """Every setting that the file's defaults could spoil is given."""
    geom = body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, pos=(0, 0, 0), quat=(1, 0, 0, 0))
    geom.mass = 0.0
    geom.group = HIDDEN_GROUP
    geom.material = ""
    geom.contype = 0
    geom.conaffinity = ROBOT
    _make_graspable(geom)


def _set_apart(spec: mujoco.MjSpec, prefix: str) -> None:
    """Rename the assets, so that two files may each have a material called `wood`."""

    def renamed(name: str) -> str:
        return name and prefix + name

    for item in [*asset_users(spec), *spec.materials]:
        item.name = renamed(item.name)
    for geom in spec.geoms:
        geom.meshname = renamed(geom.meshname)
        geom.hfieldname = renamed(geom.hfieldname)
    for item in [*spec.geoms, *spec.meshes]:
        item.material = renamed(item.material)
    for material in spec.materials:
        material.textures = list(map(renamed, material.textures))
