"""A rig's cameras: which of them are real, and where they stand."""

import math
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError, suggest
from kinecho.base.extras import needing
from kinecho.control.cameras import Camera, CameraSettings, Optics
from kinecho.rig.rig import Rig
from kinecho.sim.camera import PacedCamera
from kinecho.sim.camera_view import WorldView
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

FOV_RAD = 0.8
_TOWARD_CAMERA = np.array([0.6, 0.0, 0.8])
"""By default, it faces the robots from the front and above."""
_AT_HAND_M = 0.8
"""The things of a scene that move are kept in view if they start this near a tip."""
_REACH_M = 0.2
_ROOM_PER_OBJECT = 2.0
"""How far a picture reaches beyond a workspace."""
_TABLE_HALF_M = (0.12, 0.32, 0.0)


def open_cameras(rig: Rig, world: World | None, *, fast: bool) -> list[Camera]:
    """Start every camera, or none. There is no `world` with --real, and `fast` means a simulated clock."""
    cameras = []
    with ExitStack() as opened:
        for name in rig.config.cameras:
            camera = _open(rig, name, world, fast)
            cameras.append(camera)
            opened.callback(camera.close)
        opened.pop_all()
    return cameras


def _open(rig: Rig, name: str, world: World | None, fast: bool) -> Camera:
    settings = rig.config.cameras[name]
    place = f"{rig.place}, at cameras.{name}"
    optics = Optics("usb", settings.width, settings.height, settings.fov_rad, settings.on)
    links = [link for link in rig.assembly.model.links if not link.endswith("/world")]
    if settings.on is not None and settings.on not in links:
        raise InputError(f"{place}.on", f"there is no link {settings.on!r}", suggest(settings.on, links))
    if settings.xyz and (settings.rpy or settings.look_at):
        optics = replace(optics, T_link_camera=_pose(rig, settings, place))
    if settings.file is not None:
        with needing("cameras", place):
            from kinecho.devices.cameras.video import Video
        video = partial(Video, Path(rig.place).parent / settings.file, replace(optics, source="file"), place)
        return PacedCamera(name, settings, video, fast=fast)
    films_a_person = not rig.config.robots and settings.device is not None and not fast  # Nothing is simulated.
    if world is not None and settings.dry_run == "simulated" and not films_a_person:
        optics = replace(optics, fov_rad=settings.fov_rad or FOV_RAD, T_link_camera=_pose(rig, settings, place))
        return PacedCamera(name, settings, partial(WorldView, world, settings, optics, place), fast=fast)
    if settings.device is None:
        cure = f'Add one, such as device = "/dev/video0", or pass --set cameras.{name}.device=ADDRESS.'
        raise InputError(place, f"it has no device, which {'dry_run' if world else '--real'} needs", cure)
    if fast:
        raise InputError(place, "a real camera runs in real time", "Leave out --fast, or its dry_run.")
    with needing("cameras", place):
        from kinecho.devices.cameras.usb import UsbCamera
    return UsbCamera(name, settings, optics, place)


def _pose(rig: Rig, settings: CameraSettings, place: str) -> Pose:
    """Return `T_link_camera`. What a fixed camera leaves unsaid is chosen so that it sees the whole workspace."""
    if settings.xyz and (settings.rpy or (settings.on and not settings.look_at)):
        return Pose(settings.xyz, rot.from_rpy(settings.rpy or rot.ZERO))
    points = _workspace(rig)
    target = np.array(settings.look_at or 0.5 * (points.min(axis=0) + points.max(axis=0)))
    ahead = -_TOWARD_CAMERA if settings.xyz is None else target - settings.xyz
    length = np.linalg.norm(ahead)
    if length < 1e-6:
        raise InputError(place, "it looks at the very point where it is", "Change xyz or look_at.")
    ahead = ahead / length
    is_vertical = math.hypot(*ahead[:2]) <= 1e-6
    right = np.cross(ahead, (1.0, 0.0, 0.0) if is_vertical else (0.0, 0.0, 1.0))
    right /= np.linalg.norm(right)
    R = np.c_[right, np.cross(ahead, right), ahead]
    seen = (points - target) @ R
    slope = math.tan(0.5 * (settings.fov_rad or FOV_RAD))
    back_m = (np.abs(seen[:, :2]) / (slope * settings.width / settings.height, slope) - seen[:, 2:]).max()
    return Pose(settings.xyz or rot.vec3(target - back_m * ahead), rot.from_matrix(R))


def _workspace(rig: Rig) -> Array:
    """Return points around each tip at home, on the hands, on a scene's things, and where a task happens."""
    model = rig.assembly.model
    scene = rig.config.scene
    hands = tuple(f"{drives.fingers.robot}/" for drives in rig.config.sides.values() if drives.fingers)
    star = np.r_[np.eye(3), -np.eye(3)]
    tips = [model.pose(rig.home, tip.link).xyz for tip in rig.tips.values()]
    if scene.workspace is not None:
        work = np.vstack([*tips, scene.workspace.corners + scene.table_xyz])
        return np.concatenate([point + _ROOM_PER_OBJECT * scene.workspace.object_m * star for point in work])
    points = [np.add(tip, _REACH_M * star) for tip in tips]
    points += [np.add(p.xyz, 0.04 * star) for link, p in rig.assembly.link_poses(rig.home) if link.startswith(hands)]
    things = [pose.xyz for pose in rig.scenery.start_poses.values()]
    points += [np.add(xyz, 0.1 * star) for xyz in things if any(math.dist(xyz, tip) < _AT_HAND_M for tip in tips)]
    if rig.task_layout is not None and (rig.task_layout.furniture or rig.task_layout.objects):
        points.append(scene.table_xyz + star * _TABLE_HALF_M)
    return np.concatenate(points)
