"""The rig as it was measured, a ghost of each hand at its target, and the operator's hands beside them."""

import math

import mujoco
import numpy as np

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
from kinecho.ui.drawing.drawn_rig import DrawnRig
from kinecho.ui.drawing.picture import Picture, View
from kinecho.ui.drawing.solids import Solids
from kinecho.ui.operator.hands import Shaper, draw_hand
from kinecho.ui.operator.log import Log
from kinecho.ui.operator.person import draw_person

_BESIDE_M = 0.24
"""A person's hand is drawn this far outboard of the robot's."""
_MAX_STRAY_M = 0.12
"""It may stray this far from that place before the place follows it."""
_HAND_M = 0.2
"""How far its fingers reach from its wrist."""
_ROAM_M = 0.3
"""How far a robot on its feet may go from the middle before the view follows."""
_AT_HAND_M = 1.0
_THING_M = 0.08
"""A scene's moving things that are this near to the robots are in view, with this much around them."""
_BESIDE_A_GRIPPER = [-0.3, 0.8, 0.75]
"""From straight behind, a lone arm would hide a gripper that points down."""
_BETWEEN_GRIPPERS = [-0.7, 0.0, 0.6]
_WITHOUT_ROBOT = (0.0, 0.0, 1.0)
_PLUMB = (60, 70, 90)
_PALM_DOWN = rot.from_rotvec((0.0, math.pi / 2, 0.0))


class Scene:
    """Draws the operator's view. `model` gives only the shapes: every pose comes from a tick's record."""

    def __init__(self, rig: Rig, model: mujoco.MjModel) -> None:
        self._model = model
        self._drawn = DrawnRig(model, rig.assembly, {name: robot.description for name, robot in rig.robots.items()})
        self._data = self._drawn.data
        self._mirror = rig.config.mapping.mirror
        self.meshes = self._drawn.looks.meshes
        self.notes = self._drawn.looks.notes
        """What is not drawn as its maker drew it, and why."""
        self._drawn.place(rig.home)
        self._ghosts = {side: self._ghost(rig, side) for side in SIDES if side in rig.tips}
        self._homes = {side: self._beside(rig, side) for side in rig.config.sides}
        self._plumbed = [self._hand_body(rig, side) for side in rig.config.sides if side in rig.joints]
        self._anchors = dict[Side, Vec3]()
        self._shaper = Shaper()
        self._view = self._choose_view(rig)
        self._origin = rot.ZERO
        robot = [body for body in range(model.nbody) if model.body(body).name.partition("/")[0] in rig.robots]
        self._reference = self._drawn.looks.solids(robot, ghost=True) if rig.base.floating else None

    def still(self, measured: RobotState, *, collision: bool = False) -> Picture:
        """Draw the robots and the scene where they were measured: their visual shapes, or else those that collide."""
        picture = Picture(self._view)
        self._drawn.draw(picture, measured, collision=collision)
        return picture

    def running(self, log: Log, record: TickRecord, *, collision: bool = False) -> Picture:
        """Draw one tick: the robots, a ghost at each target, and the operator."""
        picture = self.still(record.measured, collision=collision)
        if self._reference is not None:
            return self._on_its_feet(picture, self._reference, log, record)
        if not log.is_driven_here:  # The page's controls draw a line of their own.
            palms = self._data.xipos[self._plumbed]
            picture.rods(palms, palms * (1.0, 1.0, 0.0), 0.0015, _PLUMB)  # What a shadow would say about depth.
        self._drawn.place(record.requested)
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

    def _on_its_feet(self, picture: Picture, reference: Solids, log: Log, record: TickRecord) -> Picture:
        place = rot.vec3(np.nan_to_num(record.measured.q[:3]) * (1.0, 1.0, 0.0))
        self._origin = rot.lerp(place, self._origin, _ROAM_M / max(math.dist(place, self._origin), _ROAM_M))
        picture.origin = self._origin
        if any(state.mode is Mode.FOLLOWING for state in (*record.limbs, record.policy) if state):
            self._drawn.place(record.sent)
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

    def _pose(self, body: int) -> Pose:
        return Pose.from_flat([*self._data.xpos[body].tolist(), *self._data.xquat[body].tolist()])

    def _ghost(self, rig: Rig, side: Side) -> tuple[Solids, int, Pose]:
        """Return all that the arm's last joint carries, that joint's body, and the tip in it."""
        model = self._model
        link = rig.tips[side].link
        last = max(int(model.joint(name).bodyid[0]) for name in rig.assembly.model.joints_to(link))
        bodies = {last}
        for body in range(last, model.nbody):  # Parents come first.
            if model.body_parentid[body] in bodies:
                bodies.add(body)
        T_body_tip = self._pose(last).inverse() @ rig.assembly.model.pose(rig.home, link)
        return self._drawn.looks.solids(bodies, ghost=True), last, T_body_tip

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
        if not driven:  # The person's hands are all that there is to see.
            moving = np.vstack([moving - (_MAX_STRAY_M + _HAND_M), moving + (_MAX_STRAY_M + _HAND_M)])
        scene = rig.config.scene
        if scene.workspace is not None:
            moving = np.vstack([moving, scene.workspace.corners + scene.table_xyz])
        things = np.reshape([pose.xyz for pose in rig.scenery.start_poses.values()], (-1, 3))
        things = things[np.linalg.norm(things - moving.mean(axis=0), axis=1) < _AT_HAND_M]
        moving = np.vstack([moving, things - _THING_M, things + _THING_M])
        centre = (moving.min(axis=0) + moving.max(axis=0)) / 2
        size_m = float(np.linalg.norm(np.ptp(moving, axis=0)))
        behind = [-1.0, 0.0, 0.85] if "head" in rig.tips else [-0.35, 0.0, 0.9]
        if rig.grippers:
            behind = _BESIDE_A_GRIPPER if len(rig.grippers) == 1 else _BETWEEN_GRIPPERS
        eye = centre + max(size_m, 0.5) * np.array([1.0, 0.0, 0.4] if self._mirror else behind)
        return View(rot.vec3(eye), rot.vec3(centre + size_m * np.array([0.05, 0.0, -0.05])), rig.config.scene.floor)
