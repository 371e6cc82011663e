"""Retargeting a person in a video, or in several calibrated views, onto a humanoid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.batch.body_videos import read_body_video, video_settings, views_in
from kinecho.batch.jobs.bodies import BodyJob, BodyOptions
from kinecho.batch.jobs.job import Progress
from kinecho.batch.jobs.request import Request, flag_of, parse_settings
from kinecho.batch.jobs.source import Source
from kinecho.human.body.clip import BodyClip
from kinecho.human.video.reconstruction import VideoSettings

_WATCHING = 0.9
"""About this share of the work is the pose model's."""


@dataclass(frozen=True, kw_only=True)
class VideoOptions(BodyOptions):
    """The options for a video of a whole body."""

    calibration: Path | None = None
    views: tuple[Path, ...] = ()
    overrides: tuple[str, ...] = ()


class VideoJob(BodyJob):
    """Finds a person's motion in video, and goes on as with any clip of a whole body."""

    def __init__(self, request: Request) -> None:
        self._video = options = VideoOptions.of(request, "a video of a whole body")
        if options.live or options.body_model:
            flag = flag_of("live" if options.live else "body_model")
            raise InputError(flag, "a video's skeleton is fitted over the whole clip", "Leave it out.")
        for name in ("terrain", "object"):
            if getattr(options, name) and not options.views:
                cure = "Give several views with --calibration, in whose world it must be."
                raise InputError(flag_of(name), "one video alone has no world to place it in", cure)
        self._settings = parse_settings(options.overrides, VideoSettings.model_fields)
        video_settings(self._settings, calibrated=options.calibration is not None)
        super().__init__(replace(request, calibration=None, views=(), overrides=()))

    def read(self, source: Source, fps: float | None, progress: Progress) -> tuple[BodyClip, Progress]:
        options = self._video
        clip = read_body_video(
            source.path,
            *options.views,
            calibration=options.calibration,
            map=options.map_file,
            fps=fps,
            progress=lambda share: progress(_WATCHING * share),
            **self._settings,
        )
        return clip, lambda share: progress(_WATCHING + (1.0 - _WATCHING) * share)


def as_one_take(inputs: Sequence[Path], request: Request) -> tuple[Sequence[Path], Request]:
    """With a calibration, the videos are views of one take. The first stands for it, and the request has the rest."""
    if request.calibration is None:
        return inputs, request
    first, *others = views_in(inputs)
    return [first], replace(request, views=tuple(others))
