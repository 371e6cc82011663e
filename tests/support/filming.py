"""People filmed by emulated cameras, and a stand-in for MediaPipe that reads such a film from a file."""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.devices.inputs.webcam.body_emulator import BodyCamera, landmarks_of, looking_at
from kinecho.devices.inputs.webcam.environment import PYTHON_VARIABLE
from kinecho.human.body import frames
from kinecho.human.video.footage import Footage
from kinecho.human.video.landmarks import both

LIMBS = [
    (f"{side}_{a}", f"{side}_{b}")
    for side in ("left", "right")
    for a, b in (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))
]
FRONT = looking_at((0.0, 0.0, 0.9), (3.5, 1.0, 2.0))
AROUND = [FRONT, looking_at((0.0, 0.0, 0.9), (1.0, -3.5, 1.5)), looking_at((0.0, 0.0, 0.9), (-3.0, 2.0, 2.2))]


def waving(count=30, at=(0.0, 0.0, 0.0)):
    """Return the landmarks of someone who stands, and raises their left arm sideways, at 30 Hz."""
    points = np.tile(landmarks_of(frames.standing()), (count, 1, 1))
    shoulder, *arm = both("shoulder", "elbow", "wrist")[::2]
    raised = Rotation.from_rotvec(np.outer(0.5 - 0.5 * np.cos(np.arange(count) / 8), (1.0, 0.0, 0.0)))
    for point in arm:
        points[:, point] = points[:, shoulder] + raised.apply(points[:, point] - points[:, shoulder])
    return points + at


def film(people, camera=FRONT, noise_m=0.005, seed=0):
    """Return the scenes of people, who are keyed by their colours. Someone is out of sight where they are NaN."""
    seeing = BodyCamera(camera, noise_m, seed)
    count = max(map(len, people.values()))
    return [
        seeing.scene(row / 30, {who: p[row] for who, p in people.items() if np.isfinite(p[row]).all()})
        for row in range(count)
    ]


def footage(scenes, name="film.mp4"):
    return Footage.of(Path(name), scenes)


def save_film(path, scenes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(scene.model_dump_json() + "\n" for scene in scenes))
    return path


def stand_in_for_mediapipe(monkeypatch, folder):
    program = folder / "mediapipe-stand-in"
    code = "import json, sys; print(open(json.loads(sys.argv[1])[sys.argv[2]]).read())"
    program.write_text(f"#!/bin/sh\nexec '{sys.executable}' -S -c '{code}' \"$3\" video\n")
    program.chmod(0o755)
    monkeypatch.setenv(PYTHON_VARIABLE, str(program))


def calibration_text(cameras, unit_m=1.0):
    """Return the cameras as Pose2Sim and Anipose write them."""
    tables = [
        f'[cam_{number}]\nname = "cam_{number}"\nsize = {list(camera.size)}\nmatrix = {camera.matrix.tolist()}\n'
        f"distortions = [0, 0, 0, 0]\nrotation = {Rotation.from_matrix(camera.R_camera_world).as_rotvec().tolist()}\n"
        f"translation = {(camera.p_camera_world / unit_m).tolist()}\n"
        for number, camera in enumerate(cameras, 1)
    ]
    return "\n".join([*tables, "[metadata]\nadjusted = false\n"])


def compare(found, truth):
    """Return the limbs' mean angle in degrees, and the turn about z that was allowed. Both map names to (T, 3)."""
    a, b = (np.array([points[end] - points[start] for start, end in LIMBS]) for points in (found, truth))
    a, b = (each / np.linalg.norm(each, axis=-1, keepdims=True) for each in (a, b))
    yaw = np.angle(((b[..., 0] + 1j * b[..., 1]) * (a[..., 0] - 1j * a[..., 1])).sum())
    turn = Rotation.from_rotvec((0.0, 0.0, yaw)).as_matrix()
    return np.degrees(np.arccos((a @ turn.T * b).sum(axis=-1).clip(-1, 1))).mean(), turn
