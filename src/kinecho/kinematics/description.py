"""A robot's URDF or MJCF, loaded by MuJoCo as it is: with its meshes or without."""

import math
import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import mujoco

from kinecho.base.errors import InputError, suggest
from kinecho.base.files import MIB, read_text

MAX_BYTES = 32 * MIB
MAX_FILES = 256
MAX_DEPTH = 256
_MESH_SUFFIXES = {".stl", ".obj", ".msh"}
_SPEED_PREFIX = "max_speed:"


@dataclass(frozen=True)
class Description:
    """A robot file's text with its includes written in, so that an episode can carry it.

    Meshes stay outside. They never change the kinematics, and shapes whose mesh cannot be had are left out.
    """

    place: str
    """Where it came from, for messages."""
    xml: str
    folder: Path | None = None
    """Where to look for meshes."""
    attached: dict[str, str] = field(default_factory=dict)
    """The text of each `<model>` asset of an MJCF, by the file name that `xml` uses."""

    @staticmethod
    def read(path: Path) -> "Description":
        attached: dict[str, str] = {}
        root = _Flattener(attached).read(path)
        if root.tag not in ("robot", "mujoco"):
            raise InputError(path, f"its top element is <{root.tag}>", "Give a URDF (<robot>) or an MJCF (<mujoco>).")
        if any("xacro" in element.tag for element in root.iter()):
            raise InputError(path, "it still holds xacro macros", "Expand them first: xacro FILE > robot.urdf")
        return Description(str(path), ET.tostring(root, encoding="unicode"), path.resolve().parent, attached)

    def spec(self, *, meshes: bool = True) -> mujoco.MjSpec:
        """Return a new, editable MuJoCo model that is known to compile."""
        try:
            return self._spec(self.folder if meshes else None)
        except ValueError as error:
            if isinstance(error, InputError):
                raise
            if meshes and self.folder is not None:  # Perhaps a mesh that MuJoCo cannot read, such as a text STL.
                return self.spec(meshes=False)
            cause = " ".join(str(error).removeprefix("XML ").removeprefix("Error: ").split())
            cause = re.sub(r",? line \d+", "", cause)  # MuJoCo counts the lines of our rewritten text.
            raise InputError(self.place, f"MuJoCo cannot load it: {cause}", "Correct that element.") from None

    def speed_limits(self) -> dict[str, float]:
        """Return the speed limits that the file states: URDF's own, or MJCF numerics named `max_speed:JOINT`."""
        root = _parse(self.xml, self.place)
        stated = {j.get("name", ""): lim.get("velocity") for j in root.findall("joint") for lim in j.findall("limit")}
        for numeric in root.findall("custom/numeric"):
            if (name := numeric.get("name", "")).startswith(_SPEED_PREFIX):
                stated[name.removeprefix(_SPEED_PREFIX)] = numeric.get("data")
        try:
            return {name: float(text) for name, text in stated.items() if text and 0.0 < float(text) < math.inf}
        except ValueError as error:
            raise InputError(self.place, f"a speed limit is not a number ({error})", "Correct it.") from None

    def _spec(self, folder: Path | None) -> mujoco.MjSpec:
        def prepared(xml: str, folder: Path | None) -> str:
            root = _parse(xml, self.place)
            if root.tag == "robot":
                _check_urdf(root, self.place)
                _prepare_urdf(root, folder)
            else:
                _prepare_mjcf(root, folder)
            return ET.tostring(root, encoding="unicode")

        attached = {name: prepared(xml, None).encode() for name, xml in self.attached.items()}
        spec = mujoco.MjSpec.from_string(prepared(self.xml, folder), include=attached)
        spec.compile()
        return spec


def _parse(text: str, place: object) -> ET.Element:
    if "<!ENTITY" in text:
        raise InputError(place, "it defines XML entities, which are not read", "Write their values in.")
    body = text.lstrip()
    try:
        root = ET.fromstring(body)
    except ET.ParseError as error:
        line = error.position[0] + text[: len(text) - len(body)].count("\n")
        cause = f"this is not well-formed XML ({str(error).partition(':')[0]})"
        raise InputError(f"{place}, line {line}", cause, "Give a whole URDF or MJCF file.") from None
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise InputError(place, f"its elements nest over {MAX_DEPTH} deep", "Check that it is a robot file.")
    return root


class _Flattener:
    """Follows an MJCF's `<include>` and `<model>` files."""

    def __init__(self, attached: dict[str, str]) -> None:
        self._attached, self._count = attached, 0

    def read(self, path: Path, top: Path | None = None) -> ET.Element:
        self._count += 1
        if self._count > MAX_FILES:
            raise InputError(path, f"over {MAX_FILES} files are included", "Look for a file that includes itself.")
        top = top or path.parent
        root = _parse(read_text(path, max_bytes=MAX_BYTES), path)

        def beside(element: ET.Element) -> Path:
            name = element.get("file", "")
            return top / name if (top / name).exists() else path.parent / name

        for model in root.findall("asset/model"):
            xml = ET.tostring(self.read(beside(model)), encoding="unicode")
            model.set("file", name := f"attached_{len(self._attached)}.xml")
            self._attached[name] = xml
        for parent, include in list(_children(root, "include")):
            if root.tag != "robot":
                at = list(parent).index(include)
                parent[at : at + 1] = list(self.read(beside(include), top))
        return root


