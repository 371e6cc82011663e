"""Cameras around a person, and what MediaPipe would find in them, served as lines of JSON on loopback."""

import json
import math
import socket
from contextlib import suppress

import numpy as np
from pydantic import Field

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import Document
from kinecho.base.web import LOOPBACK, listen
from kinecho.devices.inputs.playback.performance import Moment
from kinecho.devices.inputs.webcam.body_emulator import BodyCamera, landmarks_at, looking_at
from kinecho.devices.inputs.webcam.fusion import R_WORLD_CAMERA
from kinecho.devices.inputs.webcam.sightings import MAX_CAMERAS
from kinecho.human.samples import MIRRORED, Side
from kinecho.human.video.camera import FOV_DEG
from kinecho.spatial import rotations as rot

SIZE = (1280, 720)
FRAME_S = 1 / 30
_FOCAL_PX = 0.5 * SIZE[0] / math.tan(0.5 * math.radians(FOV_DEG))
_LOOKS_AT = np.array([0.2, 0.0, 1.2])
_DISTANCE_M = 1.3
_BODY_DISTANCE_M = 3.0
_APART_RAD = 0.8


class Flaws(Document):
    """How many cameras there are, and how well they see."""

    cameras: int = Field(default=1, ge=1, le=MAX_CAMERAS)
    depth: bool = False
    noise_mm: float = Field(default=1.0, ge=0, le=50)
    """On each point. Its pixels get a third as much, and the hand's size wobbles by a percent for each."""
    swaps: float = Field(default=0.0, ge=0, le=1)
    """The share of hands that get the wrong label, and a shape to match."""
    loss: float = Field(default=0.0, ge=0, le=1)


def camera_pose(camera: int) -> tuple[Array, Array]:
    """Return `R_world_camera` and its place. The first faces the person, and the others stand round."""
    R = rot.to_matrix(rot.from_rotvec((0.0, 0.0, _APART_RAD * math.ceil(camera / 2) * (-1) ** camera))) @ R_WORLD_CAMERA
    return R, _LOOKS_AT - _DISTANCE_M * R[:, 2]


class Cameras:
    """Projects a person's hands into each camera, with its flaws."""

    def __init__(self, flaws: Flaws, seed: int = 0) -> None:
        self.flaws = flaws
        self._rng = np.random.default_rng(seed)

    def line(self, moment: Moment, camera: int) -> bytes:
        """Return one camera's sighting of a moment."""
        R, at = camera_pose(camera)
        seen = {
            side: (moment.keypoints(side) - at) @ R for side in moment.shapes if self._rng.random() >= self.flaws.loss
        }
        hands = [self._hand(side, points) for side, points in seen.items() if not points[:, 2].min() < 0.1]
        found = {"camera": camera, "t_ns": round(1e9 * moment.t_s), "size": SIZE, "emulated": True, "hands": hands}
        return json.dumps(found).encode() + b"\n"

    def _hand(self, side: Side, points: Array) -> dict[str, object]:
        rng = self._rng
        noise_m = self.flaws.noise_mm / 1e3
        swapped = self._rng.random() < self.flaws.swaps
        noisy_xy = points[:, :2] + rng.normal(0.0, noise_m / 3, (21, 2))
        pixels = noisy_xy / points[:, 2:] * _FOCAL_PX + np.divide(SIZE, 2)
        shape = (points - points.mean(axis=0)) * rng.normal(1.0, 10.0 * noise_m) + rng.normal(0.0, noise_m, (21, 3))
        return {
            "side": MIRRORED[side] if swapped else side,
            "score": 0.7 if swapped else 0.97,
            "pixels": pixels.tolist(),
            "points": (shape * (1.0, 1.0, -1.0 if swapped else 1.0)).tolist(),
            "depths": (points[:, 2] - 0.01 + rng.normal(0.0, noise_m, 21)).tolist() if self.flaws.depth else None,
        }


class PoseCamera(Cameras):
    """One level camera before the person, in which the pose model runs. A swap puts somebody else in their place."""

    def __init__(self, flaws: Flaws, seed: int = 0) -> None:
        if flaws.cameras > 1 or flaws.depth:
            raise InputError("--body", "a body is followed by one camera, without depth", "Leave those options out.")
        super().__init__(flaws, seed)
        self._camera = BodyCamera(looking_at((0.0, 0.0, 1.2), (_BODY_DISTANCE_M, 0.0, 1.2)), flaws.noise_mm / 1e3, seed)

    def line(self, moment: Moment, camera: int) -> bytes:
        who = int(self._rng.random() < self.flaws.swaps)
        people = {} if self._rng.random() < self.flaws.loss else {who: landmarks_at(moment)}
        return self._camera.scene(moment.t_s, people).model_dump_json().encode() + b"\n"


class Server:
    """Serves the cameras' lines to every client, thirty times a second."""

    def __init__(self, cameras: Cameras, port: int) -> None:
        self._cameras = cameras
        self._clients: list[socket.socket] = []
        self._due_s = 0.0
        self._listener = listen(LOOPBACK, port, "--port", "Choose another.")
        self._listener.setblocking(False)
        self.address = f"landmarks://{LOOPBACK}:{self._listener.getsockname()[1]}"

    def send(self, moment: Moment) -> None:
        """Send a moment, if a picture is due. A client that does not keep up is dropped."""
        with suppress(BlockingIOError):
            self._clients.append(self._listener.accept()[0])
            self._clients[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._clients[-1].setblocking(False)
        if moment.t_s < self._due_s - 1e-4:
            return
        self._due_s = max(self._due_s + FRAME_S, moment.t_s)
        lines = b"".join(self._cameras.line(moment, camera) for camera in range(self._cameras.flaws.cameras))
        for client in list(self._clients):
            try:
                client.sendall(lines)
            except OSError:
                self._clients.remove(client)
                client.close()

    def close(self) -> None:
        """Stop serving, and drop every client."""
        for each in (*self._clients, self._listener):
            each.close()
