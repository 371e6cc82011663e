"""The rig as it was measured, a ghost of each hand at its target, and the operator's hands beside them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.followers.mapping import mirrored
from kinecho.control.interfaces import RobotState
from kinecho.control.modes import Mode
from kinecho.control.records import TickRecord
from kinecho.human.samples import (
    SIDES,
    BodySample,
    Side,
)
from kinecho.rig.rig import Rig
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3
from kinecho.ui.drawing.picture import RGB, SCALE, SHAPES, WXYZ, XYZ, Picture, View
from kinecho.ui.operator.hands import Shaper, draw_hand
from kinecho.ui.operator.log import Log
from kinecho.ui.operator.person import draw_person
from kinecho.ui.shapes import HIDDEN_GROUP, geom_colour, geom_kind, geom_mesh

_GHOST = (0, 170, 255)
_GHOST_SKIN_M = 0.003
_BESIDE_M = 0.24
"""A person's hand is drawn this far outboard of the robot's."""
_MAX_STRAY_M = 0.12
"""It may stray this far from that place before the place follows it."""
_ROAM_M = 0.3
"""How far a robot on its feet may go from the middle before the view follows."""
_BESIDE_A_GRIPPER = [-0.3, 0.8, 0.75]
"""From straight behind, a lone arm would hide a gripper that points down."""
_BETWEEN_GRIPPERS = [-0.7, 0.0, 0.6]
_WITHOUT_ROBOT = (0.0, 0.0, 1.0)
_PLUMB = (60, 70, 90)
_UNITS = [(w, x, y, z) for w, x, y, z in np.eye(4).tolist()]
_PALM_DOWN = rot.from_rotvec((0.0, math.pi / 2, 0.0))


class _Solids:
    """Some of a model's shapes, as rows that are moved all at once."""

    def __init__(self, model: mujoco.MjModel, bodies: Collection[int], *, ghost: bool = False) -> None:
        found = defaultdict(list)
        for index in range(model.ngeom):
            body = model.geom_bodyid[index]
            if model.geom_group[index] < HIDDEN_GROUP and body in bodies:
                T_body_geom = Pose.from_flat([*model.geom_pos[index], *model.geom_quat[index]])
                for mesh, z_m, scale in _pieces(model, index):
                    pose = T_body_geom @ Pose((0.0, 0.0, z_m))
                    colour = _GHOST if ghost else geom_colour(model, index)
                    found[mesh].append((*pose.flat(), *scale, *colour, body))
        table = np.array([row for rows in found.values() for row in rows]).reshape(-1, RGB.stop + 1)
        self._rows = table[:, :-1]
        self._bodies = table[:, -1].astype(np.intp)
        self._ghost = ghost
        if ghost:
            self._rows[:, SCALE] += _GHOST_SKIN_M
        self._turns = np.array([[rot.multiply(unit, tuple(row[WXYZ])) for unit in _UNITS] for row in self._rows])
        ends = np.cumsum([len(rows) for rows in found.values()]).tolist()
        self._spans = {mesh: slice(end - len(found[mesh]), end) for mesh, end in zip(found, ends, strict=True)}

    def draw(self, picture: Picture, data: mujoco.MjData, shift: Pose | None = None) -> None:
        if not self._spans:
            return
        rows = self._rows.copy()
        bodies = self._bodies
        rows[:, XYZ] = data.xpos[bodies] + np.einsum("nij,nj->ni", data.xmat[bodies].reshape(-1, 3, 3), rows[:, XYZ])
        rows[:, WXYZ] = np.einsum("ni,nij->nj", data.xquat[bodies], self._turns)
        if shift is not None:
            rows[:, XYZ] = rows[:, XYZ] @ rot.to_matrix(shift.wxyz).T + shift.xyz
            rows[:, WXYZ] = rows[:, WXYZ] @ np.array([rot.multiply(shift.wxyz, unit) for unit in _UNITS])
        for mesh, span in self._spans.items():
            picture.solids[mesh, self._ghost].append(rows[span])


