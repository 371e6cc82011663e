"""A robot's kinematics as arrays."""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError, suggest
from kinecho.kinematics import kernels
from kinecho.kinematics.description import Description
from kinecho.spatial.poses import Pose

ROOT = "<root>"
"""The name of the free joint that `Model.floating` adds."""
JointKind = Literal["free", "ball", "slide", "hinge"]
_KINDS: tuple[JointKind, ...] = ("free", "ball", "slide", "hinge")  # In the order of MuJoCo's mjtJoint.
_STROKE_SAMPLES = 9
_SLOTS = {"free": 7, "ball": 4, "slide": 1, "hinge": 1}
"""How many values of `q` each kind takes."""
_Values = TypeVar("_Values", float, Array)


@dataclass(frozen=True, slots=True)
class Joint:
    """A joint that can be set. Its values start at `q[slot]`: one, a ball's wxyz, or a free joint's xyz and wxyz."""

    name: str
    kind: JointKind
    slot: int
    lower: float
    upper: float
    max_speed: float
    """As the file states it, or infinite."""

    @property
    def span(self) -> tuple[float, float]:
        """Its range, or one turn if it has none."""
        return (self.lower, self.upper) if math.isfinite(self.upper - self.lower) else (-math.pi, math.pi)


@dataclass(frozen=True, slots=True)
class Mimic:
    """A joint whose value is `gain * source + offset`, plus any higher powers of the source."""

    source: str
    gain: float
    offset: float
    curve: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The factors of its square, its cube and its fourth power, as in a linkage that is no parallelogram."""

    def value(self, source: _Values) -> _Values:
        """Return the joint's value at one value of its source, or at each of many."""
        square, cube, fourth = self.curve
        return self.gain * source + self.offset + source * source * (square + source * (cube + source * fourth))


