"""A tree of joints and the table that moves it, in a file's own unit and axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import kernel

# What a column of the table does. Add the axis, from 0 to 2, to any of the first three.
SHIFT = 0
"""It replaces the joint's offset."""
NUDGE = 3
"""It adds to the offset."""
TURN = 6
"""It turns the joint, in degrees."""
ROTVEC = 9
"""With the next two columns, it is a rotation vector, in radians."""


@dataclass(frozen=True, slots=True)
class Skeleton:
    """A motion-capture file's joints and frames, before any is recognised as a part of the body."""

    path: Path
    names: list[str]
    """No two alike."""
    parents: list[int]
    """A parent comes before its children. A root has -1."""
    offsets: Array
    sites: frozenset[int]
    """The joints that only mark where a bone ends."""
    channels: Indices
    """Rows of (joint, kind, column), sorted by joint, and within one in the order that they apply."""
    table: Array
    """(frames, columns)"""
    frame_s: float
    place: str
    """Where the file describes its joints, for errors."""
    has_upright_trunk: bool = False
    """Whether the pelvis's and the chest's joints are known to have x forward, y left and z up."""

    def poses(self, frames: Indices, placed: Sequence[int], turned: Sequence[int]) -> tuple[Array, Array]:
        """Return the (frames, placed, 3) positions and (frames, turned, 3, 3) rotations of those joints."""
        if len(frames) and not 0 <= frames.min() <= frames.max() < len(self.table):
            raise ValueError(f"Got frames {frames.min()} to {frames.max()}, of {len(self.table)}.")
        needed = np.zeros(len(self.names), bool)
        for joint in (*placed, *turned):
            while joint >= 0 and not needed[joint]:
                needed[joint] = True
                joint = self.parents[joint]
        p = np.empty((len(frames), len(placed), 3))
        R = np.empty((len(frames), len(turned), 3, 3))
        starts = np.searchsorted(self.channels[:, 0], np.arange(len(needed) + 1))
        tree = np.stack([self.parents, starts[:-1], starts[1:], needed], axis=1).astype(np.intp)
        wanted = np.array([*placed, *turned], np.intp)
        rows = np.ascontiguousarray(frames, np.intp)
        scratch = np.zeros((len(tree) + 1, 4, 3)), np.empty(3)
        _poses(tree, self.offsets, self.channels, self.table, rows, wanted, p, R, scratch)
        return p, R

    def rest(self) -> Array:
        """Return the joints' positions with every rotation at zero. They need not form a body."""
        p = self.offsets.copy()
        for joint, parent in enumerate(self.parents):
            if parent >= 0:
                p[joint] += p[parent]
        return p

    def mirrored(self) -> "Skeleton":
        """Return the same motion with x negated."""
        signs = np.ones(self.table.shape[1])
        for _, kind, column in self.channels:
            if kind == ROTVEC:
                signs[column + 1 : column + 3] = -1.0
            elif kind in (SHIFT, NUDGE, TURN + 1, TURN + 2):
                signs[column] = -1.0
        return replace(self, offsets=self.offsets * [-1.0, 1.0, 1.0], table=self.table * signs)

    def lineage(self, joint: int) -> list[int]:
        """Return a joint and its ancestors, up to the root."""
        line = []
        while joint >= 0:
            line.append(joint)
            joint = self.parents[joint]
        return line

    def below(self, joint: int) -> list[int]:
        """Return a joint's descendants, parents first."""
        inside = {joint}
        for child in range(joint + 1, len(self.parents)):
            if self.parents[child] in inside:
                inside.add(child)
        return sorted(inside - {joint})

    def fork(self, *joints: int) -> int:
        """Return the last joint that all of these hang from, or -1."""
        return max(set.intersection(*(set(self.lineage(joint)) for joint in joints)), default=-1)

    def mover(self, joint: int) -> int:
        """Return the joint itself, or for an end site the joint that turns it."""
        return self.parents[joint] if joint in self.sites else joint


@dataclass(frozen=True, slots=True)
class Glimpse:
    """Every joint's pose in a bounded number of frames, in the file's unit and axes."""

    p: Array
    R: Array
    p_later: Array
    """The positions `later_s` on."""
    later_s: float
    rest: Array
    up: Array
    leg: float


@dataclass(frozen=True, slots=True)
class Mount:
    """How a part of the body sits on the joint that turns it."""

    joint: int
    R_joint_part: Array


@kernel
def _poses(
    tree: Indices,
    offsets: Array,
    channels: Indices,
    table: Array,
    frames: Indices,
    wanted: Indices,
    p: Array,
    R: Array,
    scratch: tuple[Array, Array],
) -> None:
    """Run forward kinematics: `p = p_parent + R_parent offset`, and `R = R_parent R_1 R_2 ...` over the channels.

    A row of `tree` holds a joint's parent, its first channel, the end of its channels, and whether it is needed.
    """
    world, local = scratch  # For each joint, three axes and an origin. The last is the parent of every root.
    for i in range(3):
        world[-1, i, i] = 1.0
    for out, frame in enumerate(frames):
        for joint in range(len(tree)):
            if not tree[joint, 3]:
                continue
            parent = tree[joint, 0]
            for i in range(3):
                local[i] = offsets[joint, i]
                for k in range(3):
                    world[joint, i, k] = world[parent, i, k]
            for channel in range(tree[joint, 1], tree[joint, 2]):
                kind = channels[channel, 1]
                column = channels[channel, 2]
                x = table[frame, column]
                if kind < NUDGE:
                    local[kind] = x
                elif kind < TURN:
                    local[kind - NUDGE] += x
                elif kind < ROTVEC:
                    if x != 0.0:
                        cos = math.cos(math.radians(x))
                        sin = math.sin(math.radians(x))
                        a, b = (kind + 1) % 3, (kind + 2) % 3
                        for k in range(3):
                            u, v = world[joint, a, k], world[joint, b, k]
                            world[joint, a, k] = cos * u + sin * v
                            world[joint, b, k] = cos * v - sin * u
                else:
                    y, z = table[frame, column + 1], table[frame, column + 2]
                    angle = math.sqrt(x * x + y * y + z * z)
                    if angle > 0.0:
                        x, y, z = x / angle, y / angle, z / angle
                        cos = math.cos(angle)
                        sin = math.sin(angle)
                        for k in range(3):
                            u, v, w = world[joint, 0, k], world[joint, 1, k], world[joint, 2, k]
                            along = (1.0 - cos) * (u * x + v * y + w * z)
                            world[joint, 0, k] = cos * u + sin * (v * z - w * y) + along * x
                            world[joint, 1, k] = cos * v + sin * (w * x - u * z) + along * y
                            world[joint, 2, k] = cos * w + sin * (u * y - v * x) + along * z
            for k in range(3):
                world[joint, 3, k] = world[parent, 3, k]
                for i in range(3):
                    world[joint, 3, k] += local[i] * world[parent, i, k]
        for n, joint in enumerate(wanted):
            for k in range(3):
                if n < p.shape[1]:
                    p[out, n, k] = world[joint, 3, k]
                else:
                    for i in range(3):
                        R[out, n - p.shape[1], k, i] = world[joint, i, k]
