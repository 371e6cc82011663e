"""Forward kinematics.

A robot is a table of nodes, parents first, each with one joint that turns about or slides along its own z axis, or a
ball. Node 0 is the base.
"""

import math

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels.algebra import Table, dot, position_product, quaternion_rows, row_product

HINGE, SLIDE, BALL = range(3)
"""A node's `kind`."""
NODE = np.dtype(
    [
        ("parent", "i8"),
        ("kind", "i8"),
        ("slot", "i8"),  # Its value is gain * q[slot] + offset + curve. A mimic joint uses its source's slot.
        ("gain", "f8"),
        ("offset", "f8"),
        ("fixed", "f8", (3, 4)),  # T_parent_node with the joint at zero.
        ("pose", "f8", (3, 4)),  # T_base_node. Output.
        ("curve", "f8", (3,)),  # The factors of q[slot] squared, cubed and to the fourth, for a joint in a linkage.
        ("slope", "f8"),  # d value / d q[slot]. Output.
        ("turn", "f8", (3,)),  # A hinge's last angle, and its cosine and sine, since a solve starts where one ended.
    ],
    align=True,
)


@kernel
def place_nodes(nodes: Table, q: Array) -> None:
    """Fill in every node's pose: `T_base_node = T_base_parent @ fixed @ T_joint(q)`."""
    for index in range(1, len(nodes)):
        node = nodes[index]
        T_base_parent = nodes[node.parent].pose
        pose = node.pose
        slot = node.slot
        source = q[slot]
        value = node.gain * source + node.offset
        node.slope = node.gain
        square, cube, fourth = node.curve[0], node.curve[1], node.curve[2]
        if square != 0.0 or cube != 0.0 or fourth != 0.0:
            value += source * source * (square + source * (cube + source * fourth))
            node.slope += source * (2.0 * square + source * (3.0 * cube + source * 4.0 * fourth))
        turn = node.turn
        if node.kind == HINGE and value != turn[0]:
            turn[0], turn[1], turn[2] = value, math.cos(value), math.sin(value)
        c, s = turn[1], turn[2]
        slide = value if node.kind == SLIDE else 0.0
        for i in range(3):
            x, y, z = row_product(T_base_parent, node.fixed, i)
            pose[i, 0], pose[i, 1], pose[i, 2] = c * x + s * y, c * y - s * x, z
            pose[i, 3] = position_product(T_base_parent, node.fixed, i) + slide * z
        if node.kind == BALL:
            columns = quaternion_rows(q[slot], -q[slot + 1], -q[slot + 2], -q[slot + 3])
            for i in range(3):
                row = pose[i, 0], pose[i, 1], pose[i, 2]
                for j in range(3):
                    pose[i, j] = dot(row, columns[j])
