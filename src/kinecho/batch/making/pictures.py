"""A recording's pictures, shown in step with a motion that has been slowed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.cameras import Camera, CameraSettings, Frame
from kinecho.episodes.index import nearest_rows


@dataclass(frozen=True, slots=True)
class Film:
    """What a recording's cameras saw over one stretch."""

    settings: Mapping[str, Mapping[str, Any]]
    """Each camera's table, as in a rig file."""
    pictures: Mapping[str, Sequence[tuple[float, bytes]]]
    """Each camera's JPEGs, in order, after their times in the recording."""

    def cameras(self, source_t: Array, period_s: float) -> list[Camera]:
        """Return cameras for an episode whose ticks, from time 0 on, show these times of the recording."""
        tick_t: Array = period_s * np.arange(len(source_t), dtype=np.float64)
        return [
            _RetimedCamera(name, CameraSettings(**keys).fps, self.pictures[name], tick_t, source_t)
            for name, keys in self.settings.items()
            if self.pictures.get(name)
        ]


class _RetimedCamera:
    """Keeps its own rate, and so repeats pictures where the motion is slowed. One that was lost stays lost."""

    status = ""

    def __init__(
        self, name: str, fps: float, pictures: Sequence[tuple[float, bytes]], tick_t: Array, source_t: Array
    ) -> None:
        self._name = name
        self._fps = fps
        self._pictures = pictures
        self._picture_t = np.array([at_s for at_s, _ in pictures])
        self._tick_t = tick_t
        self._source_t = source_t
        self._number = 0

    def poll(self, now_ns: int) -> list[Frame]:
        frames = []
        while (due_ns := round(1e9 * self._number / self._fps)) <= now_ns:
            shown_s = np.interp(due_ns / 1e9, self._tick_t, self._source_t)
            taken_s, jpeg = self._pictures[int(nearest_rows(self._picture_t, np.asarray(shown_s)))]
            if abs(taken_s - shown_s) < 1.0 / self._fps:
                frames.append(Frame(self._name, self._number, due_ns, due_ns, jpeg))
            self._number += 1
        return frames

    def close(self) -> None:
        """There is nothing to release."""
