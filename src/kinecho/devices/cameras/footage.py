"""A video file's pictures, by time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from PIL import Image

from kinecho.base.errors import InputError
from kinecho.control.cameras import CameraSettings
from kinecho.human.work.recording import Picture

CAMERA = "video"
"""The name that its pictures go by."""
_LONGEST_SIDE = 1280
"""Larger pictures are scaled down to this."""


@dataclass(frozen=True, slots=True)
class VideoPictures:
    """The `Pictures` of a video. Time counts from its first frame."""

    path: Path
    settings: CameraSettings

    @staticmethod
    def open(path: Path) -> "VideoPictures":
        """Find a video's size and rate."""
        with _video(path) as (container, stream):
            width, height = _upright(next(container.decode(stream))).size
            fps = min(max(float(stream.average_rate or 30), 1.0), 240.0)
        scale = min(1.0, _LONGEST_SIDE / max(width, height))
        width, height = (max(16, 2 * round(scale * pixels / 2)) for pixels in (width, height))
        return VideoPictures(path.absolute(), CameraSettings(width=width, height=height, fps=fps))

    def between(self, start_s: float, end_s: float) -> Iterator[Picture]:
        """Yield the pictures between two times. Decoding starts at the key frame before the first."""
        with _video(self.path) as (container, stream):
            first = stream.start_time or 0
            container.seek(first + int(max(start_s, 0.0) / stream.time_base), stream=stream)
            for frame in container.decode(stream):
                t_s = float(((frame.dts if frame.pts is None else frame.pts) - first) * stream.time_base)
                if t_s > end_s:
                    return
                if t_s >= start_s:
                    yield Picture(CAMERA, t_s, self.settings.jpeg(_upright(frame)))

    def near(self, start_s: float, end_s: float) -> "VideoPictures":
        """Return itself, since it is small already."""
        return self


@contextmanager
def _video(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        # A playlist may name other hosts, so nothing but files may be opened.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            yield container, container.streams.video[0]
    except (av.FFmpegError, IndexError, StopIteration) as error:
        cause = f"its pictures cannot be read ({getattr(error, 'strerror', 'it has none')})"
        raise InputError(path, cause, "Convert it to an MP4.") from None


def _upright(frame: av.VideoFrame) -> Image.Image:
    """A phone stores its pictures as its sensor lies, and says how to turn them."""
    return Image.fromarray(frame.to_ndarray(format="rgb24")).rotate(frame.rotation, expand=True)
