"""How near a G1 that follows a video comes to the person: from four real views, from each alone, and from made-up ones.

A limb's error is the angle between its direction and the reference's, after one turn about the vertical for the whole
clip, so an error in gravity counts. "MediaPipe alone" is its own 3D points, given the camera's true tilt.

The reference is MediaPipe's points, triangulated by others. Where it takes one view's left for its right, its
shoulders draw together. "Sound" leaves out the frames in which they are a fifth narrower than in its upper quartile.
"""

import time
import tracemalloc
from pathlib import Path

import numpy as np
from _common import data_folder, print_machine, use_one_core
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.devices.inputs.webcam.body_emulator import BodyCamera, landmarks_of, looking_at
from kinecho.devices.inputs.webcam.body_video import watch
from kinecho.human.body.frames import frames_of
from kinecho.human.formats.camera_calibrations import read_calibration
from kinecho.human.video.footage import Footage
from kinecho.human.video.landmarks import HIPS, IN_MODEL, NAMES, SHOULDERS
from kinecho.human.video.reconstruction import VideoSettings, reconstruct
from kinecho.retarget.body.quality import body_quality
from kinecho.robots.catalog import load_robot

SIDES = ("left", "right")
LIMBS = [("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist")]
LINKS = [("hip_pitch", "knee"), ("knee", "ankle_pitch"), ("shoulder_roll", "elbow"), ("elbow", "wrist_pitch")]
PROJECTED = ["cmu_12_01_walk", "cmu_02_03_run_asf", "cmu_01_01_jumps", "cmu_02_06_bend_lift_asf", "cmu_05_20_dance_daz"]


def named(points):
    return dict(zip(NAMES, points.swapaxes(0, 1), strict=True))


def limbs_of(points):
    return np.stack([points[f"{side}_{b}"] - points[f"{side}_{a}"] for side in SIDES for a, b in LIMBS], axis=1)


def robot_limbs(motion):
    model = load_robot("g1")
    links = [f"{side}_{link}_link" for side in SIDES for pair in LINKS for link in pair]
    q = np.tile(model.q0, (len(motion.t), 1))
    q[:, [model.joint(name).slot for name in motion.joint_names]] = motion.q
    ends = np.array([model.link_poses(row, links)[:, :, 3] for row in q])
    R_world_root = Rotation.from_quat(motion.root_wxyz, scalar_first=True).as_matrix()
    return (ends[:, 1::2] - ends[:, ::2]) @ R_world_root.swapaxes(1, 2)


def errors_deg(found, wanted):
    """Return each frame's mean, and the turn that was allowed."""
    a, b = (each / np.linalg.norm(each, axis=-1, keepdims=True) for each in (found, wanted))
    yaw = np.angle(((b[..., 0] + 1j * b[..., 1]) * (a[..., 0] - 1j * a[..., 1])).sum())
    turn = Rotation.from_rotvec((0.0, 0.0, yaw)).as_matrix()
    return np.degrees(np.arccos((a @ turn.T * b).sum(axis=-1).clip(-1.0, 1.0))).mean(axis=1), turn


def path_cm(clip, turn, hips, leg_m):
    """Return the hips' mean distance from their true path, once both are of one size and centred."""
    error = leg_m / clip.leg_m * clip.points["pelvis"] @ turn.T - hips
    return 100.0 * np.linalg.norm(error - error.mean(axis=0), axis=1).mean()


def alone_limbs(footage, camera):
    return limbs_of(named(np.array([sight.points[0] for sight in footage.tracks[0].sights]) @ camera.R_camera_world))


