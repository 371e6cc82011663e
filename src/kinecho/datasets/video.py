"""A camera's JPEG frames out of an episode, and into a video."""

import math
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from kinecho.base.arrays import Indices
from kinecho.base.errors import InputError
from kinecho.control.cameras import Frame
from kinecho.datasets.shape import size_text
from kinecho.episodes.labels import rejection_command


class Encoder(NamedTuple):
    """An FFmpeg encoder and its settings."""

    name: str
    settings: dict[str, str]


ENCODERS = {
    "h264": Encoder("libx264", {"g": "2", "crf": "23", "preset": "veryfast"}),
    "av1": Encoder("libsvtav1", {"g": "2", "crf": "30", "preset": "12"}),
}
"""By codec. Training seeks at random, so every other frame is a key frame."""
_SAMPLED_FRAMES = 32
_SAMPLED_SIDE = 24
"""An image's statistics come from about this many frames of a video, and this many pixels along its shorter side."""


class StoredPictures(Protocol):
    """One camera's pictures in one file."""

    @property
    def path(self) -> Path: ...

    @property
    def camera(self) -> str: ...

    def frame(self, index: int) -> Frame: ...


class Footage:
    """One camera of one take, decoded by FFmpeg, which refuses a damaged picture."""

    def __init__(self, pictures: StoredPictures, size: tuple[int, int]) -> None:
        self._pictures = pictures
        self._size = size
        self._decoder: Any = av.CodecContext.create("mjpeg", "r")
        self._decoder.thread_count = 1
        self._decoder.options = {"err_detect": "explode"}
        self._scaler = VideoReformatter()

    def pictures(self, indices: Indices, pixel_format: str) -> Iterator[av.VideoFrame]:
        """Yield the frames at these indices, as `yuv420p` or `rgb24`."""
        decoded = None
        for index in indices.tolist():
            if index != decoded:
                picture = self._decode(self._pictures.frame(index), pixel_format)
                decoded = index
            yield picture

    def _decode(self, frame: Frame, pixel_format: str) -> av.VideoFrame:
        try:
            (picture,) = self._decoder.decode(av.Packet(frame.jpeg))
        except (av.FFmpegError, ValueError):
            raise self._unusable(f"frame {frame.number} is not a JPEG image") from None
        size = (picture.height, picture.width)
        if size != self._size:
            raise self._unusable(f"frame {frame.number} is {size_text(size)}, not {size_text(self._size)}")
        levels = "MPEG" if pixel_format == "yuv420p" else "JPEG"  # A video's black is 16, and a JPEG's is 0.
        return self._scaler.reformat(picture, format=pixel_format, src_color_range="JPEG", dst_color_range=levels)

    def _unusable(self, cause: str) -> InputError:
        path = self._pictures.path
        cure = f"Leave the take out with `{rejection_command(path)}`, or the camera with --camera NAME or --no-cameras."
        return InputError(f"{path}, camera {self._pictures.camera!r}", cause, cure)


def write_video(path: Path, pictures: Iterable[av.VideoFrame], *, count: int, fps: int, codec: str) -> NDArray[Any]:
    """Encode `count` pictures, and return a sample of their pixels, as rows of RGB from 0 to 1."""
    os.environ.setdefault("SVT_LOG", "1")  # Or that encoder prints a page for each file.
    path.parent.mkdir(parents=True, exist_ok=True)
    encoder = ENCODERS[codec]
    sampler = VideoReformatter()
    pixels = []
    with av.open(str(path), "w") as video:
        stream: Any = video.add_stream(encoder.name, rate=fps, options=encoder.settings)
        stream.pix_fmt = "yuv420p"
        stream.thread_type = "AUTO"
        for i, picture in enumerate(pictures):
            if i == 0:
                stream.height = picture.height
                stream.width = picture.width
            if i % math.ceil(count / _SAMPLED_FRAMES) == 0:
                rgb = sampler.reformat(picture, format="rgb24", src_color_range="MPEG").to_ndarray()
                step = max(1, min(picture.height, picture.width) // _SAMPLED_SIDE)
                pixels.append(rgb[i % step :: step, i % step :: step].reshape(-1, 3) / 255)
            picture.pts = i
            picture.time_base = Fraction(1, fps)
            picture.pict_type = 0  # A decoded JPEG says that it is a key frame, which the encoder would obey.
            video.mux(stream.encode(picture))
        video.mux(stream.encode())
    return np.concatenate(pixels)
