"""Running MediaPipe's pose model over a video."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from kinecho.base.errors import InputError
from kinecho.devices.inputs.messages import MalformedError
from kinecho.devices.inputs.playback.streams import Streams
from kinecho.devices.inputs.webcam.environment import BODY_WORKER, worker
from kinecho.devices.inputs.webcam.sightings import parse_line
from kinecho.devices.inputs.webcam.upper_body import SPEC, UpperBody
from kinecho.human.video.footage import Footage
from kinecho.human.video.reconstruction import VideoSettings
from kinecho.human.video.scenes import Scene

LONGEST_S = 180.0
RATE_HZ = 30.0
"""Of a faster video, only every second or later picture is looked at, to come near this rate."""


def watch(
    path: Path, settings: VideoSettings, progress: Callable[[float], None], *, calibrated: bool = False
) -> Footage:
    """Return everybody who is seen in a video, between the settings' times.

    Its pixels are made square, unless it is `calibrated`: a calibration holds for the pixels as they are stored.
    """
    return Footage.of(path, _scenes(path, settings, progress, square_pixels=not calibrated))


def read_upper_body_video(path: Path, fov_deg: float) -> tuple[Streams, list[str]]:
    """Return what a live camera would give of the first operator until they are lost, and notes on that."""
    body = UpperBody(fov_deg)
    t: list[float] = []
    rows = []
    notes = []
    for scene in _scenes(path, VideoSettings(), lambda _: None, square_pixels=True):
        reading = body.reading(scene, 0)
        poses = [stamped.sample.pose for stamped in reading.stamped]
        if t and reading.events:
            notes.append(f"The operator is lost at {scene.t_ns / 1e9:.2f} s, and the rest of the video is left out.")
            break
        if t or None not in poses:
            t.append(scene.t_ns / 1e9)
            rows.append([np.full(7, np.nan) if pose is None else pose.flat() for pose in poses])
    if not t:
        cure = "For one hand, add --set input.side=right."
        raise InputError(path, "nobody faces the camera with both arms in view", cure)
    notes.insert(0, f"The operator's arms and trunk are followed, from {t[0]:.2f} s on.")
    return Streams(np.array(t) - t[0], dict(zip(SPEC.sides, np.array(rows).swapaxes(0, 1), strict=True))), notes


def _scenes(
    path: Path, settings: VideoSettings, progress: Callable[[float], None], *, square_pixels: bool
) -> Iterator[Scene]:
    if not path.is_file():
        raise InputError(path, "there is no such file", "Check the path.")
    span_s = settings.start_s, settings.end_s
    count = 0
    video = str(path.absolute())
    with worker(path, BODY_WORKER, video=video, rate_hz=RATE_HZ, span_s=span_s, square_pixels=square_pixels) as process:
        for line in process.stdout or ():
            with suppress(MalformedError):  # Its libraries may print too.
                scene = parse_line(Scene, line, path)
                count += 1
                # A file may understate its length or its rate.
                lasts_s = max(scene.length_s or 0.0, scene.t_ns / 1e9, settings.start_s + count / (2.0 * RATE_HZ))
                if min(lasts_s, settings.end_s) - settings.start_s > LONGEST_S or count > 2.0 * RATE_HZ * LONGEST_S:
                    cure = "Take a piece of it, as with --set start_s=60 --set end_s=120."
                    raise InputError(path, f"it lasts over {LONGEST_S:g} s", cure)
                progress(scene.done or 0.0)
                yield scene
        if process.wait():
            raise InputError(path, "MediaPipe stopped without a word", "Run `kinecho setup mediapipe` again.")
    if not count:
        raise InputError(path, f"it has no pictures from {settings.start_s:g} s on", "Give an earlier start_s.")
