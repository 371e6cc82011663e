"""A camera's lens and pose, in OpenCV's conventions: x right, y down and z ahead."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from kinecho.base.arrays import Array
from kinecho.spatial.vectors import dot, norm

FOV_DEG = 70.0
"""Of a usual webcam or phone, along its picture's longer side."""
_PADDING_PX = 16
"""Encoders add or trim up to this many rows and columns, at the bottom and the right."""
_ITERATIONS = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Camera:
    """`p_camera = R_camera_world @ p_world + p_camera_world`."""

    name: str = ""
    size: tuple[float, float]
    matrix: Array
    distortions: Array = field(default_factory=lambda: np.zeros(8))
    """k1, k2, p1, p2, k3, k4, k5 and k6. For a fisheye, k1 to k4."""
    fisheye: bool = False
    R_camera_world: Array = field(default_factory=lambda: np.eye(3))
    p_camera_world: Array = field(default_factory=lambda: np.zeros(3))

    @staticmethod
    def plain(size: tuple[int, int], fov_deg: float) -> "Camera":
        """Return one with no distortion, at the world's origin."""
        focal_px = 0.5 * max(size) / math.tan(0.5 * math.radians(fov_deg))
        return Camera(size=size, matrix=np.array([[focal_px, 0, size[0] / 2], [0, focal_px, size[1] / 2], [0, 0, 1]]))

    @property
    def place(self) -> Array:
        """Where it is in the world."""
        return -self.p_camera_world @ self.R_camera_world

    def resized(self, size: tuple[int, int]) -> "Camera | None":
        """Return the camera for its pictures scaled to another size, or None if that has another shape."""
        if np.abs(np.subtract(size, self.size)).max() <= _PADDING_PX:
            return self
        scale = max(size) / max(self.size)
        if np.abs(np.subtract(size, np.multiply(self.size, scale))).max() > _PADDING_PX * max(scale, 0.5):
            return None
        return replace(self, size=size, matrix=np.diag([scale, scale, 1.0]) @ self.matrix)

    def turned(self, quarters: int) -> "Camera":
        """Return the camera for its pictures turned clockwise."""
        if not quarters:
            return self
        width, height = self.size
        R_new_old = np.array([[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
        to_new_pixels = np.array([[0.0, -1.0, height], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
        k1, k2, p1, p2, *higher = self.distortions
        return replace(
            self,
            size=(height, width),
            matrix=to_new_pixels @ self.matrix @ R_new_old.T,
            distortions=self.distortions if self.fisheye else np.array([k1, k2, p2, -p1, *higher]),
            R_camera_world=R_new_old @ self.R_camera_world,
            p_camera_world=R_new_old @ self.p_camera_world,
        ).turned(quarters - 1)

    def rays(self, pixels: Array) -> Array:
        """Return x/z and y/z of whatever is seen at (..., 2) pixels."""
        seen = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        return self._without_fisheye(seen) if self.fisheye else self._without_distortion(seen)

    def _without_distortion(self, seen: Array) -> Array:
        """Invert Brown and Conrady's model, by fixed-point iteration."""
        k1, k2, p1, p2, k3, k4, k5, k6 = self.distortions
        rays = seen
        for _ in range(_ITERATIONS if self.distortions.any() else 0):
            r2 = dot(rays, rays)[..., None]
            radial = np.polyval([k3, k2, k1, 1.0], r2) / np.polyval([k6, k5, k4, 1.0], r2)
            tangential = 2.0 * rays * (rays @ (p2, p1))[..., None] + r2 * (p2, p1)
            rays = (seen - tangential) / radial.clip(0.3, 3.0)
        return rays

    def _without_fisheye(self, seen: Array) -> Array:
        """Invert `radius = angle (1 + k1 angle^2 + ... + k4 angle^8)`."""
        radius = np.maximum(norm(seen), 1e-12)
        angle = radius
        for _ in range(_ITERATIONS):
            angle = (radius / np.polyval([*self.distortions[3::-1], 1.0], angle**2).clip(0.3, 3.0)).clip(0.0, 1.5)
        return np.asarray(seen * (np.tan(angle) / radius)[..., None])


def facing(rays: Array) -> Array:
    """Return the shortest rotations that take a camera's z onto (..., 2) rays. The pose model looks along those."""
    x, y = np.moveaxis(rays, -1, 0) / np.sqrt(1.0 + dot(rays, rays))
    z = np.sqrt(1.0 - x * x - y * y)
    rows = [
        [1.0 - x * x / (1.0 + z), -x * y / (1.0 + z), x],
        [-x * y / (1.0 + z), 1.0 - y * y / (1.0 + z), y],
        [-x, -y, z],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))
