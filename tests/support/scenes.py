"""Small MJCF scenes, rigs that stand in them, and MuJoCo's own account of how near a robot comes to them."""

from importlib.resources import files

import mujoco
import numpy as np
import trimesh
from PIL import Image

import kinecho
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import scene_model

PANDA = files("kinecho.robots") / "models" / "panda.xml"
RIG = """
[robots.arm]
model = "{robot}"
home = {{ panda_joint2 = -0.4, panda_joint4 = -2.0, panda_joint6 = 1.6, panda_joint7 = 0.785 }}
[right.wrist]
robot = "arm"
tip = "panda_hand_tcp"
[right.gripper]
robot = "arm"
[scene]
"""
COUNTER = '<geom name="counter" type="box" pos="0.55 0 0.1" size="0.25 0.4 0.1" material="wood"/>'
CUBE = """<body name="cube" pos="0.42 0.15 0.22"><joint name="root" type="free"/>
<geom type="box" size="0.02 0.02 0.02" mass="0.05" rgba="1 0 0 1"/></body>"""
CABINET = """<body name="cabinet" pos="0.68 -0.2 0.26"><geom type="box" size="0.1 0.12 0.005" pos="0 0 0.06"/>
<body name="drawer"><joint name="slide" type="slide" axis="-1 0 0" range="0 0.15" damping="5"/>
<geom type="box" size="0.1 0.1 0.05" mass="0.5" rgba="0 0 1 1"/>
<body name="handle" pos="-0.16 0 0"><geom type="box" size="0.012 0.012 0.02" mass="0.02"/></body></body></body>"""
VASE = '<geom name="vase" type="mesh" mesh="vase" pos="0.6 0.32 0.26" rgba="0 1 0 1"/>'
KITCHEN = COUNTER + CUBE + CABINET + VASE
ASSETS = """<compiler meshdir="meshes" texturedir="meshes"/><asset><mesh file="vase.stl"/><mesh file="bin.obj"/>
<texture type="cube" file="wood.png"/><material name="wood" texture="wood"/></asset>"""
BIN_WALLS = [((0, 0, 0.005), (0.16, 0.16, 0.005))] + [
    ((*np.roll((0.155 * sign, 0), axis), 0.06), (*np.roll((0.005, 0.16), axis), 0.06))
    for axis in (0, 1)
    for sign in (-1, 1)
]
"""The centre and half sizes of each board of a bin that is 30 cm wide inside and 12 cm high."""


def words(values):
    return " ".join(map(str, np.ravel(values)))


def write_scene(folder, world, more="", name="scene.xml"):
    """Write a scene, with the meshes and the texture that `ASSETS` names."""
    (folder / "meshes").mkdir(exist_ok=True)
    trimesh.creation.cone(0.04, 0.12, sections=12).export(folder / "meshes" / "vase.stl")
    boards = [trimesh.creation.box(2 * np.array(half)).apply_translation(centre) for centre, half in BIN_WALLS]
    trimesh.util.concatenate(boards).export(folder / "meshes" / "bin.obj")
    Image.new("RGB", (2, 2), (200, 150, 40)).save(folder / "meshes" / "wood.png")
    (folder / name).write_text(f"<mujoco>{ASSETS}\n<worldbody>\n{world}\n</worldbody>{more}</mujoco>")
    return folder / name


def write_rig(folder, scene='file = "scene.xml"', robot="panda"):
    (folder / "rig.toml").write_text(RIG.format(robot=robot) + scene)
    return folder / "rig.toml"


def rig_in(folder, world, more="", *overrides):
    """Return a Panda in a scene of these things."""
    write_scene(folder, world, more)
    return Rig.load(write_rig(folder), overrides)


def least_distance(rig, path, shapes):
    """Return how near any moving link comes to these shapes of the scene over a path of joints, by MuJoCo."""
    model = scene_model(rig, None)
    data = mujoco.MjData(model)
    bodies = [model.body(body).name for body in model.body_weldid[model.geom_bodyid]]
    links = [geom for geom, body in enumerate(bodies) if body.startswith("arm/") and model.geom_contype[geom]]
    others = [model.geom(name).id for name in shapes]
    least = 0.3
    for q in path:
        for name, value in rig.assembly.every_joint(q).items():
            data.joint(name).qpos[:] = value
        mujoco.mj_kinematics(model, data)
        least = min(least, *(mujoco.mj_geomDistance(model, data, a, b, 0.3, None) for a in links for b in others))
    return least


class Hand:
    """Leads a session's gripper to places in the world."""

    def __init__(self, session):
        self._session = session
        self._at = np.array(session.step().tips["right"][:3])
        self._opening = 1.0
        self.ticks = []
        session.engage()
        self.go(self._at, seconds=0.6)

    def go(self, xyz, opening=1.0, seconds=1.2):
        """Move and grip, wait a little, and return the last tick."""
        steps = round(50 * seconds)
        for step in range(1, steps + 16):
            share = min(step / steps, 1.0)
            wrist = self._at + share * (np.array(xyz) - self._at), (1.0, 0.0, 0.0, 0.0)
            sample = kinecho.HandSample(wrist, opening=self._opening + share * (opening - self._opening))
            self.ticks.append(self._session.step(right=sample))
        self._at = np.array(xyz)
        self._opening = opening
        return self.ticks[-1]
