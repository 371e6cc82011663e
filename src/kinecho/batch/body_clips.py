"""The public way to read a whole body's clip."""

from pathlib import Path

from kinecho.batch.jobs.maps import Maps
from kinecho.human.body.clip import BodyClip
from kinecho.human.formats import body_clips as bodies


def read_body_clip(
    path: str | Path,
    *,
    map: str | Path | None = None,
    body_model: str | Path | None = None,
    fps: float | None = None,
    input_fps: float | None = None,
) -> BodyClip:
    """Read a whole body's clip, in any format. The options are those of `kinecho retarget`."""
    known = None if map is None else Maps.load(Path(map)).skeleton
    return bodies.read_body_clip(Path(path), known, None if body_model is None else Path(body_model), fps, input_fps)
