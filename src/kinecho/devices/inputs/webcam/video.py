"""A video of a hand, as a hand clip. Its wrist moves in the world of a camera that faces the operator."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.devices.inputs.messages import MalformedError
from kinecho.devices.inputs.webcam.environment import worker
from kinecho.devices.inputs.webcam.fusion import Fusion
from kinecho.devices.inputs.webcam.sightings import Sighting
from kinecho.human.formats.hand_clips import HandClip
from kinecho.human.samples import SIDES, Side
from kinecho.human.video.camera import FOV_DEG

MAX_FRAMES = 216_000
_NOTHING = np.full((21, 3), np.nan)


def read_hand_video(
    path: Path, side: Side | None = None, fov_deg: float = FOV_DEG, progress: Callable[[float], None] = lambda _: None
) -> HandClip:
    """Take the hand that is seen most, unless a side is named. `NAME.depth.npy` beside it gives its depths."""
    return read_hands_video(path, side, fov_deg, progress)[0]


def read_hands_video(
    path: Path, side: Side | None = None, fov_deg: float = FOV_DEG, progress: Callable[[float], None] = lambda _: None
) -> list[HandClip]:
    """Return the named hand, or else each that is seen, the one seen most first."""
    if not path.is_file():
        raise InputError(path, "there is no such file", "Check the path.")
    depth = path.with_suffix(".depth.npy")
    fusion = Fusion(fov_deg)
    t: list[float] = []
    found: dict[Side, list[Array]] = {each: [] for each in SIDES}
    with worker(path, video=str(path.absolute()), depth=str(depth) if depth.is_file() else None, hands=2) as process:
        for line in process.stdout or ():
            with suppress(MalformedError):  # Its libraries may print too.
                sighting = Sighting.parse(line, path)
                seen = {stamped.side: stamped.sample.keypoints for stamped in fusion.samples(sighting, 0)}
                t.append(sighting.t_ns / 1e9)
                for each, rows in found.items():
                    points = seen.get(each)
                    rows.append(_NOTHING if points is None else points)
                progress(sighting.done or 0.0)
            if len(t) > MAX_FRAMES:
                raise InputError(path, f"it has over {MAX_FRAMES:,} frames", "Cut it into pieces.")
        if process.wait() or not t:
            raise InputError(path, "MediaPipe stopped without a word", "Run `kinecho setup mediapipe` again.")
    counts = {each: sum(points is not _NOTHING for points in rows) for each, rows in found.items()}
    most = max(counts, key=counts.__getitem__)
    if not counts[side or most]:
        other = f"A {most} hand was. If the video is mirrored, ask for that one."
        cure = other if counts[most] else "Film it whole, nearer, and in good light."
        raise InputError(path, f"no {f'{side} ' if counts[most] else ''}hand was seen in it", cure)
    how = f"the depths in {depth.name}" if depth.is_file() else f"its size in a view of {fov_deg:g} degrees"
    clips = []
    for each in [side] if side else sorted(filter(counts.get, SIDES), key=lambda each: -counts[each]):
        note = f"A {each} hand was seen in {counts[each]} of {len(t)} frames. Its distance comes from {how}."
        clips.append(HandClip(np.array(t) - t[0], np.array(found[each]), each, (note,)))
    return clips
