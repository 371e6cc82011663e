"""Finding where on a table a rig's grippers can work, by rehearsing a pick and place with its own solver and guard."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.samples import Side
from kinecho.kinematics.rate_limiter import RateLimiter
from kinecho.rig.config import SceneConfig
from kinecho.rig.rig import Rig
from kinecho.rig.solvers import build_solvers
from kinecho.rig.top_grasp import TopGrasp, gripper_sides, home_grasp, joint_origins
from kinecho.sim.tasks.workspace import CONTAINER_PER_OBJECT, Area, Workspace
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3
from kinecho.spatial.splines import smoothstep

_LARGEST_OBJECT_M = 0.04
_OBJECT_PER_WIDTH = 0.55
_OBJECT_PER_LENGTH = 0.06
"""The object is no larger than these shares of the gripper's widest opening, and of the arm's length."""
_SPREADS = (0.2, 0.14, 0.08)
"""The sides of an area that are tried, largest first. These and the next two are shares of the arm's length."""
_DISTANCES = (0.5, 0.4, 0.6, 0.3, 0.7)
"""From the arm's base to the container."""
_DROPS = (0.35, 0.2, 0.5)
"""From the gripper at home down to the table, if a table at the height of the base will not do."""
_HAND_AREAS = {"left": Area(x=(-0.06, 0.06), y=(0.17, 0.29)), "right": Area(x=(-0.06, 0.06), y=(-0.29, -0.17))}
_SPARE_M = 0.01
"""Left beyond the guard's clearance, over the floor and beside the container."""
_STEP_S = 0.04
_SETTLING_STEPS = 3
_STRAYED_M = 0.01
_ARRIVED_M = 0.003
_ARRIVED_RAD = 0.1


class _Layout(NamedTuple):
    """A place for the container, and the areas around it, each with the side that serves it."""

    table_xyz: Vec3
    areas: list[tuple[Side, Area]]


def fit_task(bare: Rig, task: str) -> SceneConfig:
    """Return the scene of a rig that has no task yet, with this one in the largest workspace that can be found."""
    place = f"{bare.place}, at scene.task"
    sides = gripper_sides(bare)
    if not sides:
        return bare.config.scene.model_copy(update={"task": task, "workspace": _workspace_of_hands(bare, task, place)})
    length_m = min(_arm_length_m(bare, side) for side in sides)
    width_m = min(float(bare.grippers[side].width_m(1.0)) for side in sides)
    object_m = round(min(_LARGEST_OBJECT_M, _OBJECT_PER_WIDTH * width_m, _OBJECT_PER_LENGTH * length_m), 3)
    grasps = {side: TopGrasp(bare, side, object_m) for side in sides}
    without_furniture = _Rehearsal(bare, grasps, object_m)
    for layout in _layouts(bare, grasps, object_m, length_m):
        if without_furniture.succeeds(layout):
            workspace = Workspace(object_m=object_m, areas=tuple(area for _, area in layout.areas))
            keys = {"task": task, "table_xyz": layout.table_xyz, "workspace": workspace}
            scene = bare.config.scene.model_copy(update=keys)
            if _Rehearsal(bare.changed(scene=scene.model_dump()), grasps, object_m).succeeds(layout):
                return scene
    cause = "no place was found for a table at which its grippers can work from above, starting from home"
    cure = "Give each arm a `home` from which it can point down, or state `scene.table_xyz` and `scene.workspace`."
    raise InputError(place, cause, cure)


def _workspace_of_hands(rig: Rig, task: str, place: str) -> Workspace:
    """Hands get what suits a person's, around the rig's own `table_xyz`. That is not rehearsed."""
    sides = [side for side in rig.hands if side in rig.tips]
    if not sides:
        cause = f"{task!r} is laid out for an arm with a gripper or a hand, and the rig has none"
        cure = "Give a side a `wrist` table, and a `gripper` or a `fingers` table. Or choose another task."
        raise InputError(place, cause, cure)
    return Workspace(object_m=_LARGEST_OBJECT_M, areas=tuple(_HAND_AREAS[side] for side in sides))


def _arm_length_m(rig: Rig, side: Side) -> float:
    """From the second joint, which is the shoulder, along the links to between the pads."""
    points = np.vstack([joint_origins(rig, side)[1:], home_grasp(rig, side, 0.0).xyz])
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())


