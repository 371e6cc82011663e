"""Turning a scene's XML into a `Furnishing`, or saying by name what in it cannot be used."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase

import mujoco
import numpy as np

from kinecho.base.errors import InputError
from kinecho.kinematics.description import Description
from kinecho.kinematics.formats.elements import children, set_compiler, to_text
from kinecho.sim.scenery.assets import AssetFiles
from kinecho.sim.scenery.elements import THINGS, SceneXml
from kinecho.sim.scenery.furnishing import Furnishing
from kinecho.sim.scenery.obstacles import Survey

MAX_SHAPES = 2000
"""Of one file: its geoms, its bodies and its sites, each."""
MAX_OBSTACLES = 4000
MAX_MOVING = 200
"""Bodies that have a joint."""
MAX_NAME = 100
_FARTHEST_M = 1000.0
_SUNK_M = 0.005
_LISTED = 4
_LEAVE_OUT = "Delete it, or list it in scene.leave_out."
_SOFT = ("flexcomp", "flex", "composite")
_SECTIONS_LEFT_OUT = ("option", "size", "visual", "statistic", "custom", "sensor", "keyframe", "actuator", "extension")
_ELEMENTS_LEFT_OUT = ("camera", "light", "skin")


def is_called(name: str, pattern: str) -> bool:
    """Return whether a name is the one given, or fits it as a pattern with `*`."""
    return name == pattern or fnmatchcase(name, pattern)


def open_scene(description: Description) -> SceneXml:
    """Return a file's XML, if it is MJCF of a size that can be worked with."""
    xml = SceneXml(description)
    if any(root.tag != "mujoco" for root in xml.roots):
        raise InputError(xml.place, "a scene must be MJCF, and this is or attaches a URDF", "Save it from MuJoCo.")
    for tag in ("geom", "body", "site"):
        if xml.count(tag) > MAX_SHAPES:
            cause = f"it has {xml.count(tag):,} <{tag}> elements, over the limit of {MAX_SHAPES:,}"
            raise InputError(xml.place, cause, "Keep only what is within the robot's reach or its cameras' sight.")
    return xml


def leave_out(xml: SceneXml, patterns: Sequence[str]) -> tuple[SceneXml, list[str]]:
    """Return a scene without the things of these names, and their names."""
    things = {}
    for element in xml.root.iter():
        name = element.get("name") or element.get("prefix")
        if name and element.tag in (*THINGS, "flex") and any(is_called(name, pattern) for pattern in patterns):
            things[element] = name
    return xml.without(things), list(things.values())


def read_furnishing(
    xml: SceneXml, description: Description, patterns: Sequence[str] = (), left_out: Sequence[str] = ()
) -> Furnishing:
    """Read the files that a scene uses, and find its obstacles. `xml` is what is left of `description`.

    `leave_out` has been given the `patterns`, and found `left_out`. Here they also meet the names that kinecho gives.
    """
    _check_elements(xml)
    motors = [motor for root in xml.roots for motor in root.findall("actuator/*")]
    files = AssetFiles(description)
    for root in xml.roots:
        files.locate(root)
        _strip(root)
    attached = {name: to_text(root) for name, root in xml.attached.items()}
    furnishing = Furnishing(place=xml.place, xml=to_text(xml.root), attached=attached)
    with _blaming(furnishing):
        spec = furnishing.as_written()
        names = (item.name for item in (*spec.bodies[1:], *spec.geoms))
        more = [name for name in names if any(is_called(name, pattern) for pattern in patterns)]
        furnishing = replace(furnishing, left_out=(*left_out, *more))
        spec = furnishing.as_written()
        assets, shells = files.read(spec)
        model = spec.compile()
    _check_model(model, xml.place)
    survey = Survey(model)
    if len(survey.obstacles) + len(survey.stand_ins) > MAX_OBSTACLES:
        cause = f"its shapes take over {MAX_OBSTACLES:,} convex pieces to cover"
        raise InputError(xml.place, cause, "Give its visual meshes collision geoms, or use scene.leave_out.")
    noted = {
        "The scene's motors are switched off, so that their joints move freely: {}.": [
            motor.get("name") or motor.get("joint") or motor.tag for motor in motors
        ],
        "Textures are missing or not PNG, and plain colours stand in: {}.": files.lost_textures,
        "These meshes are hollow, but MuJoCo and the guard take each as its convex hull: {}.": survey.hollow,
        "The file only draws these, and kinecho keeps the robots off them all the same: {}.": survey.unfelt,
        "The file puts these loose objects inside something, which will throw them out: {}.": _sunk(model),
    }
    return replace(
        furnishing,
        assets=assets,
        shells=tuple(shells),
        obstacles=tuple(survey.obstacles),
        owners=survey.owners,
        felt=tuple(survey.felt),
        stand_ins=tuple(survey.stand_ins),
        notes=tuple(note.format(_listed(names)) for note, names in noted.items() if names),
    )


