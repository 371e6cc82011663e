"""The public way to read a whole body's clip."""

from pathlib import Path

from kinecho.human import bodies
from kinecho.human.body import BodyClip
from kinecho.runtime.jobs.maps import Maps


def read_body_clip(
    path: str | Path, *, map: str | Path | None = None, body_model: str | Path | None = None, fps: float | None = None
) -> BodyClip:
    """Read a BVH file or an AMASS `.npz`. The options are those of `kinecho retarget`."""
    known = None if map is None else Maps.load(Path(map)).skeleton
    return bodies.read_body_clip(Path(path), known, None if body_model is None else Path(body_model), fps)