def real_views():
    folder = data_folder() / "bodies/video"
    cameras = read_calibration(folder / "Calib.qca.txt")
    footages = [watch(folder / f"{camera.name}.mp4", VideoSettings(), lambda _: None) for camera in cameras]
    reference = np.load(folder / "triangulated_mediapipe33.npz")["points"][::2, IN_MODEL]
    wanted = limbs_of(named(reference))
    widths = np.linalg.norm(reference[:, SHOULDERS[0]] - reference[:, SHOULDERS[1]], axis=1)
    sound = widths > 0.8 * np.percentile(widths, 75)
    print(f"The reference is sound in {sound.sum()} of {len(sound)} frames. Limbs in degrees, as all / sound.")
    print(f"{'':8}{'MediaPipe alone':>16}{'person':>14}{'G1':>14}  unsure  path cm  skate cm/s  floating %  verdict")

    def both(limbs):
        degrees, _ = errors_deg(limbs, wanted)
        return f"{degrees.mean():.1f} / {errors_deg(limbs[sound], wanted[sound])[0].mean():.1f}"

    retargeter = kinecho.BodyRetargeter("g1")
    together = reconstruct(footages, cameras)
    rows = [("all four", "", together)]
    for footage, camera in zip(footages, cameras, strict=True):
        rows.append((camera.name, both(alone_limbs(footage, camera)), reconstruct([footage])))
    for name, alone, clip in rows:
        motion = retargeter.retarget(clip)
        verdict = body_quality(retargeter.floating, clip, motion).verdict
        feet = body_quality(retargeter.floating, together, motion).figures  # In the stances that four views show.
        _, turn = errors_deg(limbs_of(clip.points), limbs_of(together.points))
        path = path_cm(clip, turn, together.points["pelvis"], together.leg_m)
        unsure = clip.findings["unsure_deg"].value if alone else np.nan
        print(f"{name:8}{alone:>16}{both(limbs_of(clip.points)):>14}{both(robot_limbs(motion)):>14}", end="")
        print(f"{unsure:8.1f}{path:9.1f}{feet['skate_cm_s']:12.2f}{feet['floating_pct']:12.1f}  {verdict}")


def filmed(truth, seed):
    """Return a camera that sees all of a motion from some side and height, and what it sees."""
    rng = np.random.default_rng(seed)
    low, high = truth.min(axis=(0, 1)), truth.max(axis=(0, 1))
    middle = (low + high) / 2.0
    fov_deg = rng.uniform(55.0, 80.0)
    distance_m = 140.0 / fov_deg * (high - low)[2] + (high - low)[:2].max() / 2.0
    x, y = middle[:2] + distance_m * Rotation.from_euler("z", rng.uniform(0.0, 6.3)).as_matrix()[:2, 0]
    camera = looking_at(middle, (x, y, rng.uniform(1.0, 2.5)), fov_deg)
    seeing = BodyCamera(camera, 0.02, seed)
    return camera, Footage.of(Path(), (seeing.scene(row / 30, {0: points}) for row, points in enumerate(truth)))


def projected_clips():
    print(f"\n{'Projected, 5 s at most':26}  noisy points  person  path cm  of travel cm  fit ms a frame")
    for seed, name in enumerate(PROJECTED):
        real = kinecho.read_body_clip(data_folder() / f"mocap/{name}.bvh", fps=30)
        truth = np.array([landmarks_of(frame) for frame in frames_of(real)[:150]])
        camera, footage = filmed(truth, seed)
        start = time.process_time()
        clip = reconstruct([footage])
        spent_ms = 1e3 * (time.process_time() - start) / len(truth)
        before, _ = errors_deg(alone_limbs(footage, camera), limbs_of(named(truth)))
        after, turn = errors_deg(limbs_of(clip.points), limbs_of(named(truth)))
        hips = truth[:, HIPS].mean(axis=1)
        path, travel = path_cm(clip, turn, hips, real.leg_m), 100.0 * np.linalg.norm(np.ptp(hips, axis=0))
        print(f"{name:26}{before.mean():14.1f}{after.mean():8.1f}{path:9.1f}{travel:14.0f}{spent_ms:16.1f}")
    for count in (75, 300):
        _, footage = filmed(np.concatenate([truth, truth[::-1]])[:count], 0)
        tracemalloc.start()
        reconstruct([footage])
        print(f"The fit of {count} frames allocates {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB.")
        tracemalloc.stop()


if __name__ == "__main__":
    use_one_core()
    print_machine()
    real_views()
    projected_clips()
