"""Where a person's work lies for a robot, and what a user may say of that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat, Vec3

_TOUCHED_APART_M = 0.1
"""Two touched points must be this far apart, seen from above, to give a heading."""
_TOUCHED_AGREE_M = 0.02
_FARTHEST_M = 1000.0
_TOUCH_CURE = "Give it twice, each a point in the room and the same for the robot: --touch 1.2,0.4,0.75=0.3,0.2,0"


class Route(NamedTuple):
    """Whole configurations at some times of the work."""

    t: Array
    q: Array


@dataclass(frozen=True, slots=True)
class Placement:
    """The room as the robot sees it. It is only ever moved, and turned about the vertical."""

    T_base_room: Pose = field(default_factory=Pose)
    tools: Mapping[str, Quat] = field(default_factory=dict)
    """`hand_from_tip_wxyz`, for each tip whose hand has unknown axes."""
    posture: Array | None = None
    """A configuration amid the work. Every plan sets out from it, so that they agree."""
    routes: Sequence[Route] = ()
    """How the search did the stretches that it tried."""

    @property
    def T_room_base(self) -> Pose:
        """Where the robot stands."""
        return self.T_base_room.inverse()

    def describe(self) -> str:
        """Say where the robot should stand."""
        (x, y, z), wxyz = self.T_room_base
        heading = math.degrees(rot.to_rpy(wxyz)[2])
        return (
            f"Stand the robot at x {x:.3f}, y {y:.3f}, z {z:.3f} m in the room, "
            f"turned {heading:.1f} degrees from the room's x toward its y."
        )


@dataclass(frozen=True, slots=True)
class Pin:
    """What is fixed of a placement: `p_room` lies at `p_base` along some of the base's axes, and maybe the heading."""

    p_room: Vec3 = rot.ZERO
    p_base: Vec3 = rot.ZERO
    axes: tuple[bool, bool, bool] = (False, False, False)
    heading_rad: float | None = None
    """The turn of `T_base_room` about z."""

    @property
    def fixes_only_height(self) -> bool:
        """Whether it came from `at_height`."""
        return self.axes == (False, False, True)

    @staticmethod
    def at_height(room_z: float, base_z: float = 0.0) -> "Pin":
        """Fix only the height: that of a table in the room, and in the base frame."""
        return Pin((0.0, 0.0, room_z), (0.0, 0.0, base_z), (False, False, True))

    @staticmethod
    def at_point(p_room: Vec3, p_base: Vec3, heading_rad: float | None = None) -> "Pin":
        """Fix one point, about which the work may still turn unless a heading is given."""
        return Pin(p_room, p_base, (True, True, True), heading_rad)

    @staticmethod
    def touched(room: ArrayLike, base: ArrayLike) -> "Pin":
        """Fix everything by two points, each given in both frames. Refuse points that only scaling or tilting fits."""
        points = np.array([room, base], np.float64)
        if points.shape != (2, 2, 3):
            raise InputError("--touch", "it takes two points", _TOUCH_CURE)
        (room_x, room_y, room_z), (base_x, base_y, base_z) = points[:, 1] - points[:, 0]
        room_m = math.hypot(room_x, room_y)
        base_m = math.hypot(base_x, base_y)
        if math.hypot(room_m - base_m, room_z - base_z) > _TOUCHED_AGREE_M:
            cause = (
                f"the second point is {room_m:.3f} m along and {room_z:.3f} m up from the first in the room, "
                f"but {base_m:.3f} m and {base_z:.3f} m for the robot"
            )
            raise InputError("--touch", cause, "Measure them again, in metres. Work is never scaled or tilted.")
        if room_m < _TOUCHED_APART_M:
            cause = f"the points are {room_m:.3f} m apart, seen from above, which gives no heading"
            raise InputError("--touch", cause, f"Choose two that are at least {_TOUCHED_APART_M} m apart.")
        heading_rad = math.atan2(base_y, base_x) - math.atan2(room_y, room_x)
        return Pin.at_point(rot.vec3(points[0].mean(axis=0)), rot.vec3(points[1].mean(axis=0)), heading_rad)


def pin_of(table: float | None, touch: Sequence[ArrayLike], table_base_z: float = 0.0) -> Pin:
    """Return what `--table` or `--touch` fixes. `table_base_z` is the height of the table in the base frame."""
    if table is not None and len(touch):
        raise InputError("--table", "--touch already fixes the height", "Give one of them.")
    if len(touch):
        pairs = list(map(_touched_point, touch))
        return Pin.touched([room for room, _ in pairs], [base for _, base in pairs])
    if table is None:
        return Pin()
    if not abs(table) < 10.0:
        raise InputError("--table", f"it is {table}", "Give the height of the table's top in the room, in metres.")
    return Pin.at_height(table, table_base_z)


def _touched_point(given: ArrayLike) -> Array:
    """Return one point in the room and in the base frame, from that pair or from the text of `--touch`."""
    pair = (
        [half.strip(" []()").replace(",", " ").split() for half in given.split("=")]
        if isinstance(given, str)
        else given
    )
    try:
        points = np.array(pair, np.float64)
    except ValueError:
        points = np.zeros(0)
    if points.shape != (2, 3) or not (np.abs(points) < _FARTHEST_M).all():
        raise InputError(f"--touch {given!s:.80}", "it is not X,Y,Z=X,Y,Z in metres", _TOUCH_CURE)
    return points
