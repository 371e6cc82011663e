"""A rig's robots and its scene, drawn where a tick measured them."""

from collections import defaultdict
from collections.abc import Mapping

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.interfaces import RobotState
from kinecho.kinematics.description import Description
from kinecho.robots.assembly import Assembly
from kinecho.sim.scenery.posing import pose_scene
from kinecho.ui.drawing.looks import Looks
from kinecho.ui.drawing.picture import Colour, Picture


class DrawnRig:
    """`model` gives only the shapes: every pose comes from a record. For one thread at a time."""

    def __init__(self, model: mujoco.MjModel, assembly: Assembly, robots: Mapping[str, Description]) -> None:
        """`robots` know where their meshes are, and are by their names in the rig."""
        self.model = model
        self.data = mujoco.MjData(model)
        self.looks = Looks(model, {f"{name}/": description for name, description in robots.items()})
        self._assembly = assembly
        joints = assembly.every_joint(np.zeros(len(assembly.joint_names)))
        self._slots = np.array([model.joint(name).qposadr[0] for name in joints], np.intp)
        is_free = model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)
        loose = {body: model.body(body).name for body in model.jnt_bodyid[is_free].tolist()}
        groups = defaultdict[str | None, list[int]](list)
        for body, root in enumerate(model.body_rootid.tolist()):
            groups[loose.get(root)].append(body)
        self._solids = {
            collision: {name: self.looks.solids(bodies, collision=collision) for name, bodies in groups.items()}
            for collision in (False, True)
        }
        """By loose object. None has all the rest."""

    def place(self, q: Array) -> None:
        """Put the robots at these joints, in `data`."""
        self.data.qpos[self._slots] = list(self._assembly.every_joint(np.nan_to_num(q)).values())
        mujoco.mj_kinematics(self.model, self.data)

    def draw(
        self, picture: Picture, measured: RobotState, *, collision: bool, tints: Mapping[str, Colour] | None = None
    ) -> None:
        """Draw the visual shapes, or else those that collide. `tints` give some bodies another colour.

        A loose object whose place is unknown, as with a real robot, is left out.
        """
        pose_scene(self.model, self.data, measured)
        self.place(measured.q)
        by_body = {mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_BODY, x): rgb for x, rgb in (tints or {}).items()}
        for name, solids in self._solids[collision].items():
            if name is None or name in measured.objects:
                solids.draw(picture, self.data, tints=by_body)
