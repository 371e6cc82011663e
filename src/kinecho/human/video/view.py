"""One person as one camera saw them, at even times."""

from dataclasses import dataclass, replace

import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.human.video.camera import Camera
from kinecho.human.video.footage import Footage, Track
from kinecho.human.video.landmarks import ANKLES, SHOULDERS, pixels_per_m
from kinecho.human.video.scenes import SEEN
from kinecho.human.video.sides import ORDERS, WHOLE, find_orders
from kinecho.spatial.resample import resample


@dataclass(frozen=True, slots=True)
class View:
    """Each array has a row for each time. Where the person was not seen, it is bridged, and nothing is visible."""

    camera: Camera
    present: Flags
    pixels: Array
    """(T, 2 looks, points, 2)."""
    rays: Array
    """Of those pixels, as from `Camera.rays`."""
    shapes: Array
    """(T, 2 looks, points, 3): the model's own guess, along the axes of a camera that looks straight at the person."""
    visible: Array
    """(T, 2 looks, points)."""
    reversed: Array
    """(T, 2 looks): 1 where the model took the person's front for their back, which makes its depths worthless."""

    @staticmethod
    def of(footage: Footage, tracks: list[Track], camera: Camera, t: Array, *, steadied: bool) -> "View":
        """Join tracks that do not overlap in time. With `steadied`, the camera's own small motion is taken out."""
        tracks = sorted(tracks, key=lambda track: track.rows[0])
        rows = np.concatenate([track.rows for track in tracks])
        pixels, shapes, visible, is_reversed = map(np.concatenate, zip(*map(_with_true_sides, tracks), strict=True))
        if steadied:
            pixels = _steadied(pixels, footage.to_first[rows])
        seen_t = footage.t[rows]
        nearest = np.interp(t, seen_t, np.arange(len(rows))).round().astype(np.intp)
        present = np.abs(seen_t[nearest] - t) < 0.75 * footage.frame_s
        pixels = resample(seen_t, pixels, t)
        return View(
            camera,
            present,
            pixels,
            rays=camera.rays(pixels),
            shapes=resample(seen_t, shapes, t),
            visible=visible[nearest] * present[:, None, None],
            reversed=is_reversed[nearest],
        )

    def during(self, rows: slice | Indices) -> "View":
        """Return some of its rows."""
        arrays = ("present", "pixels", "rays", "shapes", "visible", "reversed")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    def through(self, camera: Camera) -> "View":
        """Return the view as if another camera had filmed it."""
        return replace(self, camera=camera, rays=camera.rays(self.pixels))

    def without(self, rows: Flags) -> "View":
        """Return the view as if the person had not been seen in these rows."""
        return replace(self, present=self.present & ~rows, visible=self.visible * ~rows[:, None, None])

    @property
    def distances_m(self) -> Array:
        """How far from the camera a person of the model's size would be."""
        return np.asarray(1e3 / pixels_per_m(1e3 * self.rays, self.shapes).mean(axis=1))

    @property
    def shows_legs(self) -> Flags:
        """One ankle is enough, since from the side one leg hides the other."""
        return np.asarray(self.visible[..., ANKLES].mean(axis=1).max(axis=1) >= SEEN)

    @property
    def shows_shoulders(self) -> Flags:
        """Here too, one is enough."""
        return np.asarray(self.visible[..., SHOULDERS].mean(axis=1).max(axis=1) >= SEEN)


def _with_true_sides(track: Track) -> tuple[Array, Array, Array, Array]:
    """Return a track's pixels, shapes and visibilities, and which of its looks were swapped whole."""
    pixels = np.concatenate([sight.pixels for sight in track.sights])
    shapes = np.concatenate([sight.points for sight in track.sights])
    visible = np.concatenate([sight.visible for sight in track.sights])
    orders = find_orders(pixels, np.repeat([sight.scale for sight in track.sights], 2))
    shapes[orders == WHOLE, :, 2] *= -1.0
    picked = np.arange(len(orders))[:, None], ORDERS[orders]

    def in_pairs(looks: Array) -> Array:
        return looks.reshape(-1, 2, *looks.shape[1:])

    return (
        in_pairs(pixels[picked]),
        in_pairs(shapes[picked]),
        in_pairs(visible[picked]),
        in_pairs(1.0 * (orders == WHOLE)),
    )


def _steadied(pixels: Array, to_first: Array) -> Array:
    """Return pixels as they would be if the camera had stayed as it is in the middle row."""
    known = np.flatnonzero(np.isfinite(to_first[:, 0, 0]))
    if not len(known):
        return pixels
    middle = len(pixels) // 2
    to_first = resample(known.astype(float), to_first[known], np.arange(float(len(pixels))))
    in_first = np.einsum("tij,tlpj->tlpi", to_first[..., :2], pixels) + to_first[:, None, None, :, 2]
    return np.asarray((in_first - to_first[middle, :, 2]) @ np.linalg.inv(to_first[middle, :, :2]).T)
