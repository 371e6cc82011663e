"""The page that plays a motion, with the person's hand beside the robot's."""

import json
import time
from html import escape
from pathlib import Path

import mujoco
import numpy as np
import trimesh

from kinecho.app.stage import Puppet, address, close_server, open_server
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.human.hand import KNUCKLES, WRIST, PalmFrame
from kinecho.kinematics.description import Description
from kinecho.kinematics.model import Model
from kinecho.retarget.motion import Motion
from kinecho.robots.bones import add_bones
from kinecho.robots.catalog import load_robot
from kinecho.robots.handmap import HandMap
from kinecho.robots.hands import Hand
from kinecho.robots.recognise import recognise_hand
from kinecho.spatial import rotations as rot

FRAME_S = 1 / 30
_BONES = np.array(
    [(WRIST if step == 0 else knuckle + step - 1, knuckle + step) for knuckle in KNUCKLES for step in range(4)]
    + [(5, 9), (9, 13), (13, 17)]
)
_SKIN = (214, 122, 70)


class Viewer:
    """Both hands stand upright with their palms to the camera, whatever frames they came in."""

    def __init__(self, path: Path, robot: str | None, port: int) -> None:
        self._motion = motion = Motion.load(path)
        hand = _hand(motion, robot, path)
        self._model, self._slots = hand.model, [hand.model.joint(name).slot for name in motion.joint_names]
        add_bones(spec := hand.model.description.spec())
        self._compiled = spec.compile()
        self._server = server = open_server(port, "fixed")
        self.address = address(server)

        size_m = max(float(hand.reaches.max()), 0.18)
        turn = rot.from_matrix(hand.R_base_palm.T)
        shift = np.array([0.0, 0.5 * size_m, 0.0]) - hand.R_base_palm.T @ hand.p_base_palm
        server.scene.add_frame("/robot", show_axes=False, wxyz=turn, position=shift)
        self._puppet = Puppet(server, self._compiled, "/robot")
        server.initial_camera.look_at = (0.0, 0.0, 0.45 * size_m)
        server.initial_camera.position = (1.45 * size_m, 0.0, 0.7 * size_m)

        left = motion.texts.get("side") == "left"
        self._frame = PalmFrame("left" if left else "right", np.diag([1.0, -1.0 if left else 1.0, 1.0]))
        self._p_world_wrist = np.array([0.0, -0.65 * size_m, 0.0])
        shapes = {
            "joints": trimesh.creation.icosphere(2, 0.007),
            "bones": trimesh.creation.cylinder(0.0055, 1.0, sections=16),
        }
        self._joints, self._bones = (
            server.scene.add_batched_meshes_simple(
                f"/{name}",
                mesh.vertices,
                mesh.faces,
                np.tile(rot.NO_TURN, (count, 1)),
                np.zeros((count, 3)),
                batched_colors=_SKIN,
                visible=False,
            )
            for (name, mesh), count in zip(shapes.items(), (21, len(_BONES)), strict=True)
        )

        title = f"{path.name}, by the {motion.texts['method']} method" if "method" in motion.texts else path.name
        server.gui.add_html(
            f'<div style="padding:4px 12px 8px;font-weight:600;overflow-wrap:anywhere">{escape(title)}</div>'
        )
        end_s = max(float(motion.t[-1] - motion.t[0]), 0.01)
        self._time = server.gui.add_slider("Time (s)", min=0.0, max=round(end_s, 2), step=0.01, initial_value=0.0)
        self._playing = server.gui.add_checkbox("Play", True)
        self._speed = server.gui.add_slider("Speed", min=0.1, max=2.0, step=0.1, initial_value=1.0)

        @self._time.on_update
        def _(event: object) -> None:
            if getattr(event, "client", None) is not None:  # A person moved it, not `play`.
                self._playing.value = False  # type: ignore[misc]

    def play(self) -> None:
        t, shown, now_s, last_s = self._motion.t - self._motion.t[0], None, 0.0, time.monotonic()
        while True:
            time.sleep(FRAME_S)
            elapsed_s, last_s = time.monotonic() - last_s, time.monotonic()
            if not self._playing.value:
                now_s = self._time.value
            elif self._server.get_clients():
                now_s = (now_s + elapsed_s * self._speed.value) % self._time.max
                self._time.value = round(now_s, 2)  # type: ignore[misc]
            if (row := int(np.abs(t - now_s).argmin())) != shown:
                with self._server.atomic():
                    self._show(shown := row)

    def close(self) -> None:
        close_server(self._server)

    def _show(self, row: int) -> None:
        motion, q = self._motion, self._model.q0.copy()
        q[self._slots] = motion.q[row]
        self._puppet.show(_qpos(self._model, self._compiled, q))
        tracked = motion.keypoints is not None and self._frame.place(motion.keypoints[row])
        self._joints.visible = self._bones.visible = tracked
        if tracked:
            points = (self._frame.points + self._p_world_wrist).astype(np.float32)
            starts, ends = points[_BONES.T]
            lengths = np.linalg.norm(bones := ends - starts, axis=1)
            turns = np.c_[lengths + bones[:, 2] + 1e-9, -bones[:, 1], bones[:, 0], np.zeros(len(bones))]  # z onto each.
            self._joints.batched_positions, self._bones.batched_positions = points, (starts + ends) / 2
            self._bones.batched_wxyzs = (turns / np.linalg.norm(turns, axis=1, keepdims=True)).astype(np.float32)
            self._bones.batched_scales = np.c_[np.ones((len(bones), 2)), lengths].astype(np.float32)


def _hand(motion: Motion, robot: str | None, path: Path) -> Hand:
    texts = motion.texts
    if robot is not None:
        return recognise_hand(load_robot(robot))
    if "robot_xml" not in texts:
        raise InputError(path, "it does not carry its robot", "Name one with --robot.")
    try:
        attached, layout = json.loads(texts.get("robot_attached", "{}")), json.loads(texts.get("hand_map", "{}"))
    except ValueError:
        raise InputError(path, "its robot is damaged", "Name one with --robot.") from None
    folder = Path(texts["robot_folder"]) if texts.get("robot_folder") else None
    model = Model(Description(str(path), texts["robot_xml"], folder, attached))
    return recognise_hand(model, validate(HandMap, layout, f"{path}, at hand_map", "Name a robot with --robot."))


def _qpos(model: Model, compiled: mujoco.MjModel, q: Array) -> Array:
    """MuJoCo's joints include the mimics."""
    values = {name: q[joint.slot] for name, joint in model.joints.items()}
    values |= {name: rule.gain * values[rule.source] + rule.offset for name, rule in model.mimics.items()}
    return np.array([values[compiled.joint(j).name or f"joint_{j}"] for j in range(compiled.njnt)])
