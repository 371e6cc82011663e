"""A rig file with its robots loaded, and every name in it checked against them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError, suggest
from kinecho.control.guard import Limits
from kinecho.human.samples import Side
from kinecho.kinematics.model import Model
from kinecho.retarget.dls import DampedLeastSquares
from kinecho.retarget.methods import choose_method
from kinecho.rig.config import FingersConfig, RigConfig, RobotConfig, WristConfig, find_rig, read_config
from kinecho.robots.assembly import Assembly, Part
from kinecho.robots.catalog import load_robot
from kinecho.robots.handmap import HandKeys, HandMap
from kinecho.robots.hands import Hand
from kinecho.robots.recognise import recognise_hand
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

MAX_SPEED, ARM_ACCEL, FINGER_ACCEL = 5.0, 30.0, 200.0


class Rig:
    def __init__(self, config: RigConfig, place: str, load: Callable[[str], Model]) -> None:
        """`load` returns the model that a robot's `model` key names."""
        self.config, self.place, self.period_s = config, place, 1.0 / config.rate_hz
        if not config.sides:
            raise InputError(place, "nothing is driven", f"Add a [{config.only or 'right'}.wrist] or a fingers table.")
        self.assembly = Assembly(self._parts(load))
        self.hands: dict[Side, Hand] = {}
        self.curls: dict[Side, dict[str, list[str]]] = {}
        self.joints: dict[Side, Indices] = {}
        """The joints that each side drives."""
        finger_joints: list[int] = []
        for side, drives in config.sides.items():
            arm = self._check_wrist(side, drives.wrist) if drives.wrist else []
            hand = self._check_fingers(side, drives.fingers) if drives.fingers else []
            self.joints[side] = np.array(arm + hand, np.intp)
            finger_joints += hand
        driven, counts = np.unique(np.concatenate(list(self.joints.values())), return_counts=True)
        if counts.max() > 1:
            name = self.assembly.joint_names[driven[counts.argmax()]]
            raise InputError(place, f"{name} is driven twice", "Give each wrist and each hand joints of its own.")
        columns = [self._limits(name, part.model, finger_joints) for name, part in self.assembly.parts.items()]
        self.home, *limits = np.concatenate(columns, axis=1)
        self.limits = Limits(*limits)

    @staticmethod
    def load(name_or_file: str | Path, overrides: Sequence[str] = ()) -> "Rig":
        path, place = find_rig(name_or_file), str(name_or_file)
        return Rig(read_config(path, place, overrides), place, lambda model: load_robot(model, path.parent))

    def arm_solver(self, wrist: WristConfig) -> DampedLeastSquares:
        span = self.assembly.spans[wrist.robot]
        solver = DampedLeastSquares(self.assembly.parts[wrist.robot].model, wrist.tip, self.home[span])
        problem, joints = solver.problem, span.start + solver.problem.slots
        problem.lower[:], problem.upper[:] = self.limits.lower[joints], self.limits.upper[joints]
        problem.max_steps[:] = self.limits.max_speed[joints] * self.period_s
        return solver

    @contextmanager
    def _at(self, key: str) -> Iterator[None]:
        """Put the rig's file and key before any complaint about a robot."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.place}, at {key}", f"{error.place}: {error.cause}", error.cure) from None

    def _parts(self, load: Callable[[str], Model]) -> list[Part]:
        config = self.config
        used = [(f"{s}.{key}", drive.robot) for s, drives in config.sides.items() for key, drive in drives if drive]
        for key, name in used:
            if name not in config.robots:
                raise InputError(
                    f"{self.place}, at {key}.robot", f"there is no robot {name!r}", suggest(name, config.robots)
                )
        parts: dict[str, Part] = {}

        def add(name: str, carried: tuple[str, ...]) -> None:
            robot, on = config.robots[name], None
            if robot.on is not None:
                carrier, _, link = robot.on.partition("/")
                if carrier not in config.robots or not link or carrier in (*carried, name):
                    cause = f"{robot.on!r} is not a link of another robot that could carry it"
                    raise InputError(f"{self.place}, at robots.{name}.on", cause, "Write it as robot/link.")
                if carrier not in parts:
                    add(carrier, (*carried, name))
                with self._at(f"robots.{name}.on"):
                    parts[carrier].model.link(link)
                on = carrier, link
            with self._at(f"robots.{name}.model"):
                model = load(robot.model)
                for joint in model.joints.values():
                    if joint.kind not in ("hinge", "slide"):
                        cause = f"joint {joint.name!r} is a {joint.kind} joint, which no motor can hold"
                        raise InputError(robot.model, cause, "Remove it, so that the robot is fixed to its mount.")
            parts[name] = Part(name, model, on, Pose(robot.xyz, rot.from_rpy(robot.rpy)))

        for name in config.robots:
            if name not in parts and (config.only is None or any(name == robot for _, robot in used)):
                add(name, ())
        return list(parts.values())

    def _check_wrist(self, side: Side, wrist: WristConfig) -> list[int]:
        part = self.assembly.parts[wrist.robot]
        with self._at(f"{side}.wrist"):
            if part.on is not None:
                raise InputError(part.name, "it is carried by another robot", "Mount an arm on the world.")
            if not (joints := part.model.joints_to(wrist.tip)):
                raise InputError(wrist.tip, "no joint moves this link", "Name the link at the end of the arm.")
        return list(self.assembly.indices(part.name, joints).tolist())

    def _check_fingers(self, side: Side, fingers: FingersConfig) -> list[int]:
        model = self.assembly.parts[fingers.robot].model
        self.curls[side] = {curl: [to] if isinstance(to, str) else list(to) for curl, to in fingers.curl.items()}
        joints = [joint for joints in self.curls[side].values() for joint in joints]
        with self._at(f"{side}.fingers"):
            for joint in map(model.joint, joints):
                if not math.isfinite(joint.upper - joint.lower) or joints.count(joint.name) > 1:
                    raise InputError(joint.name, "it has no range, or is named twice", "Leave it out of `curl`.")
            known = HandMap(**{key: getattr(fingers, key) for key in HandKeys.model_fields})
            self.hands[side] = hand = recognise_hand(model, known, side)
            choose_method(fingers.method, hand)
        joints += hand.joints
        return list(self.assembly.indices(fingers.robot, list(dict.fromkeys(joints))).tolist())

    def _limits(self, name: str, model: Model, finger_joints: list[int]) -> Array:
        """Return one robot's rows: home, lower, upper, speed and acceleration."""
        robot: RobotConfig = self.config.robots[name]
        with self._at(f"robots.{name}.ranges"):
            for joint, (lower, upper) in ((model.joint(key), ends) for key, ends in robot.ranges.items()):
                if not joint.lower <= lower < upper <= joint.upper:
                    cause = f"[{lower}, {upper}] is not a range within the model's [{joint.lower}, {joint.upper}]"
                    raise InputError(joint.name, cause, "Narrow it, in radians.")
        place, rows = f"{self.place}, at robots.{name}.home", []
        if robot.home is not None and len(robot.home) != len(model.joints):
            raise InputError(
                place, f"it has {len(robot.home)} values", f"Give one for each of: {', '.join(model.joints)}."
            )
        for joint in model.joints.values():
            lower, upper = robot.ranges.get(joint.name, (joint.lower, joint.upper))
            home = min(max(model.q0[joint.slot], lower), upper) if robot.home is None else robot.home[joint.slot]
            if not lower <= home <= upper:
                raise InputError(place, f"{joint.name} is at {home}, outside [{lower}, {upper}]", "Give it in radians.")
            accel = FINGER_ACCEL if self.assembly.spans[name].start + joint.slot in finger_joints else ARM_ACCEL
            rows.append(
                (home, lower, upper, robot.max_speed or min(MAX_SPEED, joint.max_speed), robot.max_accel or accel)
            )
        return np.array(rows, float).reshape(-1, 5).T
