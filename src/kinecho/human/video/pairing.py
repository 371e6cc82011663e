"""Which of a calibration's cameras filmed each video."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.human.formats.camera_calibrations import natural_order
from kinecho.human.video.camera import Camera
from kinecho.human.video.footage import Footage
from kinecho.human.video.triangulation import rays_apart, sampled_together
from kinecho.human.video.view import View

MAX_VIEWS = 8
_FAR_BETTER = 2 / 3
_EXACT = 0.001
"""In radians: rays that miss by less agree as well as any can."""


def cameras_of(videos: Sequence[Path], cameras: Sequence[Camera], calibration: Path) -> list[Camera]:
    """Return a camera for each video: the one in its name, or else the one at its place in the order of their names."""
    if len(videos) > MAX_VIEWS:
        raise InputError(calibration, f"it is given with {len(videos)} videos", f"Name up to {MAX_VIEWS}, of one take.")
    named = [[camera for camera in cameras if _words(camera.name) in _words(video.stem)] for video in videos]
    if all(len(found) == 1 for found in named) and len({id(found[0]) for found in named}) == len(videos):
        return [found[0] for found in named]
    if len(videos) != len(cameras):
        cause = f"it has {len(cameras)} cameras, and the names of the {len(videos)} videos do not say which are meant"
        raise InputError(calibration, cause, f"Name each after its own: {', '.join(each.name for each in cameras)}.")
    in_order = sorted(videos, key=lambda video: natural_order(str(video)))
    return [cameras[in_order.index(video)] for video in videos]


def as_filmed(camera: Camera, footage: Footage) -> Camera:
    """Return the camera of a video's upright pictures, which may be scaled, or were calibrated as they are stored."""
    fitted = _fitted(camera, footage)
    if fitted is None:
        sizes = [f"{width:g} x {height:g}" for width, height in (footage.size, camera.size)]
        cause = f"its pictures are {sizes[0]}, and camera {camera.name} was calibrated at {sizes[1]}"
        raise InputError(footage.path, cause, "Give the video as it was filmed, not cropped or turned.")
    return fitted


def likelier_cameras(footages: Sequence[Footage], views: Sequence[View], cameras: Sequence[Camera]) -> list[str]:
    """Return the names of two `cameras` under which two videos' views agree far better than under their own, if any.

    Cameras that stand around one spot are so alike that two views may nearly agree under the wrong ones.
    """
    pair = sampled_together(*views)
    options = []
    for footage, view in zip(footages, pair, strict=True):
        fitting = filter(None, (_fitted(camera, footage) for camera in cameras))
        options.append([view.through(camera) for camera in fitting])
    others = [(one, other) for one, other in product(*options) if (one.camera.place != other.camera.place).any()]
    best = min(others, key=lambda each: rays_apart(*each), default=pair)
    is_likelier = max(rays_apart(*best), _EXACT) < _FAR_BETTER * rays_apart(*pair)
    return [view.camera.name for view in best] if is_likelier else []


def _fitted(camera: Camera, footage: Footage) -> Camera | None:
    fitted = camera.resized(footage.size)
    if fitted is None and footage.turned_deg in (90, 270):
        return camera.turned(footage.turned_deg // 90).resized(footage.size)
    return fitted


def _words(name: str) -> str:
    """Return a name's words and numbers between spaces, so that cam_1 is found in take2-cam01, and not in cam10."""
    spaced = "".join(letter if letter.isalnum() else " " for letter in " ".join(natural_order(name)))
    return f" {' '.join(spaced.split())} "