def _children(root: ET.Element, tag: str) -> Iterator[tuple[ET.Element, ET.Element]]:
    return ((parent, child) for parent in root.iter() for child in parent.findall(tag))


def _find_mesh(name: str, folder: Path | None) -> Path | None:
    """Look for a mesh from the file's folder upward, dropping leading folders, as `package://` paths need."""
    path = Path(re.sub(r"^\w+://", "", name.replace("\\", "/")))
    if folder is None or path.suffix.lower() not in _MESH_SUFFIXES:
        return None
    tails = [Path(*path.parts[start:]) for start in range(len(path.parts))]
    candidates = (base / tail for tail in tails for base in (folder, *list(folder.parents)[:3]))
    return next((candidate for candidate in candidates if os.access(candidate, os.R_OK)), None)


def _set_compiler(parent: ET.Element) -> None:
    """Keep fixed links such as tool frames, and accept the impossible inertias that many files have."""
    options = {"fusestatic": "false", "balanceinertia": "true", "boundmass": "1e-4", "boundinertia": "1e-9"}
    for compiler in parent.findall("compiler"):
        for key in ("meshdir", "assetdir", "texturedir", "strippath", *options):
            compiler.attrib.pop(key, None)
    ET.SubElement(parent, "compiler", options)


def _check_urdf(root: ET.Element, place: str) -> None:
    """Name the mistakes for which MuJoCo's own message gives no place."""
    links = [link.get("name", "") for link in root.findall("link")]
    joints = [joint.get("name", "") for joint in root.findall("joint")]
    if not links:
        raise InputError(place, "it has no <link>", "Give a whole URDF.")
    for joint in root.findall("joint"):
        where = f"{place}, joint {joint.get('name')!r}"
        for limit in joint.findall("limit") if joint.get("type") in ("revolute", "prismatic") else ():
            lower, upper = float(limit.get("lower", 0)), float(limit.get("upper", 0))
            if not lower <= upper:  # MuJoCo would take this as unlimited, and a locked joint too.
                raise InputError(where, f"its lower limit, {lower}, is not below its upper, {upper}", "Correct them.")
            if lower == upper:
                limit.attrib.update(lower=repr(lower), upper=repr(upper + 1e-9))
        for tag, key, valid in (("parent", "link", links), ("child", "link", links), ("mimic", "joint", joints)):
            for name in (element.get(key, "") for element in joint.findall(tag)):
                if name not in valid:
                    raise InputError(where, f"its {tag} {name!r} does not exist", suggest(name, valid))


def _prepare_urdf(root: ET.Element, folder: Path | None) -> None:
    root[:] = [element for element in root if element.tag in ("link", "joint", "material")]
    _set_compiler(ET.SubElement(root, "mujoco"))
    for joint in root.findall("joint[@type='continuous']/limit"):  # URDF says that these are to be ignored.
        joint.attrib = {key: value for key, value in joint.items() if key not in ("lower", "upper")}
    for link in root.findall("link"):
        for shape in link.findall("visual") + link.findall("collision"):
            shape.attrib.pop("name", None)
            if (mesh := shape.find("geometry/mesh")) is not None:
                if found := _find_mesh(mesh.get("filename", ""), folder):
                    mesh.set("filename", str(found))
                else:
                    link.remove(shape)


def _prepare_mjcf(root: ET.Element, folder: Path | None) -> None:
    settings = {key: value for compiler in root.findall("compiler") for key, value in compiler.items()}
    mesh_folder = Path(settings.get("meshdir", settings.get("assetdir", "")))
    _set_compiler(root)
    missing = set()
    for asset in root.findall("asset"):
        for element in list(asset):
            if element.tag == "texture":  # Nothing draws them, and their files may be missing too.
                asset.remove(element)
            elif element.tag == "material":
                element.attrib.pop("texture", None)
                element[:] = []
            elif element.tag == "mesh" and (name := element.get("file")):
                element.set("name", element.get("name", Path(name).stem))
                if found := _find_mesh(str(mesh_folder / name), folder):
                    element.set("file", str(found))
                else:
                    missing.add(element.get("name"))
                    asset.remove(element)
    shapes = {geom.get("name") for geom in root.iter("geom")}
    for contact, pair in list(_children(root, "pair")):  # Robot files often pair a foot with a scene file's floor.
        if contact.tag == "contact" and not shapes.issuperset((pair.get("geom1"), pair.get("geom2"))):
            contact.remove(pair)
    if missing:
        _drop_shapes(root, missing)


def _drop_shapes(root: ET.Element, meshes: set[str | None]) -> None:
    """Shrink each shape that uses one of `meshes` to an inert speck, which sensors and pairs can still name."""
    speck = {"vertex": "0 0 0 1e-4 0 0 0 1e-4 0 0 0 1e-4"}
    asset = ET.SubElement(root, "asset")
    for name in sorted(map(str, meshes)):
        ET.SubElement(asset, "mesh", {"name": name, **speck, "scale": "1 1 1"})
    for _, geom in _children(root, "geom"):
        if geom.get("mesh") in meshes:
            geom.attrib.update(contype="0", conaffinity="0", group="5")