def _check_elements(xml: SceneXml) -> None:
    """Refuse what could be drawn but not felt, and whatever would run a plugin."""
    for root in xml.roots:
        for parent in root.iter():
            for element in parent:
                name = element.get("name") or element.get("prefix") or parent.get("name", "")
                if element.tag in _SOFT:
                    cause = f"{name!r} is a soft body (<{element.tag}>), which is neither simulated nor guarded"
                    raise InputError(xml.place, cause, _LEAVE_OUT)
                needs_plugin = element.tag == "plugin" and parent.tag in ("body", "geom")
                if needs_plugin or (element.tag == "geom" and element.get("type") == "sdf"):
                    raise InputError(xml.place, f"{name!r} needs a MuJoCo plugin, and none is run", _LEAVE_OUT)


def _sunk(model: mujoco.MjModel) -> list[str]:
    """Return the loose objects that start within another thing."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    roots = model.body_rootid[model.geom_bodyid[data.contact.geom[data.contact.dist < -_SUNK_M]]]
    loose = model.jnt_bodyid[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]
    return [model.body(body).name for body in np.intersect1d(roots[roots[:, 0] != roots[:, 1]], loose)]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(map(repr, names[:_LISTED])) + more


def _strip(root: ET.Element) -> None:
    """Take out the settings, lights and cameras, in whose place the rig has its own."""
    set_compiler(root)
    for compiler in root.findall("compiler"):
        for retired in ("convexhull", "exactmeshinertia"):
            compiler.attrib.pop(retired, None)
    root[:] = [section for section in root if section.tag not in _SECTIONS_LEFT_OUT]
    for tag in _ELEMENTS_LEFT_OUT:
        for parent, element in list(children(root, tag)):
            parent.remove(element)


@contextmanager
def _blaming(furnishing: Furnishing) -> Iterator[None]:
    """Turn MuJoCo's complaint into one that quotes the element, since its line numbers are those of our own text."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        cause = " ".join(str(error).removeprefix("XML ").removeprefix("Error: ").split())
        line = re.search(r"line (\d+)", cause)
        lines = furnishing.xml.splitlines()
        quoted = lines[int(line[1]) - 1].strip() if line and 0 < int(line[1]) <= len(lines) else ""
        cause = re.sub(r",? (id|line) -?\d+", "", cause)
        cure = f"Correct it in: {quoted:.200}" if quoted and not furnishing.attached else "Correct that element."
        raise InputError(furnishing.place, f"MuJoCo cannot load it: {cause}", cure) from None


def _check_model(model: mujoco.MjModel, place: str) -> None:
    moving = np.count_nonzero(model.body_jntnum)
    if moving > MAX_MOVING:
        cause = f"it has {moving} moving bodies, over the limit of {MAX_MOVING}"
        raise InputError(place, cause, "Fix in place those that the robot need not move.")
    named = ((model.body, model.nbody), (model.geom, model.ngeom), (model.joint, model.njnt))
    for name in (item(index).name for item, count in named for index in range(count)):
        if len(name) > MAX_NAME or not name.isprintable():
            cause = f"the name {name!r:.60} is over {MAX_NAME} characters long, or has one that cannot be printed"
            raise InputError(place, cause, "Rename it.")
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    figures = np.hstack([data.geom_xpos, data.geom_xmat, model.geom_size])
    for geom in np.flatnonzero(~(np.abs(figures) <= _FARTHEST_M).all(axis=1)):
        cause = f"the place or size of {model.geom(geom).name!r} is no number, or is over {_FARTHEST_M:g} m"
        raise InputError(place, cause, "Give it in metres.")
    solid_trees = model.body_rootid[model.geom_bodyid[(model.geom_contype | model.geom_conaffinity) != 0]]
    for body in model.jnt_bodyid[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]:
        if body not in solid_trees:
            cause = f"{model.body(body).name!r} is loose, but has no shape that collides, so it would fall for ever"
            raise InputError(place, cause, "Give one of its geoms a contype, or list it in scene.leave_out.")
