"""Vectors and unit quaternions as plain tuples.

The live path handles one pose at a time. There, tuples are far quicker than numpy or scipy, cannot be changed after
they are recorded, and round-trip exactly through JSON and protobuf. Quaternions are in w, x, y, z order.
"""

import math

import numpy as np

from kinecho.base.arrays import Array

Vec3 = tuple[float, float, float]
Quat = tuple[float, float, float, float]

ZERO: Vec3 = (0.0, 0.0, 0.0)
NO_TURN: Quat = (1.0, 0.0, 0.0, 0.0)


def vec3(values: Array) -> Vec3:
    """Return an array of three as a tuple."""
    x, y, z = values.tolist()
    return x, y, z


def add(a: Vec3, b: Vec3) -> Vec3:
    """Return `a + b`."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def subtract(a: Vec3, b: Vec3) -> Vec3:
    """Return `a - b`."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scale(v: Vec3, factor: float) -> Vec3:
    """Return `factor * v`."""
    return v[0] * factor, v[1] * factor, v[2] * factor


def lerp(a: Vec3, b: Vec3, share: float) -> Vec3:
    """Go `share` of the way from `a` to `b`."""
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])


def multiply(a: Quat, b: Quat) -> Quat:
    """Compose rotations: `multiply(R_a_b, R_b_c)` is `R_a_c`."""
    aw, ax, ay, az = a
    bw, bx, by, bz = b
    return (
        aw * bw - ax * bx - ay * by - az * bz,
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
    )


def inverse(q: Quat) -> Quat:
    """Return the opposite rotation."""
    return q[0], -q[1], -q[2], -q[3]


def normalize(q: Quat) -> Quat:
    """Scale a quaternion to length 1."""
    length = math.hypot(*q)
    return q[0] / length, q[1] / length, q[2] / length, q[3] / length


def rotate(q: Quat, v: Vec3) -> Vec3:
    """Turn a vector: `rotate(R_a_b, v_b)` is `v_a`."""
    w, x, y, z = q
    vx, vy, vz = v
    tx, ty, tz = 2.0 * (y * vz - z * vy), 2.0 * (z * vx - x * vz), 2.0 * (x * vy - y * vx)
    return vx + w * tx + y * tz - z * ty, vy + w * ty + z * tx - x * tz, vz + w * tz + x * ty - y * tx


def from_rotvec(v: Vec3) -> Quat:
    """Return the rotation about `v` by its length, in radians."""
    angle = math.hypot(*v)
    factor = math.sin(0.5 * angle) / angle if angle > 1e-12 else 0.5
    return math.cos(0.5 * angle), factor * v[0], factor * v[1], factor * v[2]


def to_rotvec(q: Quat) -> Vec3:
    """Return the shortest rotation's axis times its angle. `q` and `-q` give the same."""
    w, x, y, z = q
    sine = math.hypot(x, y, z)
    factor = math.copysign(2.0 * math.atan2(sine, abs(w)) / sine if sine > 1e-12 else 2.0, w)
    return factor * x, factor * y, factor * z


def angle_between(a: Quat, b: Quat) -> float:
    """Return the angle of the shortest rotation from `a` to `b`, in radians."""
    w, x, y, z = multiply(b, inverse(a))
    return 2.0 * math.atan2(math.hypot(x, y, z), abs(w))


def slerp(a: Quat, b: Quat, share: float) -> Quat:
    """Go `share` of the short way from `a` to `b`."""
    aw, ax, ay, az = a
    bw, bx, by, bz = b
    cosine = aw * bw + ax * bx + ay * by + az * bz
    half = math.acos(min(abs(cosine), 1.0)) + 1e-100
    of_a = math.sin((1.0 - share) * half) / math.sin(half)
    of_b = math.sin(share * half) / math.copysign(math.sin(half), cosine)
    return of_a * aw + of_b * bw, of_a * ax + of_b * bx, of_a * ay + of_b * by, of_a * az + of_b * bz


def from_rpy(rpy: Vec3) -> Quat:
    """Roll, pitch and yaw about the fixed x, y and z axes, as in URDF."""
    roll, pitch, yaw = rpy
    return multiply(
        from_rotvec((0.0, 0.0, yaw)), multiply(from_rotvec((0.0, pitch, 0.0)), from_rotvec((roll, 0.0, 0.0)))
    )


def to_rpy(q: Quat) -> Vec3:
    """Return roll, pitch and yaw, as `from_rpy` takes them."""
    w, x, y, z = q
    roll = math.atan2(w * x + y * z, 0.5 - x * x - y * y)
    pitch = math.asin(min(max(2.0 * (w * y - x * z), -1.0), 1.0))
    yaw = math.atan2(w * z + x * y, 0.5 - y * y - z * z)
    return roll, pitch, yaw


def to_matrix(q: Quat) -> Array:
    """Return the 3 x 3 rotation matrix."""
    return np.array([rotate(q, axis) for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))]).T


def from_matrix(R: Array) -> Quat:
    """Return the quaternion of a 3 x 3 rotation matrix."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = R.tolist()
    # Each row is the quaternion times one of its own parts. The row of the largest part is the most precise.
    rows = (
        (1.0 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        (zy - yz, 1.0 + xx - yy - zz, xy + yx, xz + zx),
        (xz - zx, xy + yx, 1.0 - xx + yy - zz, yz + zy),
        (yx - xy, xz + zx, yz + zy, 1.0 - xx - yy + zz),
    )
    return normalize(rows[max(range(4), key=lambda i: rows[i][i])])


def angle_between_vectors(a: Vec3, b: Vec3) -> float:
    """Return the angle between two vectors of any length, in radians."""
    ax, ay, az = a
    bx, by, bz = b
    return math.atan2(math.hypot(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx), ax * bx + ay * by + az * bz)
