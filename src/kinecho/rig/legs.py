"""The base of a rig with a `[body]` table: a humanoid on its feet.

Six joints (x, y, z, yaw, pitch and roll) carry the humanoid, so that its whole reference is one vector of joints.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.control.followers.body import BodyFollower
from kinecho.control.holds import Hold
from kinecho.control.input_spec import InputSpec
from kinecho.control.limb import FollowerFactory
from kinecho.control.standing import StandingHold
from kinecho.human.samples import SIDES
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.description import Description
from kinecho.kinematics.model import Model
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.methods import DEFAULT_METHOD
from kinecho.rig.bases import Base
from kinecho.rig.config import BodyConfig, RigConfig
from kinecho.robots.assembly import Part
from kinecho.robots.shapes.pairs import Rule, choose_pairs
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

if TYPE_CHECKING:
    from kinecho.rig.rig import Rig

BASE = "base"
_AXES = {"x": "1 0 0", "y": "0 1 0", "z": "0 0 1", "yaw": "0 0 1", "pitch": "0 1 0", "roll": "1 0 0"}
_JOINTS = "".join(
    f'<joint name="{name}" type="{"slide" if name in "xyz" else "hinge"}" axis="{axis}"/>'
    for name, axis in _AXES.items()
)
_XML = f'<mujoco><worldbody><body name="root">{_JOINTS}<geom size="0.01"/></body></worldbody></mujoco>'

_MAX_TILT_RAD = 1.3
_HEIGHT_RANGE = (0.35, 1.5)
"""As shares of the standing height."""
_SLIDE_RATES = (4.0, 60.0)
_TURN_RATES = (10.0, 200.0)
"""The base's top speed and acceleration, which leave room to run and to jump."""


class FloatingBase(Base):
    """One humanoid that follows a person's whole body. A balance controller follows the commands, and keeps it up."""

    floating = True

    def __init__(self, config: RigConfig, keys: BodyConfig, place: str, robot: Model) -> None:
        """`keys` is the rig's `[body]` table, and `robot` the humanoid's model."""
        _check(config, keys.robot, place)
        self.keys = keys
        self.robot = keys.robot
        self.body = FreeBody(robot, keys.map)
        self._place = place
        humanoid = self.body.humanoid
        self._T_robot_base = Pose(self.body.T_base_root.xyz) @ Pose(wxyz=rot.from_matrix(humanoid.R_base_body))
        self.parts = [
            Part(BASE, Model(Description(BASE, _XML)), None, Pose()),
            Part(self.robot, self.body.robot, (BASE, "root"), self._T_robot_base.inverse()),
        ]

    def own_limits(self, robots_home: Array) -> Array:
        height_m = self.body.standing(robots_home)[2]
        lowest, highest = _HEIGHT_RANGE
        along = (0.0, -math.inf, math.inf, *_SLIDE_RATES)
        up = (height_m, lowest * height_m, highest * height_m, *_SLIDE_RATES)
        turn = (0.0, -math.inf, math.inf, *_TURN_RATES)
        tilt = (0.0, -_MAX_TILT_RAD, _MAX_TILT_RAD, *_TURN_RATES)
        return np.array([along, along, up, turn, tilt, tilt]).T

    def arm_joints(self, rig: "Rig") -> list[str]:
        return self._joints_of("left_arm", "right_arm")

    def right_of_way(self, rig: "Rig") -> Sequence[Sequence[str]]:
        """The arms give way, so that the legs never have to."""
        legs = self._joints_of("left_leg", "right_leg")
        waist = self._joints_of(*(group for group in self.body.humanoid.groups if "torso" in group))
        return [legs, waist, *(self._joints_of(f"{side}_arm") for side in SIDES)]

    def collisions(self, rig: "Rig") -> Collisions:
        """Only the arms, against each other and the trunk. A leg that braked in mid-stride would cause a fall."""
        model = rig.assembly.model
        if not rig.config.collisions.enabled:
            return Collisions(model, [], [])
        legs = set(self._joints_of("left_leg", "right_leg"))
        arms = self.arm_joints(rig)
        shapes = [capsule._replace(link=f"{self.robot}/{capsule.link}") for capsule in rig.capsules[self.robot]]
        shapes = [shape for shape in shapes if legs.isdisjoint(model.joints_to(shape.link))]
        joints_above = {shape.link: set(model.joints_to(shape.link)) for shape in shapes}

        def rule(a: str, b: str) -> Rule:
            joints_between = joints_above[a] ^ joints_above[b]
            return "ignore" if joints_between.isdisjoint(arms) else "touch"

        return choose_pairs(model, shapes, arms, [model.q0, rig.home], 0.0, rule)

    def hold(self, rig: "Rig") -> Hold:
        return StandingHold(rig.home, rig.period_s / rig.config.safety.blend_s)

    def body_follower(self, rig: "Rig") -> FollowerFactory:
        return partial(
            BodyFollower,
            retargeter=DEFAULT_METHOD.live_form(self._floating_humanoid),
            T_robot_base=self._T_robot_base,
            home=rig.home,
            max_lead=self.keys.leash,
            blend_s=rig.config.safety.blend_s,
        )

    def check_input(self, spec: InputSpec) -> None:
        if spec.sides and (spec.is_combined or not spec.has_body):
            cure = "Give one input that has a skeleton: natnet://HOST, or a BVH or AMASS file."
            raise InputError(self._place, "it follows a whole body, which this input does not give", cure)

    def check_real(self) -> None:
        raise InputError(self._place, "a whole body is followed only in simulation", "Run it without --real.")

    @cached_property
    def _floating_humanoid(self) -> FloatingHumanoid:
        return FloatingHumanoid(self.body.humanoid)

    def _joints_of(self, *groups: str) -> list[str]:
        known = self.body.humanoid.groups
        return [f"{self.robot}/{joint}" for group in groups for joint in known.get(group, ())]


def _check(config: RigConfig, name: str, place: str) -> None:
    """Refuse every key that has no meaning beside `[body]`."""
    robot = config.robots[name]
    scene = config.scene
    others = config.left.wrist, config.left.fingers, config.right.wrist, config.right.fingers, config.head, config.only
    refusals = {
        "robots": (len(config.robots) > 1 or name == BASE, f"[body] takes one robot, which may not be called {BASE}"),
        "body": (any(others), "the whole body follows, so `left`, `right`, `head` and `only` have no part"),
        "rate_hz": (config.rate_hz != 1.0 / PERIOD_S, f"a balance controller runs at {1.0 / PERIOD_S:g} Hz"),
        f"robots.{name}": (robot.on or any(robot.xyz + robot.rpy), "it stands at the origin, with no mount"),
        f"robots.{name}.device": (robot.device, "a whole body is followed only in simulation"),
        f"robots.{name}.sim_delay_s": (robot.sim_delay_s, "a balance controller runs on the robot, with no delay"),
        "task": (config.task is not None, "a robot on its feet has no task"),
        "scene": (scene.task != "none" or not scene.floor, "a robot on its feet has a floor, and no task"),
        "mapping.mirror": (config.mapping.mirror, "a whole body is copied as it is"),
    }
    for key, (wrong, cause) in refusals.items():
        if wrong:
            raise InputError(f"{place}, at {key}", cause, "Leave that out, or else the [body] table.")
