"""Turning requests into motion that keeps every limit, and can always brake clear of a collision.

A step is taken only if the path on which every joint would brake after it keeps each pair's margin. So braking is
always safe, and joints brake when their step fails that test. A pair that is inside its margin may not get nearer.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.base.compiled import bind, kernel
from kinecho.base.compiled.packing import pack, unpack
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.kernels import RESOLUTION_M, Scene, measure_near, path_is_clear
from kinecho.kinematics.limits import (
    COLLISION,
    GOAL,
    MOTION_ROWS,
    NOT_FINITE,
    POSITION,
    VELOCITY,
    Limits,
    braking_speed,
    chase,
)

_ABSURD = 1e6
"""A request this large counts as infinite: the braking arithmetic would overflow on some."""
_JUST_CLEAR_M = 1e-6
"""A pair that is this far outside its margin needs no excuse, and so no exact distance."""

# The rows of `RateLimiterTables.rows`. The first three are the joints' motion, as `chase` takes it.
_TRIED = MOTION_ROWS
"""From here, their motion after the step that is being tried."""
_BRAKING = _TRIED + MOTION_ROWS
"""From here, their motion as they brake after that step."""
_CHECKED = _BRAKING + MOTION_ROWS
"""The position up to which that path is known to be clear."""
_BETWEEN = _CHECKED + 1
"""Scratch for `path_is_clear`."""
REQUEST = _BETWEEN + 1
_LAST_DT = REQUEST + 1
"""Its first value is the length of the last step, in seconds, or zero if there was none."""


class RateLimiterTables(NamedTuple):
    """A `RateLimiter`, as kernels take it. Arrays have one column a joint."""

    limits: Array
    """As `Limits.table` gives them."""
    rows: Array
    levers: Array
    """As `Collisions` gives them."""
    excused: Array
    """Scratch for each pair's distance. If it is empty, collisions are ignored."""
    groups: Indices
    follow: Flags
    moving: Flags
    """The joints that follow their request in the step that is being tried."""
    clamps: NDArray[np.int8]
    scene: Scene


class RateLimiter:
    """Moves joints toward `request` as fast as their limits allow, and brakes them short of collisions."""

    STATE = ("position", "velocity", "goal")

    def __init__(self, limits: Limits, start: Array, collisions: Collisions, groups: Indices | None = None) -> None:
        """A joint that starts outside its range stays there until asked inward.

        `groups` numbers the sets of joints that brake together for a collision. Lower numbers have right of way.
        """
        n = len(start)
        table = limits.table()
        if table.shape != (4, n) or collisions.levers.shape != (n,) or not np.isfinite(start).all():
            raise ValueError(f"{len(limits.lower)} finite starting positions are needed, but these are {start}.")
        rows = np.zeros((_LAST_DT + 1, n))
        self.position: Array = rows[POSITION]
        self.velocity: Array = rows[VELOCITY]
        self.goal: Array = rows[GOAL]
        """The last request, within the joint's range."""
        self.request: Array = rows[REQUEST]
        """What the next step is to do. Joints that do not `follow` brake and hold; all do, if it is not finite."""
        self.follow: Flags = np.ones(n, np.bool_)
        self.clamps = np.zeros(n, np.int8)
        """After a step, what held each joint back."""
        self.tables = RateLimiterTables(
            limits=table,
            rows=rows,
            levers=collisions.levers,
            excused=np.zeros(len(collisions.pairs)),
            groups=np.zeros(n, np.intp) if groups is None else groups,
            follow=self.follow,
            moving=np.ones(n, np.bool_),
            clamps=self.clamps,
            scene=collisions.scene,
        )
        self.place(start)
        self.advance = bind(_advance_packed, *pack(self.tables), example=(1.0,))
        """Take one step of so many seconds. Return whether a collision held any joint back."""
        self.advance_through = bind(_advance_packed, *pack(self.tables._replace(excused=np.zeros(0))), example=(1.0,))
        """The same, with no regard for collisions."""

    def place(self, q: Array) -> None:
        """Be at rest at `q`, wherever the robot was."""
        self.position[:] = self.goal[:] = self.request[:] = q
        self.velocity[:] = 0.0
        self.tables.rows[_LAST_DT] = 0.0

    def launch(self, dt_s: float) -> None:
        """Already have the speed that the request needs, for a motion that starts in mid-move."""
        for i, (lower, upper, speed, accel) in enumerate(self.tables.limits.T.tolist()):
            q = self.position[i]
            down = min(braking_speed(q - lower, accel, dt_s), speed)
            up = min(braking_speed(upper - q, accel, dt_s), speed)
            self.velocity[i] = min(max((self.request[i] - q) / dt_s, -down), up)


