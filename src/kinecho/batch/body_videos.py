"""The public way to read a whole body's motion from video."""

from collections.abc import Callable, Sequence
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.batch.jobs.maps import Maps
from kinecho.devices.inputs.webcam.body_video import watch
from kinecho.human.body.clip import BodyClip
from kinecho.human.formats.camera_calibrations import natural_order, read_calibration
from kinecho.human.formats.hand_clips import VIDEO_SUFFIXES
from kinecho.human.video.footage import Footage
from kinecho.human.video.pairing import as_filmed, cameras_of
from kinecho.human.video.reconstruction import VideoSettings, reconstruct


def read_body_video(
    *videos: str | Path,
    calibration: str | Path | None = None,
    map: str | Path | None = None,
    fps: float | None = None,
    progress: Callable[[float], None] = lambda _: None,
    **settings: float | str,
) -> BodyClip:
    """Read one person's motion from a video, or from the videos of one take with their `calibration`.

    A folder stands for the videos in it. The `settings` are `start_s`, `end_s`, `person` and `fov_deg`.
    """
    checked = video_settings(settings, calibrated=calibration is not None)
    known = None if map is None else Maps.load(Path(map)).skeleton
    paths = views_in([Path(video) for video in videos])
    if calibration is None and len(paths) > 1:
        raise InputError(paths[0], "several views need their cameras' calibration", "Give it, or read each alone.")
    listed = [] if calibration is None else read_calibration(Path(calibration))
    cameras = [] if calibration is None else cameras_of(paths, listed, Path(calibration))
    footages: list[Footage] = []

    def report(share: float) -> None:
        progress((len(footages) + share) / len(paths))

    for number, path in enumerate(paths):
        footages.append(watch(path, checked, report, calibrated=bool(cameras)))
        if cameras:
            cameras[number] = as_filmed(cameras[number], footages[number])
    clip = reconstruct(footages, cameras, checked, known, calibration=listed)
    return clip if fps is None else clip.resampled(fps)


def video_settings(given: object, *, calibrated: bool) -> VideoSettings:
    """Check what a user has said about a video."""
    settings = validate(VideoSettings, given, "the video's settings", "docs/guides/video.md describes them.")
    if calibrated and settings.fov_deg:
        raise InputError("fov_deg", "the calibration gives each camera's field of view", "Leave it out.")
    return settings


def views_in(inputs: Sequence[Path]) -> list[Path]:
    """Return the videos that are named, and those directly in the folders that are."""
    if not inputs:
        raise InputError("the videos", "none was given", "Name one or more, or their folder.")
    views = []
    for path in inputs:
        candidates = sorted(path.glob("[!.]*"), key=lambda each: natural_order(each.name)) if path.is_dir() else [path]
        found = [each for each in candidates if each.suffix.lower() in VIDEO_SUFFIXES]
        if not found:
            cause = "it holds no videos" if path.is_dir() else "this is no video"
            raise InputError(path, cause, f"Videos end in {', '.join(VIDEO_SUFFIXES)}.")
        views += found
    return list(dict.fromkeys(views))