class Model:
    """Links and joints of any tree. A configuration `q` holds `joints` in order; mimic joints follow by themselves."""

    def __init__(self, description: Description, couplings: Mapping[str, Mimic] | None = None) -> None:
        self.description = description
        self.couplings = dict(couplings or {})
        """Joints that follow a settable one whatever the file says, as a gripper's linkage follows its motor."""
        compiled = description.compiled(meshes=False)[1]
        names = [compiled.joint(j).name or f"joint_{j}" for j in range(compiled.njnt)]
        self.mimics = _mimics(compiled, names, description.place) | self.couplings
        self.joints: dict[str, Joint] = {}
        speeds = description.speed_limits()
        q0 = list[float]()
        for j, name in enumerate(names):
            if name not in self.mimics:
                kind = _KINDS[compiled.jnt_type[j]]
                limited = compiled.jnt_limited[j] and _SLOTS[kind] == 1
                lower, upper = compiled.jnt_range[j].tolist() if limited else (-math.inf, math.inf)
                self.joints[name] = Joint(name, kind, len(q0), lower, upper, speeds.get(name, math.inf))
                values = compiled.qpos0[compiled.jnt_qposadr[j] :][: _SLOTS[kind]]
                q0 += np.clip(values, lower, upper).tolist()
        self.q0 = np.array(q0)
        """The file's reference configuration, moved inside the limits."""
        self.links: dict[str, tuple[int, Array]] = {}
        """Each link's node, and `T_node_link`. MJCF sites count as links."""
        self.strokes_m: Mapping[int, float] = {}
        """How far some sliding nodes can move. The shorter that is, the fewer looks a check for collisions needs."""
        self.node_joints = [""]
        """The settable joint that moves each node."""
        self.nodes = self._build_nodes(compiled, names)
        self.centres_of_mass = {compiled.body(b).name: np.array(compiled.body_ipos[b]) for b in range(compiled.nbody)}
        """Each in its own link's frame."""
        signatures = compiled.exclude_signature.tolist()
        self.excluded = {frozenset(compiled.body(b).name for b in divmod(s, 2**16)) for s in signatures}
        """Pairs of links that the file says cannot collide."""
        if not (np.isfinite(self.nodes["fixed"]).all() and np.isfinite(self.q0).all()):
            raise InputError(description.place, "an origin or axis is not a finite number", "Correct it.")

    def link(self, name: str) -> tuple[int, Array]:
        """Return a link's node and `T_node_link`, or raise an `InputError` that lists the links."""
        if name not in self.links:
            raise InputError(self.description.place, f"it has no link {name!r}", suggest(name, self.links))
        return self.links[name]

    def joint(self, name: str) -> Joint:
        """Return a joint that can be set, or raise an `InputError` that says which to name."""
        if name in self.mimics:
            source = self.mimics[name].source
            raise InputError(self.description.place, f"joint {name!r} only mimics another", f"Name {source!r} instead.")
        if name not in self.joints:
            raise InputError(self.description.place, f"it has no joint {name!r}", suggest(name, self.joints))
        return self.joints[name]

    def nodes_to(self, link: str) -> list[int]:
        """Return the nodes from the base to a link."""
        return self.path_to(self.link(link)[0])

    def path_to(self, node: int) -> list[int]:
        """Return the nodes from the base to a node, without the base."""
        path = []
        while node:
            path.append(node)
            node = int(self.nodes["parent"][node])
        return path[::-1]

    def joints_to(self, link: str) -> list[str]:
        """Return the settable joints that move a link, from the base outward."""
        return list(dict.fromkeys(self.node_joints[node] for node in self.nodes_to(link)))

    def check(self, q: Array) -> None:
        """Raise a `ValueError` unless `q` is a configuration of this model, as kernels take it."""
        if q.shape != self.q0.shape or q.dtype != np.float64:
            raise ValueError(f"Got {q.dtype} of shape {q.shape}. Pass float64 of shape {self.q0.shape}.")

    def node_poses(self, q: Array) -> Array:
        """Return `T_base_node` for every node, as (nodes, 3, 4)."""
        self.check(q)
        nodes = self.nodes.copy()
        kernels.place_nodes(nodes, np.ascontiguousarray(q))
        return np.array(nodes["pose"])

    def link_poses(self, q: Array, links: Sequence[str]) -> Array:
        """Return `T_base_link` for each link, as (links, 3, 4)."""
        poses = self.node_poses(q)
        return np.array([poses[node] @ T_node_link for node, T_node_link in map(self.link, links)])

    def pose(self, q: Array, link: str) -> Pose:
        """Return `T_base_link`."""
        return Pose.from_matrix(self.link_poses(q, [link])[0])

    def steepest_slopes(self) -> Array:
        """Return, for each node, the most that its value changes for a unit of its settable joint."""
        slopes = np.abs(self.nodes["gain"])
        for node in np.flatnonzero(self.nodes["curve"].any(axis=1)):
            value = np.polynomial.Polynomial([0.0, self.nodes["gain"][node], *self.nodes["curve"][node]])
            slopes[node] = np.abs(value.deriv()(np.linspace(*self.joints[self.node_joints[node]].span))).max()
        return np.asarray(slopes)

    def with_points(self, points: Mapping[str, tuple[int, Array]]) -> "Model":
        """Return a copy with more links, each given by its node and its place in the base frame at `q0`."""
        model = copy(self)
        poses = self.node_poses(self.q0)
        model.links = dict(self.links)
        for name, (node, p_base_point) in points.items():
            p_node_point = poses[node, :, :3].T @ (p_base_point - poses[node, :, 3])
            model.links[name] = node, _matrix(p_node_point, np.eye(4)[0])
        return model

    def with_strokes(self, joints: Collection[str]) -> "Model":
        """Return a copy whose `strokes_m` lists the nodes that these joints move."""
        model = copy(self)
        parents = self.nodes["parent"]
        strokes_m: dict[int, float] = {}
        for joint in map(self.joint, joints):
            poses = np.tile(self.q0, (_STROKE_SAMPLES, 1))
            poses[:, joint.slot] = np.linspace(*joint.span, _STROKE_SAMPLES)
            origins = np.array([self.node_poses(q)[:, :, 3] for q in poses])
            farthest_m = np.linalg.norm(origins - origins[:, parents], axis=2).max(axis=0)
            beyond_m = np.maximum(farthest_m - np.linalg.norm(self.nodes["fixed"][:, :, 3], axis=1), 0.0)
            strokes_m |= {node: beyond_m[node] for node, name in enumerate(self.node_joints) if name == joint.name}
        model.strokes_m = strokes_m
        return model

    def fixed(self) -> "Model":
        """Return the robot with no free joint at its root. If there was one, the root body is now at the origin."""
        description = self.description.fixed()
        return self if description is self.description and ROOT not in self.joints else Model(description)

    def floating(self) -> "Model":
        """Return a copy whose base is on a free joint named `ROOT`, which comes last in `q`."""
        model = copy(self)
        slot = len(self.q0)
        model.joints = {**self.joints, ROOT: Joint(ROOT, "free", slot, -math.inf, math.inf, math.inf)}
        model.q0 = np.r_[self.q0, Pose().flat()]
        frames = [np.eye(4), *(_along(axis, np.zeros(3)) for axis in np.eye(3)), np.eye(4)]
        free = [
            _node(
                i,
                kernels.BALL if i == 3 else kernels.SLIDE,
                slot + i,
                frames[i].T @ frames[i + 1],
                Mimic(ROOT, 1.0, 0.0),
            )
            for i in range(4)
        ]
        model.nodes = np.concatenate([self.nodes[:1], np.array(free, kernels.NODE), self.nodes[1:]], dtype=kernels.NODE)
        model.nodes["parent"][5:] += 4
        model.node_joints = ["", *[ROOT] * 4, *self.node_joints[1:]]
        model.links = {name: (node + 4, T_node_link) for name, (node, T_node_link) in self.links.items()}
        return model

    @staticmethod
    def joined(parts: Sequence[tuple[str, "Model", str | None, Pose]]) -> "Model":
        """Return the kinematics of several robots as one, with names prefixed by `name/`. It has no file of its own.

        Each part is a name, a model, the link of an earlier part that carries it if one does, and its pose there.
        """
        whole = copy(parts[0][1])
        whole.description = Description("the rig", "")
        whole.nodes = whole.nodes[:1]
        whole.node_joints = [""]
        whole.joints = {}
        whole.mimics = {}
        whole.couplings = {}
        whole.links = {}
        whole.centres_of_mass = {}
        whole.q0 = np.zeros(0)
        whole.excluded = set()
        for name, model, on, T_mount_base in parts:
            mount, T_node_mount = whole.link(on) if on else (0, np.eye(4))
            T_node_base = T_node_mount @ T_mount_base.matrix()
            nodes = model.nodes[1:].copy()
            placed = [mount, *range(len(whole.nodes), len(whole.nodes) + len(nodes))]
            for row in nodes:
                if not row["parent"]:
                    row["fixed"] = T_node_base[:3] @ np.vstack([row["fixed"], np.eye(4)[3]])
                row["parent"] = placed[row["parent"]]
                row["slot"] += len(whole.q0)
            for link, (node, T) in model.links.items():
                whole.links[f"{name}/{link}"] = placed[node], T if node else T_node_base @ T
            for joint in model.joints.values():
                joint = replace(joint, name=f"{name}/{joint.name}", slot=joint.slot + len(whole.q0))
                whole.joints[joint.name] = joint
            whole.excluded |= {frozenset(f"{name}/{link}" for link in pair) for pair in model.excluded}
            whole.node_joints += [f"{name}/{joint}" for joint in model.node_joints[1:]]
            whole.nodes = np.concatenate([whole.nodes, nodes], dtype=kernels.NODE)
            whole.q0 = np.r_[whole.q0, model.q0]
        return whole

    def _build_nodes(self, compiled: mujoco.MjModel, names: list[str]) -> kernels.Table:
        """Give each joint a frame on its own axis, and fold everything rigid into the offsets between them."""
        rows = [_node(0, kernels.HINGE, 0, np.eye(4), Mimic("", 0.0, 0.0))]
        placed = [(0, np.eye(4))]
        for body in range(1, compiled.nbody):
            node, T_node_parent = placed[compiled.body_parentid[body]]
            T_node_body = T_node_parent @ _matrix(compiled.body_pos[body], compiled.body_quat[body])
            for j in range(compiled.body_jntadr[body], compiled.body_jntadr[body] + compiled.body_jntnum[body]):
                rule = self.mimics.get(names[j], Mimic(names[j], 1.0, 0.0))
                joint = self.joints[rule.source]
                kind = _KINDS[compiled.jnt_type[j]]
                anchor = compiled.jnt_pos[j]
                if kind == "free":  # Three slides along the world's axes, then a ball.
                    T_node_body = np.eye(4)
                    parts = [(kernels.SLIDE, i, _along(axis, np.zeros(3)), 0.0) for i, axis in enumerate(np.eye(3))]
                    parts.append((kernels.BALL, 3, np.eye(4), 0.0))
                elif kind == "ball":
                    parts = [(kernels.BALL, 0, _matrix(anchor, np.eye(4)[0]), 0.0)]
                else:
                    offset = rule.offset - compiled.qpos0[compiled.jnt_qposadr[j]]
                    parts = [
                        (
                            kernels.HINGE if kind == "hinge" else kernels.SLIDE,
                            0,
                            _along(compiled.jnt_axis[j], anchor),
                            offset,
                        )
                    ]
                for code, shift, T_body_joint, offset in parts:
                    fixed = T_node_body @ T_body_joint
                    rows.append(_node(node, code, joint.slot + shift, fixed, replace(rule, offset=offset)))
                    self.node_joints.append(joint.name)
                    node = len(rows) - 1
                    T_node_body = np.linalg.inv(T_body_joint)
            placed.append((node, T_node_body))
        self.links.update({compiled.body(b).name: at for b, at in enumerate(placed)})
        for site in (compiled.site(s) for s in range(compiled.nsite) if compiled.site(s).name):
            node, T_node_body = placed[site.bodyid[0]]
            self.links.setdefault(site.name, (node, T_node_body @ _matrix(site.pos, site.quat)))
        return np.array(rows, kernels.NODE)


