"""Find people in one camera or video, and print a line of JSON for each picture, as `human.video.scenes` reads it.

This runs in MediaPipe's own environment, and so imports nothing of kinecho's. Its settings are its one argument.
MediaPipe's own graph follows a single person, so its detector and its landmark model are driven apart here.
"""

import json
import math
import sys
import time
from collections import deque
from collections.abc import Iterator
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from mediapipe.framework.formats.rect_pb2 import NormalizedRect
from mediapipe.python.solution_base import SolutionBase

sys.path.append(str(Path(__file__).parent))
from _worker import frames_of  # type: ignore[import-not-found]

_DETECTOR = """
input_stream: "image" output_stream: "found"
node { calculator: "PoseDetectionCpu" input_stream: "IMAGE:image" output_stream: "DETECTIONS:found" }
"""
_LANDMARKS = """
input_stream: "image" input_stream: "whole" input_side_packet: "model"
output_stream: "flat" output_stream: "extent" output_stream: "solid"
node {
  calculator: "PoseLandmarkByRoiCpu" input_side_packet: "MODEL_COMPLEXITY:model"
  input_stream: "IMAGE:image" input_stream: "ROI:whole"
  output_stream: "LANDMARKS:flat" output_stream: "AUXILIARY_LANDMARKS:extent" output_stream: "WORLD_LANDMARKS:solid"
}
"""
_FULL_MODEL = 1
"""The one that comes with MediaPipe."""
_CROP_PX = 256
_TILE_PX = 448
_MARGIN = 1.25
"""The landmark model was trained on crops this much wider than the person."""
_MOST_PEOPLE = 3
_SEARCH_EVERY = 3
_OTHER_SIDE = [0, 4, 5, 6, 1, 2, 3, *(point + 1 if point % 2 else point - 1 for point in range(7, 33))]
_THUMBNAIL_PX = 400
_FEWEST_CORNERS = 12
_FOUND_AGAIN = 0.25
"""After a cut, less than this share of the background's corners are."""
_PLAIN_CHANGE = 15.0
"""In grey levels, the least mean change at a cut."""
_SUDDEN = 2.8
_AROUND_PX = 31


class _Region(NamedTuple):
    """Where a person is: the pixel between their hips, and from there the way to beyond their head."""

    centre: Any
    up: Any

    @property
    def radius(self) -> float:
        return float(np.hypot(*self.up))

    def mask(self, shape: tuple[int, ...], scale: float) -> Any:
        """Return an ellipse around the person, in a scaled picture."""
        axes = round(0.7 * scale * self.radius), round(1.1 * scale * self.radius)
        angle = math.degrees(math.atan2(self.up[0], -self.up[1]))
        centre = (scale * self.centre).round().astype(int).tolist()
        return cv2.ellipse(np.zeros(shape, np.uint8), centre, axes, angle, 0, 360, 255, -1)

    def is_at(self, other: "_Region") -> bool:
        apart = max(np.hypot(*(self.centre - other.centre)), np.hypot(*(self.up - other.up)) / 2.0)
        return bool(apart < 0.25 * max(self.radius, other.radius))


