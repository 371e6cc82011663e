"""The terms of an objective. Each is three residuals in the robot's base frame, pulled toward a target."""

import math
from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Term:
    """Costs `weight * e^2 / 2`, where `e` is the length of the residual."""

    link: str
    weight: float = 1.0
    huber: float = math.inf
    """Beyond this error the cost grows linearly: `weight * huber * (e - huber / 2)`."""
    joints: Collection[str] | None = None
    """The joints that may move to serve this term. By default, all of the problem's."""
    origin: str | None = None
    """Where a `Vector` or `Direction` starts. By default, the base."""


class Point(Term):
    """`p_link - target`."""


class Vector(Term):
    """`p_link - p_origin - target`."""


class Direction(Term):
    """`unit(p_link - p_origin) - target`."""


class Orientation(Term):
    """`log(R_link R_target^T)`, in radians. Its target is a quaternion, wxyz."""


@dataclass(frozen=True, slots=True)
class Clearance(Term):
    """`min(distance - target[0], 0)`, between the segment from `link` to `end` and that from `origin` to `origin_end`.

    Each end moves with its segment's start. A segment with no end is a point.
    """

    end: str | None = None
    origin_end: str | None = None
