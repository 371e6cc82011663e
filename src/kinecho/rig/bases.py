"""What carries a rig's robots. A base answers whatever differs between a rig that is bolted down and one that walks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.holds import BrakingHold, Hold
from kinecho.control.input_spec import InputSpec
from kinecho.control.limb import FollowerFactory
from kinecho.human.samples import TRACKED
from kinecho.kinematics.collisions import Collisions
from kinecho.rig.contacts import rig_collisions
from kinecho.robots.assembly import Part

if TYPE_CHECKING:
    from kinecho.rig.rig import Rig


class Base(Protocol):
    """Either a `FixedBase` or a `FloatingBase`. Joints are named `robot/joint`."""

    floating: bool
    """Whether the robot moves about, so that its first six joints are its place in the world."""
    parts: list[Part]
    """The rig's robots, after any part that the base adds."""

    def own_limits(self, robots_home: Array) -> Array:
        """Return a column of home, lower, upper, speed and acceleration for each joint that the base adds."""

    def arm_joints(self, rig: "Rig") -> list[str]:
        """Return the joints that `SpeedScale` slows, and whose lag the monitor watches."""

    def right_of_way(self, rig: "Rig") -> Sequence[Sequence[str]]:
        """Return groups of joints. To avoid a collision, the guard brakes later groups before earlier ones."""

    def collisions(self, rig: "Rig") -> Collisions:
        """Return the pairs of shapes that the guard keeps apart."""

    def hold(self, rig: "Rig") -> Hold:
        """Return a new hold: what the robot does while nothing drives it."""

    def body_follower(self, rig: "Rig") -> FollowerFactory | None:
        """Return what follows a person's whole body, if this base can."""

    def check_input(self, spec: InputSpec) -> None:
        """Raise `InputError` if the base cannot follow this input."""

    def check_real(self) -> None:
        """Raise `InputError` if the base exists only in simulation."""


class FixedBase(Base):
    """The robots are mounted in the world, or on each other."""

    floating = False

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts

    def own_limits(self, robots_home: Array) -> Array:
        return np.zeros((5, 0))

    def arm_joints(self, rig: "Rig") -> list[str]:
        return [joint for tip in rig.tips.values() for joint in tip.joints]

    def right_of_way(self, rig: "Rig") -> Sequence[Sequence[str]]:
        """Arms have right of way over the head and the waist, and those over fingers."""
        tips = [rig.tips[part].joints for part in TRACKED if part in rig.tips]
        return [*tips, *rig.fingers.values()]

    def collisions(self, rig: "Rig") -> Collisions:
        joints = (self.arm_joints(rig), rig.finger_joints)
        return rig_collisions(rig.config, rig.assembly, rig.capsules, joints, rig.home, rig.task_layout, rig.scenery)

    def hold(self, rig: "Rig") -> Hold:
        return BrakingHold()

    def body_follower(self, rig: "Rig") -> None:
        return None

    def check_input(self, spec: InputSpec) -> None:
        """It follows whichever parts an input gives."""

    def check_real(self) -> None:
        """Any of its robots may have a driver."""
