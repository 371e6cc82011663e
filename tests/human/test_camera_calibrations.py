"""Cameras and their files. OpenCV, from MediaPipe's environment, is the oracle for lenses."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinecho.base.errors import InputError
from kinecho.devices.inputs.webcam.environment import find_python
from kinecho.human.formats.camera_calibrations import read_calibration
from kinecho.human.video.pairing import as_filmed, cameras_of
from support.filming import AROUND, FRONT, calibration_text, film, footage, waving

LENS = replace(FRONT, distortions=np.array([-0.2, 0.1, 0.004, -0.003, -0.02, 0.01, 0.0, 0.0]))
OPENCV = """
import cv2, json, sys, numpy as np
p, K, D = (np.array(each) for each in json.loads(sys.argv[1]))
zero = np.zeros(3)
found = cv2.projectPoints(p, zero, zero, K, D)[0], cv2.fisheye.projectPoints(p[None], zero, zero, K, D[:4])[0]
print(json.dumps([each.reshape(-1, 2).tolist() for each in found]))
"""


@pytest.mark.slow
def test_rays_undo_opencvs_lenses():
    try:
        python = find_python("")
    except InputError:
        pytest.skip("run `make mediapipe`")
    rays = np.random.default_rng(0).uniform(-0.55, 0.55, (20, 2))
    given = json.dumps([np.c_[rays, np.ones(20)].tolist(), LENS.matrix.tolist(), LENS.distortions.tolist()])
    plain, fisheye = np.array(json.loads(subprocess.check_output([python, "-I", "-c", OPENCV, given])))
    np.testing.assert_allclose(LENS.rays(plain), rays, atol=1e-6)
    np.testing.assert_allclose(replace(LENS, fisheye=True).rays(fisheye), rays, atol=1e-6)


def world_rays(camera, pixels):
    return np.c_[camera.rays(pixels), np.ones(len(pixels))] @ camera.R_camera_world


@pytest.mark.parametrize("turned_deg", [90, 270])
def test_a_turned_and_halved_video_sees_the_same_rays(turned_deg):
    pixels = np.random.default_rng(0).uniform(0, 700, (9, 2))
    x, y = pixels.T
    upright = np.c_[720 - y, x] if turned_deg == 90 else np.c_[y, 1280 - x]
    seen = replace(footage(film({0: waving(2)})), size=(360, 640), turned_deg=turned_deg)
    camera = as_filmed(LENS, seen)
    np.testing.assert_allclose(world_rays(camera, upright / 2), world_rays(LENS, pixels), atol=1e-9)
    np.testing.assert_allclose(camera.place, LENS.place)
    with pytest.raises(InputError, match=r"360 x 640, and camera .* was calibrated at 1280 x 720"):
        as_filmed(LENS, replace(seen, turned_deg=0))


def test_qualisys_file_gives_what_pose2sim_converts_it_to(data):
    """The pose is from Pose2Sim's own conversion. Its checkerboard calibration of this lens has k1 -0.053, k2 0.151."""
    camera = read_calibration(data / "bodies/video/Calib.qca.txt")[0]
    turn = Rotation.from_matrix(camera.R_camera_world).as_rotvec()
    np.testing.assert_allclose(
        [turn, camera.p_camera_world], [(1.68828, 1.04832, -0.41956), (0.3211, 0.95633, 2.89071)], atol=1e-4
    )
    np.testing.assert_allclose(camera.matrix[:2], [(1681.245, 0, 532.974), (0, 1681.075, 948.137)], atol=1e-3)
    np.testing.assert_allclose(camera.distortions[:2], (-0.053, 0.151), atol=0.015)


def test_videos_find_their_cameras_by_name_or_else_in_order(tmp_path):
    path = tmp_path / "Calib.toml"
    path.write_text(calibration_text(AROUND))
    cameras = read_calibration(path)

    def names(*videos):
        return [camera.name for camera in cameras_of(list(map(Path, videos)), cameras, path)]

    np.testing.assert_allclose([camera.place for camera in cameras], [camera.place for camera in AROUND])
    assert names("take1-CAM03.mp4", "take1-cam01.mp4") == ["cam_3", "cam_1"]
    assert names("v10.mp4", "v9.mp4", "v11.mp4") == ["cam_2", "cam_1", "cam_3"]
    with pytest.raises(InputError, match="do not say which are meant"):
        names("cam10.mp4", "cam2.mp4")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[metadata]\nerror = 0", "describes 0 cameras"),
        (calibration_text([FRONT]).replace("translation", "position"), r"\[cam_1\], at translation: this is required"),
        (calibration_text([replace(FRONT, matrix=FRONT.matrix.T)]), "focal lengths cannot be read"),
        ("<calibration><cameras>", "line 1: this is not well-formed"),
        ('<c><cameras><camera serial="7"><fov_video left="0,5"/></camera></cameras></c>', "fov_video of 7: left is"),
    ],
)
def test_a_bad_calibration_is_blamed_in_its_place(tmp_path, text, cause):
    (tmp_path / "calib").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_calibration(tmp_path / "calib")
