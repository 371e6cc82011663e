"""A made-up person whose every pose is known, and the ways in which other programs would have saved the same motion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

SIDES = ("left", "right")
LEG_M = 0.86


def turn(axes, degrees):
    return Rotation.from_euler(axes, np.reshape(degrees, (-1, len(axes))), degrees=True).as_matrix()


@dataclass(frozen=True)
class Take:
    """Joints by name, parents first, with their poses in the world. An end site's name ends in ` end`."""

    parents: dict
    p: dict
    R: dict
    fps: float

    def children(self, name):
        return [child for child, parent in self.parents.items() if parent == name]

    def moved(self, matrix=None, scale=1.0, shift=0.0):
        """Other axes, another unit, or another origin. `matrix` may be a reflection."""
        M = np.eye(3) if matrix is None else np.asarray(matrix, float)
        p = {name: scale * (p + shift) @ M.T for name, p in self.p.items()}
        return replace(self, p=p, R={name: M @ R @ M.T for name, R in self.R.items()})

    def frames(self, rows):
        return replace(self, p={n: p[rows] for n, p in self.p.items()}, R={n: R[rows] for n, R in self.R.items()})

    def rebased(self, seed=0):
        """Give every joint other axes, so that the zero pose is a tangle."""
        spins = Rotation.random(len(self.R), np.random.default_rng(seed)).as_matrix()
        return replace(self, R={name: R @ spin for (name, R), spin in zip(self.R.items(), spins, strict=True)})

    def renamed(self, rename):
        new = {n: rename(n.removesuffix(" end")) + " end" * n.endswith(" end") for n in self.parents} | {None: None}
        p, R = ({new[name]: poses[name] for name in self.parents} for poses in (self.p, self.R))
        return Take({new[name]: new[parent] for name, parent in self.parents.items()}, p, R, self.fps)

    def anonymous(self, seed=0):
        """Numbers for names, and siblings in any order."""
        order = [str(name) for name in np.random.default_rng(seed).permutation(list(self.parents))]
        return replace(self, parents={n: self.parents[n] for n in order}).renamed(lambda n: str(order.index(n)))

    def added(self, name, parent, p, R=None, adopts=()):
        parents = self.parents | {name: parent} | dict.fromkeys(adopts, name)
        return Take(parents, self.p | {name: p}, self.R | {name: self.R[parent] if R is None else R}, self.fps)

    def chain(self, name, parent, *offsets):
        """Add joints that ride on `parent`, and an end site."""
        take = self
        for i, offset in enumerate(offsets):
            joint = f"{parent} end" if i == len(offsets) - 1 else f"{name}{i}"
            take, parent = take.added(joint, parent, take.p[parent] + take.R[parent] @ offset), joint
        return take

    def split(self, child, name, share=0.5):
        """Put a joint part of the way along the bone that leads to `child`."""
        parent = self.parents[child]
        return self.added(name, parent, self.p[parent] + share * (self.p[child] - self.p[parent]), adopts=[child])

    def without(self, *names):
        """Drop joints. Their children pass to their parents."""
        parents = dict(self.parents)
        for name in names:
            parent = parents.pop(name)
            parents = {child: parent if old == name else old for child, old in parents.items()}
        return replace(self, parents=parents)

    def cut(self, name):
        """Turn a joint into its parent's end site."""
        gone = [name]
        for joint in gone:
            gone += self.children(joint)
        return self.without(*gone).added(f"{self.parents[name]} end", self.parents[name], self.p[name])

    def bvh(self, orders=("ZXY",), positions=None):
        """`positions` gives every joint position channels, as "whole" offsets or as the "change" from OFFSET."""
        lines, columns = ["HIERARCHY"], []

        def write(name):
            parent, p, R = self.parents[name], self.p[name], self.R[name]
            if parent is not None:
                R_parent_world = self.R[parent].swapaxes(1, 2)
                p, R = np.einsum("nij,nj->ni", R_parent_world, p - self.p[parent]), R_parent_world @ R
            offset = np.zeros(3) if parent is None else p[-1]
            lines.append("End Site" if name.endswith(" end") else f"{'JOINT' if parent else 'ROOT'} {name}")
            lines.extend(["{", "OFFSET {:.8f} {:.8f} {:.8f}".format(*offset)])
            if not name.endswith(" end"):
                order = orders[len(lines) % len(orders)]
                channels = [f"{axis}rotation" for axis in order]
                if positions or parent is None or np.ptp(p, axis=0).max() > 1e-5:
                    channels = ["Xposition", "Yposition", "Zposition", *channels]
                    columns.append(p - offset if positions == "change" else p)
                columns.append(Rotation.from_matrix(R).as_euler(order, degrees=True))
                lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
            for child in self.children(name):
                write(child)
            lines.append("}")

        for root in self.children(None):
            write(root)
        table = np.hstack(columns)
        lines += ["MOTION", f"Frames: {len(table)}", f"Frame Time: {1 / self.fps:.9f}"]
        row = " ".join(["%.6f"] * table.shape[1])
        return "\n".join([*lines, *(row % tuple(values) for values in table.tolist()), ""])

    def save(self, path, **options):
        path.write_text(self.bvh(**options), encoding="utf-8")
        return path


