"""Which of a calibration's cameras filmed each video."""

from collections.abc import Sequence
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.human.formats.camera_calibrations import natural_order
from kinecho.human.video.camera import Camera
from kinecho.human.video.footage import Footage

MAX_VIEWS = 8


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
    fitted = camera.resized(footage.size)
    if fitted is None and footage.turned_deg in (90, 270):
        fitted = camera.turned(footage.turned_deg // 90).resized(footage.size)
    if fitted is None:
        sizes = [f"{width:g} x {height:g}" for width, height in (footage.size, camera.size)]
        cause = f"its pictures are {sizes[0]}, and camera {camera.name} was calibrated at {sizes[1]}"
        raise InputError(footage.path, cause, "Give the video as it was filmed, not cropped or turned.")
    return fitted


def _words(name: str) -> str:
    """Return a name's words and numbers between spaces, so that cam_1 is found in take2-cam01, and not in cam10."""
    spaced = "".join(letter if letter.isalnum() else " " for letter in " ".join(natural_order(name)))
    return f" {' '.join(spaced.split())} "