class _People:
    """Follows the largest few people from one picture to the next."""

    def __init__(self, *, twice: bool) -> None:
        """With `twice`, each person is also looked at in a mirror, for a second opinion."""
        self.regions: list[_Region] = []
        self._twice = twice
        self._detector = SolutionBase(graph_config=_DETECTOR)
        self._landmarks = SolutionBase(graph_config=_LANDMARKS, side_inputs={"model": _FULL_MODEL})

    def search(self, picture: Any, tile: tuple[int, int, int, int]) -> None:
        """Start following whoever is in a part of the picture, unless they are far smaller than another."""
        left, top, width, height = tile
        scale = _TILE_PX / max(width, height)
        part = picture[top : top + height, left : left + width]
        part = cv2.resize(part, (max(round(scale * width), 1), max(round(scale * height), 1)))
        for detection in self._detector.process(cv2.cvtColor(part, cv2.COLOR_BGR2RGB)).found or ():
            shares = [(point.x, point.y) for point in detection.location_data.relative_keypoints[:2]]
            centre, beyond = np.multiply(shares, (width, height)) + np.array([left, top])
            region = _Region(centre, beyond - centre)
            if self._is_wanted(region):
                sighting = self._look(picture, region)
                if sighting is not None and self._is_wanted(sighting[0]):
                    self.regions.append(sighting[0])
                    self.regions.sort(key=lambda each: -each.radius)
                    del self.regions[_MOST_PEOPLE:]

    def follow(self, picture: Any) -> Iterator[dict[str, Any]]:
        """Yield each person who is still there."""
        before = self.regions
        self.regions = []
        for region in before:
            sighting = self._look(picture, region)
            if sighting is None or any(map(sighting[0].is_at, self.regions)):
                continue
            after, person = sighting
            self.regions.append(after)
            mirrored = self._look(picture, after, mirrored=True) if self._twice else None
            looks = [person] if mirrored is None else [person, mirrored[1]]
            yield {"looks": looks, "colour": _colour(picture, np.array(person["pixels"]))}

    def _is_wanted(self, region: _Region) -> bool:
        least = max((0.5 * each.radius for each in self.regions), default=8.0)
        return region.radius > least and not any(map(region.is_at, self.regions))

    def _look(self, picture: Any, region: _Region, *, mirrored: bool = False) -> tuple[_Region, dict[str, Any]] | None:
        """Run the landmark model on an upright crop. Return the person's region and points, in the picture's axes."""
        down = -region.up / region.radius
        right = np.array([down[1], -down[0]]) * (-1.0 if mirrored else 1.0)
        axes = np.array([right, down])
        span_px = 2.0 * _MARGIN * region.radius
        corner = region.centre - 0.5 * span_px * (right + down)
        step_px = span_px / (2 * _CROP_PX)  # Sampled twice as finely and then averaged, so that it does not alias.
        to_picture = np.c_[step_px * axes.T, corner + 0.5 * step_px * (right + down) - 0.5]
        crop = cv2.warpAffine(picture, to_picture, (2 * _CROP_PX,) * 2, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        crop = cv2.cvtColor(cv2.resize(crop, (_CROP_PX,) * 2, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB)
        whole = NormalizedRect(x_center=0.5, y_center=0.5, width=1.0, height=1.0)
        found = self._landmarks.process({"image": crop, "whole": whole})
        if found.flat is None:
            return None
        order = _OTHER_SIDE if mirrored else slice(None)
        flat = np.array([(point.x, point.y, point.visibility) for point in found.flat.landmark])[order]
        solid = np.array([(point.x, point.y, point.z) for point in found.solid.landmark])[order]
        centre, beyond = corner + span_px * np.array([(point.x, point.y) for point in found.extent.landmark[:2]]) @ axes
        if not 4.0 < np.hypot(*(beyond - centre)) < 4.0 * max(picture.shape):
            return None
        look = {
            "pixels": (corner + span_px * flat[:, :2] @ axes).round(2).tolist(),
            "points": np.c_[solid[:, :2] @ axes, solid[:, 2]].round(4).tolist(),
            "visible": flat[:, 2].round(3).tolist(),
        }
        return _Region(centre, beyond - centre), look


class _Background:
    """Follows corners behind the people, to tell how the camera moves and where the film is cut."""

    def __init__(self) -> None:
        self._last: Any = None
        self._changes: deque[Any] = deque(maxlen=7)
        self._corners = np.empty((0, 1, 2), np.float32)
        self._places = self._corners
        """Where each corner was, or would have been, in the shot's first picture."""
        self._to_first = np.eye(2, 3)

    def see(self, picture: Any, people: list[_Region]) -> dict[str, Any]:
        """Return whether a new shot begins, and the map from this picture's pixels to its first picture's."""
        scale = _THUMBNAIL_PX / max(picture.shape)
        size = [2 * max(round(scale * pixels), 16) for pixels in picture.shape[1::-1]]
        grey = cv2.pyrDown(cv2.cvtColor(cv2.resize(picture, size), cv2.COLOR_BGR2GRAY))
        masks = [region.mask(grey.shape, scale) for region in people]
        free = 255 - np.max([np.zeros_like(grey), *masks], axis=0)
        is_cut = self._last is not None and self._last.shape != grey.shape
        if self._last is not None and not is_cut:
            self._changes.append(cv2.absdiff(grey, self._last))
            is_elsewhere = self._track(grey, free) < _FOUND_AGAIN and self._changes[-1].mean() > _PLAIN_CHANGE
            is_cut = is_elsewhere or any(self._leaps(grey, mask) for mask in masks)
        if is_cut:
            self._changes.clear()
            self._corners = self._places = self._corners[:0]
            self._to_first = np.eye(2, 3)
        if len(self._corners) < 5 * _FEWEST_CORNERS:
            corners = cv2.goodFeaturesToTrack(grey, 150, 0.02, 10, mask=free)
            if corners is not None and grey[free > 0].std() > 3.0:
                self._corners = corners
                self._places = cv2.transform(corners, self._to_first)
        self._last = grey
        is_known = len(self._corners) >= _FEWEST_CORNERS
        return {"cut": bool(is_cut), "to_first": (self._to_first / (1.0, 1.0, scale)).tolist() if is_known else None}

    def _leaps(self, grey: Any, mask: Any) -> bool:
        """Whether a person changes far more suddenly than anyone moves, as at a cut that keeps the background."""
        *before, now = (cv2.mean(change, mask)[0] for change in self._changes)
        around = cv2.dilate(mask, np.ones((_AROUND_PX, _AROUND_PX), np.uint8))
        brightening = cv2.mean(grey, around)[0] - cv2.mean(self._last, around)[0]
        is_light = abs(brightening) > 0.6 * cv2.mean(self._changes[-1], around)[0]  # A flash changes all one way.
        return bool(len(before) >= 3 and not is_light and now > max(_PLAIN_CHANGE, _SUDDEN * max(before)))

    def _track(self, grey: Any, free: Any) -> float:
        """Move the corners on, and return the share of them that were found again."""
        if len(self._corners) < _FEWEST_CORNERS:
            return 0.0
        there, ok, _ = cv2.calcOpticalFlowPyrLK(self._last, grey, self._corners, None)
        back, _, _ = cv2.calcOpticalFlowPyrLK(grey, self._last, there, None)
        found = (ok[:, 0] > 0) & (np.abs(back - self._corners).max(axis=(1, 2)) < 0.5)
        columns, rows = there[:, 0].clip(0, np.subtract(grey.shape[::-1], 1)).astype(int).T
        kept = found & (free[rows, columns] > 0)
        self._corners = there[kept]
        self._places = self._places[kept]
        if kept.sum() >= _FEWEST_CORNERS:
            to_first, agree = cv2.estimateAffinePartial2D(self._corners, self._places, ransacReprojThreshold=1.5)
            if to_first is not None:
                self._to_first = to_first
                self._corners = self._corners[agree[:, 0] > 0]
                self._places = self._places[agree[:, 0] > 0]
        return float(found.mean())


def _colour(picture: Any, pixels: Any) -> list[float]:
    """Return the median colours of the trunk and of the thighs, which tell one person from another."""
    shares = np.linspace(0.2, 0.8, 7)[:, None, None]
    shoulders, hips, knees = pixels[[11, 12]], pixels[[23, 24]], pixels[[25, 26]]
    edges = shoulders + shares * (hips - shoulders)
    trunk = edges[:, 0] + shares * (edges[:, 1] - edges[:, 0])
    colours = []
    for patch in (trunk, hips + 0.7 * shares * (knees - hips)):
        columns, rows = patch.reshape(-1, 2).clip(0, np.subtract(picture.shape[1::-1], 1)).astype(int).T
        colours += (np.median(picture[rows, columns], axis=0) / 255.0).round(3).tolist()
    return colours


def _tiles(width: int, height: int) -> list[tuple[int, int, int, int]]:
    """The detector sees only 224 pixels a side, so a small person is found only in a part of the picture."""
    side = max(round(0.6 * min(width, height)), max(width, height) // 3, 1)
    lengths = [min(side, pixels) for pixels in (width, height)]
    starts = [np.linspace(0, pixels - min(side, pixels), math.ceil(pixels / side / 0.8)) for pixels in (width, height)]
    return [(int(left), int(top), lengths[0], lengths[1]) for left, top in product(*starts)]


def _main(settings: dict[str, Any]) -> None:
    live = "camera" in settings
    people = _People(twice=not live)
    background = _Background()
    tiles: Iterator[tuple[int, int, int, int]] = iter(())
    for count, (captured_ns, picture, _, focal_px) in enumerate(frames_of(settings)):
        if settings.get("mirrored"):
            picture = cv2.flip(picture, 1)
        height, width = picture.shape[:2]
        whole = (0, 0, width, height)
        camera = {} if live else background.see(picture, people.regions)
        if live:
            searched = [] if people.regions else [whole]  # Nobody can take over from an operator who is in view.
        elif count == 0 or camera["cut"]:
            people.regions = []
            searched = [whole, *_tiles(width, height)]
            tiles = cycle([each for tile in searched[1:] for each in (whole, tile)])
        else:
            searched = list(islice(tiles, 2 if not people.regions else count % _SEARCH_EVERY == 0))
        for tile in searched:
            people.search(picture, tile)
        line = {
            "t_ns": captured_ns,
            "size": (width, height),
            "focal_px": focal_px,
            "done": settings.get("done"),
            "length_s": settings.get("length_s"),
            "turned_deg": settings.get("turned_deg", 0),
            "people": list(islice(people.follow(picture), 1 if live else None)),
            "spent_ns": time.monotonic_ns() - captured_ns if live else 0,
        }
        print(json.dumps(line | camera), flush=True)


if __name__ == "__main__":
    try:
        _main(json.loads(sys.argv[1]))
    except Exception as error:
        print(json.dumps({"error": str(error)}), flush=True)
