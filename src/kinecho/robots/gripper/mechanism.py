"""Finding the parts of a robot that one motor moves as a whole, at the end of a limb. Some of them are grippers."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Mimic, Model

MAX_JAW_M = 0.3
_HAND_M = 0.2
"""A joint that is this near to a link with three or more branches is in a finger of a hand."""
_LOOPS = (int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD))


@dataclass(frozen=True, slots=True)
class Mechanism:
    """Whole branches that hang from one link. Joints are given by name."""

    base: str
    branches: list[list[str]]
    """The joints of each, from the base outward."""
    drivers: list[str]
    """The settable joints that a motor moves. The first stands for the motor. A second is in the other jaw."""
    idle: list[str]
    """Other joints on the base that nothing drives and that are no finger, such as the hub of the motor."""

    @property
    def joints(self) -> list[str]:
        """Every joint of the branches."""
        return [joint for branch in self.branches for joint in branch]


class Structure:
    """A robot's tree of joints, with what ties them together and what drives them."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.compiled = compiled = model.description.compiled(meshes=False)[1]
        self.names = [compiled.joint(j).name or f"joint_{j}" for j in range(compiled.njnt)]
        self._data = mujoco.MjData(compiled)
        mujoco.mj_fwdPosition(compiled, self._data)
        self._children: dict[int, list[int]] = {joint: [] for joint in range(-1, compiled.njnt)}
        """By joint number. The model's base is -1."""
        for joint in range(compiled.njnt):
            self._children[self._parent(joint)].append(joint)
        self.moments = self._moments()
        """(actuators, joints): how far each actuator moves for each radian or metre of each joint."""
        self._ties = _joined(range(compiled.njnt), self._tied_joints())

    def mechanisms(self) -> Iterator[Mechanism]:
        """Yield whatever is built like a gripper, outermost first. Only its shapes can tell whether it is one."""
        for carrier in sorted(self._children, reverse=True):
            groups = self._groups(carrier)
            idle = [group for group in groups if self._is_idle(group)]
            groups = [group for group in groups if group not in idle]
            single = [group for group in groups if self._is_one_motors(group)]
            if len(groups) == 1 == len(single) and (len(single[0]) > 1 or not self._is_in_hand(carrier)):
                yield self._mechanism(single[0], idle)
            elif len(groups) == 2 == len(single) and all(len(self._drivers(group)) == 1 for group in single):
                yield self._mechanism(single[0] + single[1], idle)
            if 1 < len(groups) <= 3:
                yield from (self._mechanism(group, []) for group in single if len(group) > 1)

    def mechanism_of(self, joint: str) -> Mechanism | None:
        """Return the smallest whole that a joint moves, with that joint as its motor. A limb has none."""
        number = self.names.index(joint)
        carrier = number
        while carrier >= 0:
            carrier = self._parent(carrier)
            group = next(group for group in self._groups(carrier) if number in _flat(group))
            if self._is_closed(group):
                if not self._is_one_motors(group):
                    return None
                found = self._mechanism(group, [])
                return Mechanism(found.base, found.branches, [joint], [])
        return None

    def rule(self, joint: str) -> Mimic:
        """Return how a joint follows a settable one, which may be itself."""
        return self.model.mimics.get(joint, Mimic(joint, 1.0, 0.0))

    def _parent(self, joint: int) -> int:
        compiled = self.compiled
        dof = compiled.dof_parentid[compiled.jnt_dofadr[joint]]
        return int(compiled.dof_jntid[dof]) if dof >= 0 else -1

    def _below(self, joint: int) -> list[int]:
        branch = [joint]
        for outer in branch:  # The list grows as it is walked.
            branch += self._children[outer]
        return branch

    def _above(self, body: int) -> set[int]:
        compiled = self.compiled
        joints: set[int] = set()
        while body:
            joints.update(np.flatnonzero(compiled.jnt_bodyid == body).tolist())
            body = compiled.body_parentid[body]
        return joints

    def _moments(self) -> Array:
        compiled = self.compiled
        data = self._data
        dense = np.zeros((compiled.nu, compiled.nv))
        if compiled.nu:
            mujoco.mju_sparse2dense(
                dense, data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind
            )
        on_a_site = compiled.actuator_trntype > int(mujoco.mjtTrn.mjTRN_TENDON)  # A thruster, say, or suction.
        dense[on_a_site | (compiled.actuator_trntype == int(mujoco.mjtTrn.mjTRN_SLIDERCRANK))] = 0.0
        return np.where(np.abs(dense) > 1e-9, dense, 0.0)[:, compiled.jnt_dofadr]

    def _tied_joints(self) -> Iterator[list[int]]:
        """Yield the joints of each actuator and of each equality."""
        compiled = self.compiled
        yield from (np.flatnonzero(row).tolist() for row in self.moments)
        for equality in np.flatnonzero(compiled.eq_active0):
            kind = int(compiled.eq_type[equality])
            ends = [int(end) for end in (compiled.eq_obj1id[equality], compiled.eq_obj2id[equality]) if end >= 0]
            if kind == int(mujoco.mjtEq.mjEQ_JOINT):
                yield ends
            elif kind == int(mujoco.mjtEq.mjEQ_TENDON):
                yield [joint for tendon in ends for joint in self._tendon_joints(tendon)]
            elif kind in _LOOPS:
                by_site = int(compiled.eq_objtype[equality]) == int(mujoco.mjtObj.mjOBJ_SITE)
                first, second = compiled.site_bodyid[ends] if by_site else ends
                yield sorted(self._above(first) ^ self._above(second))

    def _tendon_joints(self, tendon: int) -> list[int]:
        compiled = self.compiled
        wraps = slice(compiled.tendon_adr[tendon], compiled.tendon_adr[tendon] + compiled.tendon_num[tendon])
        kinds = compiled.wrap_type[wraps]
        objects = compiled.wrap_objid[wraps]
        paths = [self._above(body) for body in compiled.site_bodyid[objects[kinds == int(mujoco.mjtWrap.mjWRAP_SITE)]]]
        spanned = set.union(*paths) - set.intersection(*paths) if paths else set()
        return [*objects[kinds == int(mujoco.mjtWrap.mjWRAP_JOINT)].tolist(), *spanned]

    def _groups(self, carrier: int) -> list[list[list[int]]]:
        """Return the branches on a joint's link, with those that are tied to each other in one group."""
        branches = {root: self._below(root) for root in self._children[carrier]}
        ties = {root: {self._ties[joint] for joint in branch} for root, branch in branches.items()}
        groups = _joined(branches, [pair for pair in combinations(branches, 2) if ties[pair[0]] & ties[pair[1]]])
        return [[branches[root] for root in sorted(roots)] for roots in dict.fromkeys(groups.values())]

    def _drivers(self, group: list[list[int]]) -> list[str]:
        """Without actuators, as in a URDF, each set of tied joints has one motor, on its first settable joint."""
        joints = _flat(group)
        driven = [joint for joint in joints if self.moments[:, joint].any()]
        if not driven:
            settable = [joint for joint in joints if self.names[joint] in self.model.joints]
            driven = list({self._ties[joint]: joint for joint in reversed(settable)}.values())[::-1]
        return list(dict.fromkeys(self.rule(self.names[joint]).source for joint in driven))

    def _is_closed(self, group: list[list[int]]) -> bool:
        joints = set(_flat(group))
        return all(self._ties[joint] <= joints for joint in joints)

    def _is_one_motors(self, group: list[list[int]]) -> bool:
        """Whether these are a few small links that one motor moves, and that are tied to nothing else."""
        joints = _flat(group)
        if not self._is_closed(group) or (self.compiled.jnt_type[joints] < int(mujoco.mjtJoint.mjJNT_SLIDE)).any():
            return False
        motors = {self._ties[self.names.index(driver)] for driver in self._drivers(group)}
        return len(motors) == 1 and bool(np.linalg.norm(np.ptp(self._data.xanchor[joints], axis=0)) < MAX_JAW_M)

    def _is_idle(self, group: list[list[int]]) -> bool:
        """Whether it is a lone hinge that spins freely, with no actuator."""
        joint, *others = _flat(group)
        is_hinge = int(self.compiled.jnt_type[joint]) == int(mujoco.mjtJoint.mjJNT_HINGE)
        is_free = not self.compiled.jnt_limited[joint] and not self.moments[:, joint].any()
        return is_hinge and is_free and not others and self._is_closed(group)

    def _is_in_hand(self, joint: int) -> bool:
        length_m = 0.0
        while joint >= 0 and length_m < _HAND_M:
            parent = self._parent(joint)
            if len(self._children[parent]) >= 3:
                return True
            length_m += math.dist(self._data.xanchor[joint], self._data.xanchor[parent])
            joint = parent
        return False

    def _mechanism(self, group: list[list[int]], idle: list[list[list[int]]]) -> Mechanism:
        compiled = self.compiled
        bodies = compiled.body_parentid[compiled.jnt_bodyid[[branch[0] for branch in group]]].tolist()
        while len(set(bodies)) > 1:  # Children come after their parents, so this ends at the one that they share.
            bodies = [compiled.body_parentid[body] if body == max(bodies) else body for body in bodies]
        return Mechanism(
            base=compiled.body(bodies[0]).name,
            branches=[[self.names[joint] for joint in branch] for branch in group],
            drivers=self._drivers(group),
            idle=[self.names[joint] for spinning in idle for joint in _flat(spinning)],
        )


def _flat(group: list[list[int]]) -> list[int]:
    return [joint for branch in group for joint in branch]


def _joined(joints: Iterable[int], ties: Iterable[Iterable[int]]) -> dict[int, frozenset[int]]:
    """Return, for each joint, all that any chain of ties joins it to."""
    sets = {joint: frozenset([joint]) for joint in joints}
    for tied in ties:
        union = frozenset[int]().union(*(sets[joint] for joint in tied))
        sets |= dict.fromkeys(union, union)
    return sets
