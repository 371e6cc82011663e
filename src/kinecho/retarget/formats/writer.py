"""Writing one robot's motions in another project's format."""

from pathlib import Path

import mujoco

from kinecho.base.errors import InputError
from kinecho.base.files import writing
from kinecho.kinematics.model import Model
from kinecho.retarget.formats.companions import companions_of, write_companions
from kinecho.retarget.formats.export import Export
from kinecho.retarget.formats.formats import FORMATS
from kinecho.retarget.formats.orders import joints_of
from kinecho.retarget.motion import Motion
from kinecho.retarget.playback import joint_name, qpos_rows


class Writer:
    """Saves motions in one format. A robot that the format cannot hold is refused at once.

    `model` has a fixed base, and each motion is at `fps`.
    """

    def __init__(self, name: str, model: Model, fps: float) -> None:
        self._format = FORMATS[name]
        self._model = model
        self._fps = fps
        self._compiled = model.description.compiled(meshes=False)[1]
        is_urdf = not model.description.xml.lstrip().startswith("<mujoco")
        self._bodies = self._format.simulator.bodies(self._compiled, is_urdf)
        self._joints = joints_of(self._compiled, self._bodies)
        self.joint_names = [joint_name(self._compiled, joint) for joint in self._joints]
        self._check_robot(name)

    def save(self, motion: Motion, path: Path) -> None:
        """Write one motion, and beside it any terrain or object that it carries."""
        assert self._format.write is not None
        qpos = qpos_rows(self._model, self._compiled, motion)
        export = Export(
            motion=motion,
            fps=self._fps,
            compiled=self._compiled,
            qpos=qpos,
            joint_angles=qpos[:, self._compiled.jnt_qposadr[self._joints]],
            bodies=self._bodies,
        )
        with writing(path) as file:
            self._format.write(file, export)
        write_companions(path, companions_of(motion))

    def _check_robot(self, name: str) -> None:
        compiled = self._compiled
        place = self._model.description.place
        for joint in self._joints:
            if int(compiled.jnt_type[joint]) == int(mujoco.mjtJoint.mjJNT_BALL):
                cause = f"the {name} format holds one number a joint, and {joint_name(compiled, joint)!r} is a ball"
                raise InputError(place, cause, "Leave --format out, since kinecho's own holds any robot.")
        for body in self._bodies:
            if self._format.simulator.one_joint_a_link and compiled.body_jntnum[body] > 1:
                cause = f"the {name} format has one joint a link, and {compiled.body(body).name!r} has several"
                raise InputError(place, cause, "Give the URDF that Isaac loads.")