def _layouts(rig: Rig, grasps: dict[Side, TopGrasp], object_m: float, length_m: float) -> Iterator[_Layout]:
    """Yield layouts, best first. Each has an area on either side of the container."""
    bases = np.array([grasp.base for grasp in grasps.values()])
    ahead = np.mean([(math.cos(grasp.ahead_rad), math.sin(grasp.ahead_rad)) for grasp in grasps.values()], axis=0)
    across = bases[0, :2] - bases[-1, :2] if len(grasps) > 1 else np.array([-ahead[1], ahead[0]])
    axis = int(np.abs(across).argmax())
    first_sign = math.copysign(1.0, across[axis])
    sides = list(grasps)

    room_m = rig.config.collisions.clearance_m + _SPARE_M
    gripper_m = max(grasp.radius_m(below_m=object_m + room_m) for grasp in grasps.values())
    near_m = CONTAINER_PER_OBJECT * object_m / 2 + gripper_m + _SPARE_M
    centres = _centres(rig, sides, bases[:, :2].mean(axis=0), ahead, length_m)
    for spread, centre in product(_SPREADS, centres):
        size_m = spread * length_m
        yield _Layout(
            centre,
            [
                (sides[0], _area(axis, first_sign, near_m, size_m)),
                (sides[-1], _area(axis, -first_sign, near_m, size_m)),
            ],
        )


def _centres(rig: Rig, sides: Sequence[Side], base_xy: Array, ahead: Array, length_m: float) -> list[Vec3]:
    """Return the places for the container that are worth trying. A rig that states `table_xyz` has only that."""
    stated = rig.config.scene.table_xyz
    if stated != SceneConfig().table_xyz:
        return [stated]
    room_m = rig.config.collisions.clearance_m + _SPARE_M
    mount_m = min(part.T_mount_base.xyz[2] for part in rig.assembly.parts.values() if part.on is None)
    home_m = min(home_grasp(rig, side, 0.0).xyz[2] for side in sides)
    heights = [
        max(z, room_m) for z in (mount_m + room_m, mount_m + 3 * room_m, *(home_m - drop * length_m for drop in _DROPS))
    ]
    centres = [(*(base_xy + share * length_m * ahead), z) for z, share in product(heights, _DISTANCES)]
    return list(dict.fromkeys(rot.vec3(np.round(centre, 3) + 0.0) for centre in centres))


def _area(axis: int, sign: float, near_m: float, size_m: float) -> Area:
    """Return an area that starts `near_m` from the container along an axis, and is three quarters as wide as deep."""
    low, high = sorted(round(sign * edge, 3) for edge in (near_m, near_m + 0.75 * size_m))
    along = (round(-size_m / 2, 3), round(size_m / 2, 3))
    return Area(x=(low, high), y=along) if axis == 0 else Area(x=along, y=(low, high))


class _Rehearsal:
    """The rig's solvers and its guard's rate limiter, with no physics."""

    def __init__(self, rig: Rig, grasps: dict[Side, TopGrasp], object_m: float) -> None:
        self._model = rig.assembly.model
        self._grasps = grasps
        self._rim_m = object_m
        self._solvers = build_solvers(rig)
        self._robot = RateLimiter(rig.limits, rig.home, rig.collisions)

    def succeeds(self, layout: _Layout) -> bool:
        """Return whether an object can be fetched from each corner of each area, however it is turned."""
        for side, area in layout.areas:
            grasp = self._grasps[side]
            lift_m = grasp.lift_over(self._rim_m)
            over_container = grasp.tip_pose(layout.table_xyz, lift_m)
            start = [grasp.home, over_container] if grasp.starts_level else [grasp.home]
            for x, y, turn in product(area.x, area.y, {-grasp.max_turn_rad, grasp.max_turn_rad}):
                spot = rot.add(layout.table_xyz, (x, y, 0.0))
                above = grasp.tip_pose(spot, lift_m, turn)
                route = [*start, above, grasp.tip_pose(spot, 0.0, turn), above, over_container, grasp.home]
                if not self._follows(side, route):
                    return False
        return True

    def _follows(self, side: Side, route: Sequence[Pose]) -> bool:
        grasp = self._grasps[side]
        solver, index = self._solvers[side]
        robot = self._robot
        robot.place(grasp.configuration(grasp.opening))
        solver.engage(index, robot.position)
        for start, end in pairwise(route):
            steps = math.ceil(grasp.move_s(start, end) / _STEP_S)
            for step in range(1, steps + _SETTLING_STEPS + 1):
                solver.aim(index, start.toward(end, smoothstep(min(step / steps, 1.0))))
                solver.solve(robot, _STEP_S)
                if robot.advance(_STEP_S) or solver.errors(index)[0] > _STRAYED_M:
                    return False
            reached = self._model.pose(robot.position, grasp.tip)
            if math.dist(reached.xyz, end.xyz) > _ARRIVED_M or rot.angle_between(reached.wxyz, end.wxyz) > _ARRIVED_RAD:
                return False
        return True