@kernel
def _try_step(tables: RateLimiterTables, request: Array, dt: float) -> None:
    """Work out the motion after a step in which the `moving` joints chase their request, and the others brake."""
    rows = tables.rows
    tried = rows[_TRIED:_BRAKING]
    last_dt = rows[_LAST_DT, 0] if rows[_LAST_DT, 0] else dt
    for i in range(len(request)):
        for row in range(MOTION_ROWS):
            tried[row, i] = rows[row, i]
        tables.clamps[i] = chase(tables.limits, i, tried, request[i], tables.moving[i], dt, last_dt)


@kernel
def _stays_clear(tables: RateLimiterTables, request: Array, dt: float, excused: Array) -> bool:
    """Try a step, follow it with braking until all joints are at rest, and return whether that whole path is clear."""
    _try_step(tables, request, dt)
    rows = tables.rows
    braking = rows[_BRAKING:_CHECKED]
    checked = rows[_CHECKED]
    for i in range(len(request)):
        checked[i] = rows[POSITION, i]
        for row in range(MOTION_ROWS):
            braking[row, i] = rows[_TRIED + row, i]
    first = True
    while True:  # The step itself is checked, and then the braking whenever it has gone far enough, and at its end.
        sweep = 0.0
        at_rest = True
        for i in range(len(request)):
            sweep += abs(braking[POSITION, i] - checked[i]) * tables.levers[i]
            at_rest = at_rest and braking[VELOCITY, i] == 0.0
        if first or at_rest or sweep > 0.5 * RESOLUTION_M:
            if not path_is_clear(tables.scene, tables.levers, checked, braking[POSITION], rows[_BETWEEN], excused):
                return False
            for i in range(len(request)):
                checked[i] = braking[POSITION, i]
        if at_rest:
            return True
        first = False
        for i in range(len(request)):
            if braking[VELOCITY, i] != 0.0:
                chase(tables.limits, i, braking, 0.0, False, dt, dt)


@kernel
def advance_joints(tables: RateLimiterTables, dt: float) -> bool:
    """Take one step of `chase` for every joint, and return whether a collision made any of them brake instead."""
    _, rows, _, excused, groups, follow, moving, clamps, scene = tables
    request = rows[REQUEST]
    n = len(request)
    finite = True
    last_group = 0
    for i in range(n):
        finite = finite and (abs(request[i]) < _ABSURD or not follow[i])
        last_group = max(last_group, groups[i])
    for i in range(n):
        moving[i] = follow[i] and finite
    if len(excused) and finite and not _stays_clear(tables, request, dt, excused[:0]):
        measure_near(scene, rows[POSITION], _JUST_CLEAR_M, excused)
        for i in range(n):
            moving[i] = False
        for group in range(last_group + 1):  # Let each group go in turn, if it can.
            for i in range(n):
                if groups[i] == group:
                    moving[i] = follow[i]
            if not _stays_clear(tables, request, dt, excused):
                for i in range(n):
                    moving[i] = moving[i] and groups[i] != group
    _try_step(tables, request, dt)
    rows[_LAST_DT, 0] = dt
    blocked = False
    for i in range(n):
        for row in range(MOTION_ROWS):
            rows[row, i] = rows[_TRIED + row, i]
        if follow[i] and not moving[i]:
            clamps[i] = COLLISION if finite else NOT_FINITE
            blocked = finite
    return blocked


@kernel
def _advance_packed(packed: Any, layout: Any, dt: float) -> bool:
    return advance_joints(unpack(packed, layout), dt)