def _pieces(model: mujoco.MjModel, index: int) -> Iterator[tuple[str, float, Vec3]]:
    """Yield the meshes that make up a shape, each with its place along z and its scale."""
    kind = geom_kind(model, index)
    x, y, z = model.geom_size[index].tolist()
    if kind == "MESH":
        yield f"mesh{model.geom_dataid[index]}", 0.0, (1.0, 1.0, 1.0)
    if kind in ("BOX", "ELLIPSOID"):
        yield "box" if kind == "BOX" else "ball", 0.0, (x, y, z)
    if kind in ("CAPSULE", "CYLINDER"):
        yield "rod", 0.0, (x, x, y)
    for z_m in {"CAPSULE": (-y, y), "SPHERE": (0.0,)}.get(kind, ()):
        yield "ball", z_m, (x, x, x)


class Scene:
    """Draws the operator's view. `model` gives only the shapes: every pose comes from a tick's record."""

    def __init__(self, rig: Rig, model: mujoco.MjModel) -> None:
        self._model = model
        self._data = mujoco.MjData(model)
        self._mirror = rig.config.mapping.mirror
        own = {model.geom_dataid[index]: index for index in range(model.ngeom) if geom_kind(model, index) == "MESH"}
        self.meshes = dict(SHAPES)
        for number, index in own.items():
            mesh = geom_mesh(model, index)
            if mesh:
                self.meshes[f"mesh{number}"] = mesh
        self._assembly = rig.assembly
        self._slots = np.array([model.joint(name).qposadr[0] for name in rig.assembly.every_joint(rig.home)], np.intp)

        loose = {model.joint(j).name: model.jnt_bodyid[j] for j in np.flatnonzero(model.jnt_type == 0)}  # Free joints.
        self._objects = {name: _Solids(model, [body]) for name, body in loose.items()}
        self._fixed = _Solids(model, set(range(model.nbody)).difference(loose.values()))
        self._place(rig.home)
        self._ghosts = {side: self._ghost(rig, side) for side in SIDES if side in rig.tips}
        self._homes = {side: self._beside(rig, side) for side in rig.config.sides}
        self._plumbed = [self._hand_body(rig, side) for side in rig.config.sides if side in rig.joints]
        self._anchors = dict[Side, Vec3]()
        self._shaper = Shaper()
        self._view = self._choose_view(rig)
        self._origin = rot.ZERO
        self._reference = _Solids(model, range(1, model.nbody), ghost=True) if rig.base.floating else None

    def still(self, measured: RobotState) -> Picture:
        """Draw the robots and the loose objects where they were measured."""
        picture = Picture(self._view)
        objects = measured.objects.keys() & self._objects.keys()
        for name in objects:
            self._data.joint(name).qpos[:] = measured.objects[name].flat()
        self._place(measured.q)
        for solids in (self._fixed, *(self._objects[name] for name in objects)):
            solids.draw(picture, self._data)
        return picture

    def running(self, log: Log, record: TickRecord) -> Picture:
        """Draw one tick: the robots, a ghost at each target, and the operator."""
        picture = self.still(record.measured)
        if self._reference is not None:
            return self._on_its_feet(picture, self._reference, log, record)
        palms = self._data.xipos[self._plumbed]
        picture.rods(palms, palms * (1.0, 1.0, 0.0), 0.0015, _PLUMB)  # What a shadow would say about depth.
        self._place(record.requested)
        policy_drives = record.policy is not None and record.policy.mode is Mode.FOLLOWING
        targets = {log.driven(limb.side): limb.target for limb in record.limbs}
        for side, (solids, body, T_body_tip) in self._ghosts.items():
            target = targets.get(side)
            if target:
                solids.draw(picture, self._data, target @ (self._pose(body) @ T_body_tip).inverse())
            elif policy_drives:
                solids.draw(picture, self._data)
        for side in () if log.is_steered else SIDES:
            self._draw_person(picture, log, side)
        return picture

    def _on_its_feet(self, picture: Picture, reference: _Solids, log: Log, record: TickRecord) -> Picture:
        place = rot.vec3(np.nan_to_num(record.measured.q[:3]) * (1.0, 1.0, 0.0))
        self._origin = rot.lerp(place, self._origin, _ROAM_M / max(math.dist(place, self._origin), _ROAM_M))
        picture.origin = self._origin
        if any(state.mode is Mode.FOLLOWING for state in (*record.limbs, record.policy) if state):
            self._place(record.sent)
            reference.draw(picture, self._data)
        stamped = log.fresh_sample("body")
        if stamped and isinstance(stamped.sample, BodySample):
            draw_person(picture, stamped.sample.frame, record.sent)
        return picture

    def _draw_person(self, picture: Picture, log: Log, side: Side) -> None:
        """Each hand stays beside the one that it drives, wherever the operator stands."""
        driven = log.driven(side)
        sample = log.fresh_sample(side)
        if driven == "head" or driven not in self._homes or sample is None:
            return
        palm = log.palm(side) or Pose(wxyz=_PALM_DOWN)
        anchor = self._anchors.get(side, palm.xyz)
        anchor = rot.lerp(palm.xyz, anchor, _MAX_STRAY_M / max(math.dist(anchor, palm.xyz), _MAX_STRAY_M))
        self._anchors[side] = anchor
        palm = Pose(rot.subtract(palm.xyz, anchor), palm.wxyz)
        points = self._shaper.points(side, sample.sample)
        if self._mirror:
            palm = mirrored(palm)
            points = points * (1.0, -1.0, 1.0)
        draw_hand(picture, Pose(self._homes[driven]) @ palm, points)

    def _place(self, q: Array) -> None:
        self._data.qpos[self._slots] = list(self._assembly.every_joint(np.nan_to_num(q)).values())
        mujoco.mj_kinematics(self._model, self._data)

    def _pose(self, body: int) -> Pose:
        return Pose.from_flat([*self._data.xpos[body].tolist(), *self._data.xquat[body].tolist()])

    def _ghost(self, rig: Rig, side: Side) -> tuple[_Solids, int, Pose]:
        """Return all that the arm's last joint carries, that joint's body, and the tip in it."""
        model = self._model
        link = rig.tips[side].link
        last = max(int(model.joint(name).bodyid[0]) for name in rig.assembly.model.joints_to(link))
        bodies = {last}
        for body in range(last, model.nbody):  # Parents come first.
            if model.body_parentid[body] in bodies:
                bodies.add(body)
        T_body_tip = self._pose(last).inverse() @ rig.assembly.model.pose(rig.home, link)
        return _Solids(model, bodies, ghost=True), last, T_body_tip

    def _beside(self, rig: Rig, side: Side) -> Vec3:
        outboard_m = _BESIDE_M if side == "left" else -_BESIDE_M
        hand = self._pose(self._hand_body(rig, side)).xyz if side in rig.joints else _WITHOUT_ROBOT
        return rot.add(hand, (0.0, outboard_m, 0.08))

    def _hand_body(self, rig: Rig, side: Side) -> int:
        """A knuckle, or for an arm with no fingers, its wrist."""
        return int(self._model.joint(rig.assembly.joint_names[rig.joints[side][-1]]).bodyid[0])

    def _choose_view(self, rig: Rig) -> View:
        """Look over the robot's shoulders, so that the operator's left is on the left. A mirror is faced."""
        if rig.base.floating:
            return View((-2.9, -1.1, 1.6), (0.0, 0.4, 0.65), True)
        driven = [rig.assembly.joint_names[joint] for joints in rig.joints.values() for joint in joints]
        moving = np.array([*self._data.xanchor[[self._model.joint(name).id for name in driven]], *self._homes.values()])
        scene = rig.config.scene
        if scene.workspace is not None:
            moving = np.vstack([moving, scene.workspace.corners + scene.table_xyz])
        centre = (moving.min(axis=0) + moving.max(axis=0)) / 2
        size_m = float(np.linalg.norm(np.ptp(moving, axis=0)))
        behind = [-1.0, 0.0, 0.85] if "head" in rig.tips else [-0.35, 0.0, 0.9]
        if rig.grippers:
            behind = _BESIDE_A_GRIPPER if len(rig.grippers) == 1 else _BETWEEN_GRIPPERS
        eye = centre + max(size_m, 0.5) * np.array([1.0, 0.0, 0.4] if self._mirror else behind)
        return View(rot.vec3(eye), rot.vec3(centre + size_m * np.array([0.05, 0.0, -0.05])), rig.config.scene.floor)