def _node(parent: int, kind: int, slot: int, T_parent_node: Array, rule: Mimic) -> tuple[object, ...]:
    """Return a row of `kernels.NODE`."""
    outputs = rule.gain, (0.0, 1.0, 0.0)
    return parent, kind, slot, rule.gain, rule.offset, T_parent_node[:3], np.eye(4)[:3], rule.curve, *outputs


def _matrix(xyz: Array, wxyz: Array) -> Array:
    return Pose.from_flat([*xyz, *wxyz]).matrix()


def _along(axis: Array, anchor: Array) -> Array:
    """Return a frame at `anchor` whose z is `axis`."""
    x = np.cross(np.eye(3)[np.argmin(np.abs(axis))], axis)
    x /= np.linalg.norm(x)
    T = np.eye(4)
    T[:3] = np.column_stack([x, np.cross(axis, x), axis, anchor])
    return T


def _mimics(compiled: mujoco.MjModel, names: list[str], place: str) -> dict[str, Mimic]:
    """Read linear joint equalities, which is what URDF's `<mimic>` becomes, and trace each to a settable joint."""
    direct = {}
    for e in range(compiled.neq):
        follower = compiled.eq_obj1id[e]
        source = compiled.eq_obj2id[e]
        data = compiled.eq_data[e]
        is_joint = int(compiled.eq_type[e]) == int(mujoco.mjtEq.mjEQ_JOINT)
        if is_joint and compiled.eq_active0[e] and source >= 0 and not data[2:5].any():
            follower_ref, source_ref = compiled.qpos0[compiled.jnt_qposadr[[follower, source]]]
            offset = follower_ref + data[0] - data[1] * source_ref
            direct[names[follower]] = Mimic(names[source], float(data[1]), float(offset))
    traced = {}
    for name, rule in direct.items():
        for _ in direct:
            if rule.source in direct:
                inner = direct[rule.source]
                rule = Mimic(inner.source, rule.gain * inner.gain, rule.gain * inner.offset + rule.offset)
        if rule.source in direct:
            raise InputError(f"{place}, joint {name!r}", "its chain of mimics is a circle", "Leave one of them free.")
        traced[name] = rule
    return traced