def take_of(path, step=1):
    """Read a well-formed BVH file with scipy's rotations."""
    head, motion = path.read_text().split("MOTION")
    _, _, timing, *rows = motion.splitlines()
    table = np.loadtxt(rows[::step], ndmin=2)
    columns, parents, p, R, stack = iter(table.T), {}, {}, {}, [None]
    for word, *rest in filter(None, map(str.split, head.splitlines())):
        name = stack[-1]
        if word in ("ROOT", "JOINT", "End"):
            stack.append(f"{name} end" if word == "End" else " ".join(rest))
            parents[stack[-1]] = name
        elif word == "OFFSET":
            p[name], R[name] = np.tile(np.array(rest, float), (len(table), 1)), turn("x", np.zeros(len(table)))
        elif word == "CHANNELS":
            for channel in rest[1:]:
                if channel.endswith("position"):
                    p[name][:, "XYZ".index(channel[0])] = next(columns)
                else:
                    R[name] = R[name] @ turn(channel[0], next(columns))
        elif word == "}":
            stack.pop()
    return _posed(parents, p, R, 1 / float(timing.split()[-1]) / step)


def _posed(parents, p, R, fps):
    for name, parent in parents.items():
        if parent is not None:
            p[name], R[name] = p[parent] + np.einsum("nij,nj->ni", R[parent], p[name]), R[parent] @ R[name]
    return Take(parents, p, R, fps)


FINGER_BASES = {"thumb": (0.025, -0.025), "index": (0.028, -0.088), "middle": (0.007, -0.09)}
FINGER_BASES |= {"ring": (-0.012, -0.085), "pinky": (-0.03, -0.078)}


def walker(seconds=4.0, fps=30.0, stride=1.0, fingers=False):
    """Someone who stands for a second, then walks round a bend, in metres with Z up.

    Every joint's axes are the world's when the person stands facing +x with hanging arms, so `R` is what a reader
    should find. `stride` scales the legs' motion.
    """
    t = np.arange(round(seconds * fps) + 1) / fps
    go, phase = np.clip(2 * (t - 1), 0, 1), 2 * np.pi * 0.9 * (t - 1)
    parents, p, R = {}, {}, {}

    def joint(name, parent, offset, axis="y", degrees=0.0):
        parents[name], p[name] = parent, np.tile(np.array(offset, float), (len(t), 1))
        R[name] = turn(axis, go * degrees)

    joint("pelvis", None, (0, 0, 0), "z", 12 * (t - 1))
    joint("spine", "pelvis", (0, 0, 0.12), "y", 4 * np.sin(2 * phase))
    joint("chest", "spine", (0, 0, 0.2), "z", 10 * np.sin(phase))
    joint("neck", "chest", (0, 0, 0.23), "y", 5 * np.sin(3 * phase))
    joint("head", "neck", (0, 0, 0.11), "z", 20 * np.sin(2 * phase))
    joint("head end", "head", (0, 0, 0.17))
    for side, y in zip(SIDES, (1, -1), strict=True):
        hip, swing = -22 * stride * y * np.sin(phase), stride * np.maximum(y * np.cos(phase), 0) ** 2
        joint(f"{side}_hip", "pelvis", (0, 0.09 * y, 0), "y", hip - 20 * swing)
        joint(f"{side}_knee", f"{side}_hip", (0, 0, -0.44), "y", 60 * swing)
        joint(f"{side}_ankle", f"{side}_knee", (0, 0, -0.42), "y", -hip - 15 * swing)
        joint(f"{side}_toe", f"{side}_ankle", (0.135, 0, -0.055), "y", -15 * swing)
        joint(f"{side}_toe end", f"{side}_toe", (0.06, 0, 0))
        joint(f"{side}_collar", "chest", (0, 0.03 * y, 0.18), "x", 3 * np.sin(phase))
        joint(f"{side}_shoulder", f"{side}_collar", (0, 0.15 * y, 0), "y", 25 * y * np.sin(phase))
        R[f"{side}_shoulder"] = R[f"{side}_shoulder"] @ turn("x", 15 * y * go)
        joint(f"{side}_elbow", f"{side}_shoulder", (0, 0, -0.3), "y", -40 + 30 * y * np.sin(phase))
        joint(f"{side}_wrist", f"{side}_elbow", (0, 0, -0.255), "x", 15 * np.sin(2 * phase))
        if not fingers:
            joint(f"{side}_wrist end", f"{side}_wrist", (0, 0, -0.17))
        for finger, (x, z) in FINGER_BASES.items() if fingers else ():
            parent, offset = f"{side}_wrist", (x - 0.007, 0, z)
            for i in (1, 2, 3):
                joint(f"{side}_{finger}{i}", parent, offset, "x", -y * 20 * (1 + np.sin(phase)))
                parent, offset = f"{side}_{finger}{i}", (0.022 * (finger == "thumb"), 0, -0.04 + 0.007 * i)
            joint(f"{parent} end", parent, offset)
    take = _posed(parents, p, R, fps)
    path = np.cumsum(stride * go[:, None] * take.R["pelvis"][:, :, 0], axis=0) / fps
    path[:, 2] = 0.02 - np.minimum(take.p["left_toe"][:, 2], take.p["right_toe"][:, 2])
    return take.moved(shift=path)


TURNED_BY = {name: name for name in ("pelvis", "chest", "head")} | {
    f"{side}_{part}": f"{side}_{joint}"
    for side in SIDES
    for part, joint in zip(
        ("thigh", "shin", "foot", "upper_arm", "forearm", "hand"),
        ("hip", "knee", "ankle", "shoulder", "elbow", "wrist"),
        strict=True,
    )
}
Y_UP = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]])


def degrees_apart(A, B):
    return np.degrees(np.arccos(np.clip((np.einsum("...ij,...ij->...", A, B) - 1) / 2, -1, 1)))
