"""What the pose model saw in one picture, as a line of JSON. A camera has x right, y down and z ahead."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from kinecho.base.arrays import Array
from kinecho.base.schema import Document
from kinecho.human.video.landmarks import IN_MODEL, MODEL_POINTS, TRUNK, pixels_per_m

SEEN = 0.5
"""A point whose visibility is below this is hidden, and the model has guessed it."""
_Share = Annotated[float, Field(ge=0, le=1)]
_Metres = Annotated[float, Field(ge=-10, le=10)]
_Pixels = Annotated[float, Field(ge=-1e6, le=1e6)]
_Side = Annotated[int, Field(ge=1, le=20000)]


class Look(Document):
    """One run of the model on one person."""

    pixels: list[tuple[_Pixels, _Pixels]] = Field(min_length=MODEL_POINTS, max_length=MODEL_POINTS)
    points: list[tuple[_Metres, _Metres, _Metres]] = Field(min_length=MODEL_POINTS, max_length=MODEL_POINTS)
    """From between the hips, along the axes of a camera that looks straight at the person."""
    visible: list[_Share] = Field(min_length=MODEL_POINTS, max_length=MODEL_POINTS)


class Person(Document):
    """One person in a picture."""

    looks: list[Look] = Field(min_length=1, max_length=2)
    """The second was taken in a mirror, and has been turned back."""
    colour: list[_Share] = Field(min_length=6, max_length=6)
    """Three channels for the trunk, and three for the thighs."""


class Scene(Document):
    """The people in one picture."""

    t_ns: int = Field(gt=-(2**61), lt=2**61)
    spent_ns: int = Field(default=0, ge=0, le=10**11)
    """From the capture until it was sent."""
    size: tuple[_Side, _Side]
    focal_px: float | None = Field(default=None, ge=1, le=1e6)
    turned_deg: int = 0
    """How far clockwise the stored picture was turned, to stand upright."""
    done: float | None = None
    """The share of a video that has been read."""
    length_s: float | None = None
    """Of the whole video, as its file states it."""
    emulated: bool = False
    cut: bool = False
    """Whether a new shot begins with this picture."""
    to_first: tuple[tuple[float, float, float], tuple[float, float, float]] | None = None
    """The affine map from its background's pixels to those of the shot's first picture. None if that is blank."""
    people: list[Person] = Field(max_length=4)


@dataclass(frozen=True, slots=True)
class Sight:
    """A `Person` as arrays, with two looks at each of `landmarks.NAMES`."""

    pixels: Array
    points: Array
    visible: Array
    """A point outside the picture has 0."""
    colour: Array
    scale: float
    """Pixels to a metre, at the person's distance."""

    @staticmethod
    def of(person: Person, size: tuple[int, int]) -> "Sight":
        """Take a person from a picture of this size. A single look counts twice."""
        looks = person.looks[0], person.looks[-1]
        pixels = np.array([look.pixels for look in looks])[:, IN_MODEL]
        points = np.array([look.points for look in looks])[:, IN_MODEL]
        inside = ((pixels >= 0.0) & (pixels <= size)).all(axis=-1)
        visible = np.array([look.visible for look in looks])[:, IN_MODEL] * inside
        return Sight(pixels, points, visible, np.array(person.colour), float(pixels_per_m(pixels, points).mean()))

    @property
    def centre(self) -> Array:
        """The pixel in the middle of the trunk."""
        return np.asarray(self.pixels[:, TRUNK].mean(axis=(0, 1)))
