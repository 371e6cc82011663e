"""Find hands in one camera or video, and print a line of JSON for each frame.

This runs in MediaPipe's own environment, and so imports nothing of kinecho's. Its settings are its one argument.
"""

import json
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import cv2
import mediapipe
import numpy as np

_Frames = Iterator[tuple[int, Any, Any, float | None]]
"""Each one's time, colours, depths in metres or None, and focal length in pixels or None."""


def _video(settings: dict[str, Any]) -> _Frames:
    capture = cv2.VideoCapture(f"file:{settings['video']}", cv2.CAP_FFMPEG)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # A phone stores its pictures as its sensor lies.
    settings["turned_deg"] = round(capture.get(cv2.CAP_PROP_ORIENTATION_META)) % 360
    index = -1
    last_ns = -1
    depths = np.load(settings["depth"], mmap_mode="r", allow_pickle=False) if settings.get("depth") else None
    fps = capture.get(cv2.CAP_PROP_FPS) or 30.0
    total = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    stride = max(round(fps / settings.get("rate_hz", fps)), 1)
    start_s, end_s = settings.get("span_s", (0.0, 1e9))
    settings["length_s"] = max(total / fps, 0.0)
    widening = _pixel_aspect(capture, settings["turned_deg"]) if settings.get("square_pixels") else 1.0
    while capture.grab():
        index += 1
        stamp_ns = round(1e6 * capture.get(cv2.CAP_PROP_POS_MSEC))
        last_ns = stamp_ns if stamp_ns > last_ns else last_ns + round(1e9 / fps)
        if last_ns > 1e9 * end_s:
            break
        picture = None if index % stride or last_ns < 1e9 * start_s else capture.retrieve()[1]
        if picture is None:
            continue
        if depths is not None and (depths.ndim != 3 or index >= len(depths)):
            raise ValueError(f"its depths have the shape {depths.shape}, and need one picture for each frame")
        settings["done"] = (index + 1) / max(min(total, fps * end_s), index + 1)
        metres = None if depths is None else depths[index] * (1.0 if depths.dtype.kind == "f" else 1e-3)
        if widening != 1.0:
            picture = cv2.resize(picture, None, fx=widening, fy=1.0)
        yield last_ns, picture, metres, None
    if index < 0:
        raise ValueError("it holds no pictures that can be read")


def _pixel_aspect(capture: Any, turned_deg: int) -> float:
    """Return an upright pixel's width over its height. Camcorders and DVDs have pixels that are not square."""
    width = capture.get(cv2.CAP_PROP_SAR_NUM)
    height = capture.get(cv2.CAP_PROP_SAR_DEN)
    if not 0.0 < width / 4.0 < height < 4.0 * width:
        return 1.0
    return float(height / width if turned_deg % 180 else width / height)


def _camera(settings: dict[str, Any]) -> _Frames:
    """Only the newest picture is ever looked at, so none waits in a queue.

    A sensor's noise never repeats. So a picture that does is from a frozen camera, and is not passed on as fresh.
    """
    device = settings["camera"]
    capture = cv2.VideoCapture(int(device) if device.isdecimal() else device)
    fresh = threading.Event()
    newest: list[tuple[int, Any]] = [(0, None)]

    def grab() -> None:
        while True:
            picture = capture.read()[1]
            captured_ns = time.monotonic_ns()
            if picture is not None and np.array_equal(picture, newest[0][1]):
                continue
            newest[0] = captured_ns, picture
            fresh.set()
            if picture is None:
                return

    threading.Thread(target=grab, daemon=True).start()
    while fresh.wait():
        fresh.clear()
        captured_ns, picture = newest[0]
        if picture is None:
            raise ValueError(f"camera {device} gives no pictures")
        yield captured_ns, picture, None, None


def _realsense(settings: dict[str, Any]) -> _Frames:
    import pyrealsense2 as rs

    pipeline = rs.pipeline()
    config = rs.config()
    align = rs.align(rs.stream.color)
    serial = settings["camera"].partition(":")[2]
    if serial:
        config.enable_device(serial)
    config.enable_stream(rs.stream.color, 640, 480, rs.format.bgr8, 30)
    config.enable_stream(rs.stream.depth, 640, 480, rs.format.z16, 30)
    pipeline.start(config)
    while True:
        frames = align.process(pipeline.wait_for_frames())
        captured_ns = time.monotonic_ns()
        colour = frames.get_color_frame()
        depth = frames.get_depth_frame()
        focal_px = colour.profile.as_video_stream_profile().intrinsics.fx
        yield captured_ns, np.array(colour.get_data()), np.array(depth.get_data()) * depth.get_units(), focal_px


def frames_of(settings: dict[str, Any]) -> _Frames:
    """Open the video or the camera that the settings name."""
    if "camera" not in settings:
        return _video(settings)
    return _realsense(settings) if settings["camera"].startswith("realsense") else _camera(settings)


def _hands(found: Any, size: Any, depths: Any) -> Iterator[dict[str, Any]]:
    for at, label in enumerate(each.classification[0] for each in found.multi_handedness or ()):
        shares = np.array([(point.x, point.y) for point in found.multi_hand_landmarks[at].landmark])
        hand = {
            "side": "right" if label.label == "Left" else "left",  # It expects a mirrored picture.
            "score": label.score,
            "pixels": (shares * size).round(2).tolist(),
            "points": [(point.x, point.y, point.z) for point in found.multi_hand_world_landmarks[at].landmark],
        }
        if depths is not None:
            columns, rows = (shares.clip(0.0, 0.9999) * depths.shape[::-1]).astype(int).T
            hand["depths"] = np.nan_to_num(depths[rows, columns], posinf=0.0).tolist()
        yield hand


def _main(settings: dict[str, Any]) -> None:
    live = "camera" in settings
    flip = -1 if settings.get("mirrored") else 1
    with mediapipe.solutions.hands.Hands(max_num_hands=settings["hands"], min_tracking_confidence=0.8) as detector:
        for captured_ns, picture, depths, focal_px in frames_of(settings):
            found = detector.process(cv2.cvtColor(np.ascontiguousarray(picture[:, ::flip]), cv2.COLOR_BGR2RGB))
            size = picture.shape[1::-1]
            line = {
                "camera": settings.get("number", 0),
                "t_ns": captured_ns,
                "spent_ns": time.monotonic_ns() - captured_ns if live else 0,
                "size": size,
                "focal_px": focal_px,
                "done": settings.get("done"),
                "hands": list(_hands(found, size, None if depths is None else depths[:, ::flip])),
            }
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    try:
        _main(json.loads(sys.argv[1]))
    except Exception as error:
        print(json.dumps({"error": str(error)}), flush=True)
