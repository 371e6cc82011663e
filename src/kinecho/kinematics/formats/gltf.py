"""Which way up a URDF's glTF meshes are.

The format says that y is up, and RViz and Drake turn its meshes so that z is. SAPIEN takes them as they are stored, and
robots are published for both. A URDF shows which it means, since each link's mesh lies around that link's centre of
mass and its collision shapes, and reaches its joints.
"""

import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.formats.meshes import read_mesh
from kinecho.kinematics.formats.surface import joined

_Y_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])
"""`R_robot_mesh` for a mesh whose y is up."""


def is_gltf(name: str) -> bool:
    """Say whether a file's name is that of a glTF mesh."""
    return name.lower().endswith((".glb", ".gltf"))


def gltf_rotation(root: ET.Element) -> Array:
    """Return the rotation to give the vertices of this robot's glTF meshes, whose names are whole paths."""
    return min((_Y_UP, np.eye(3)), key=lambda R: sum(_misfit(root, link, R) for link in root.findall("link")))


def _misfit(root: ET.Element, link: ET.Element, R_robot_mesh: Array) -> float:
    """Return how far a link's centre of mass, joints and collision shapes lie outside the box around its meshes."""
    shapes = [*link.findall("visual"), *link.findall("collision")]
    in_gltf = [shape for shape in shapes if any(is_gltf(mesh.attrib["filename"]) for mesh in shape.iter("mesh"))]
    if not in_gltf:
        return 0.0
    points = np.vstack([_points(shape, R_robot_mesh) for shape in in_gltf])
    joints = [j for j in root.findall("joint") if any(p.get("link") == link.get("name") for p in j.findall("parent"))]
    marks = [_vector(element.find("origin"), "xyz")[None] for element in (*link.findall("inertial"), *joints)]
    marks += [_points(shape, np.eye(3)) for shape in link.findall("collision") if shape not in in_gltf]
    misses = [np.abs(mark - np.clip(mark, points.min(axis=0), points.max(axis=0))).max() for mark in marks]
    return round(float(sum(misses)), 4)


def _points(shape: ET.Element, R_robot_mesh: Array) -> Array:
    """Return a mesh's vertices, or another shape's centre, in the frame of its link."""
    from scipy.spatial.transform import Rotation

    points = np.zeros((1, 3))
    for mesh in shape.findall("geometry/mesh"):
        vertices = joined(read_mesh(Path(mesh.attrib["filename"]))).vertices
        points = vertices @ R_robot_mesh.T * _vector(mesh, "scale", "1 1 1")
    origin = shape.find("origin")
    return np.asarray(Rotation.from_euler("xyz", _vector(origin, "rpy")).apply(points) + _vector(origin, "xyz"))


def _vector(element: ET.Element | None, key: str, default: str = "0 0 0") -> Array:
    return np.array((default if element is None else element.get(key, default)).split(), float)
