"""What one camera saw in one frame, and where that puts a hand. A camera has x right, y down and z ahead."""

import json
import math
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import Document
from kinecho.devices.inputs.messages import MalformedError

MAX_BYTES = 16384
MAX_CAMERAS = 4
_PALM = np.array([(0, 5), (0, 9), (0, 13), (0, 17), (5, 17)]).T
_SKIN_M = 0.01
_ASTRAY_M = 0.04
_LEAST_DEPTHS = 6
_NEAREST_M = 0.05
_FARTHEST_M = 10.0

_D = TypeVar("_D", bound=Document)
_Metres = Annotated[float, Field(ge=-1, le=1)]
_Pixels = Annotated[float, Field(ge=-1e5, le=1e5)]


class Hand(Document):
    """One hand that MediaPipe found."""

    side: Literal["left", "right"]
    score: float = Field(ge=0, le=1)
    """Of the side."""
    pixels: list[tuple[_Pixels, _Pixels]] = Field(min_length=21, max_length=21)
    points: list[tuple[_Metres, _Metres, _Metres]] = Field(min_length=21, max_length=21)
    """Along the camera's axes, from somewhere in the hand."""
    depths: list[float] | None = Field(default=None, min_length=21, max_length=21)
    """At each pixel, in metres, or 0."""


class Sighting(Document):
    """One line of JSON: the hands in one picture."""

    camera: int = Field(ge=0, lt=MAX_CAMERAS)
    t_ns: int = Field(gt=-(2**61), lt=2**61)
    spent_ns: int = Field(default=0, ge=0, le=10**11)
    """From the capture until it was sent."""
    size: tuple[Annotated[int, Field(ge=1, le=20000)], Annotated[int, Field(ge=1, le=20000)]]
    focal_px: float | None = Field(default=None, ge=1, le=1e6)
    done: float | None = None
    """The share of a video that has been read."""
    emulated: bool = False
    hands: list[Hand] = Field(max_length=4)

    @staticmethod
    def parse(line: bytes, place: object) -> "Sighting":
        """Read a line. Raise `InputError` for the worker's own complaint."""
        return parse_line(Sighting, line, place)

    def focal(self, fov_deg: float) -> float:
        """Return the focal length in pixels: the camera's own, or else that of this field of view."""
        return self.focal_px or 0.5 * max(self.size) / math.tan(0.5 * math.radians(fov_deg))


def parse_line(kind: type[_D], line: bytes, place: object) -> _D:
    """Read one of a worker's lines. Raise `InputError` for its own complaint."""
    try:
        return kind.model_validate_json(line)
    except ValidationError:
        try:
            complaint = str(json.loads(line)["error"])
        except (ValueError, TypeError, LookupError, RecursionError):
            raise MalformedError from None
    raise InputError(place, complaint[:200], "Check that it is there, whole, and not in use.")


def palm_size(points: Array) -> float:
    """Return the mean length of five lines across the palm, which no finger's bend changes."""
    return float(np.linalg.norm(points[_PALM[0]] - points[_PALM[1]], axis=1).mean())


def locate(points: Array, hand: Hand, size: tuple[int, int], focal_px: float) -> Array | None:
    """Return `points`, which are the hand's at its true size, moved to where the camera saw them."""
    rays = (np.array(hand.pixels) - 0.5 * np.array(size)) / focal_px
    shift = _by_depths(points, rays, np.array(hand.depths)) if hand.depths else None
    if shift is None:
        shift = _by_size(points, rays)
    return points + shift if _NEAREST_M < shift[2] < _FARTHEST_M else None


def _by_size(points: Array, rays: Array) -> Array:
    """Solve (x, y) + shift = ray * (z + distance) by least squares. The smaller a hand looks, the farther it is."""
    flat = points[:, :2] - rays * points[:, 2:]
    spread = rays - rays.mean(axis=0)
    distance_m = np.sum(spread * flat) / (np.sum(spread**2) + 1e-12)
    return np.array([*(rays * distance_m - flat).mean(axis=0), distance_m])


def _by_depths(points: Array, rays: Array, depths: Array) -> Array | None:
    """A pixel may lie on the background, or on a finger in front, so only those that agree count."""
    distances = (depths + _SKIN_M - points[:, 2])[(depths > _NEAREST_M) & (depths < _FARTHEST_M)]
    agreeing = distances[np.abs(distances - np.median(distances)) < _ASTRAY_M] if len(distances) else distances
    if len(agreeing) < _LEAST_DEPTHS:
        return None
    distance_m = np.median(agreeing)
    return np.array([*(rays * (points[:, 2:] + distance_m) - points[:, :2]).mean(axis=0), distance_m])
