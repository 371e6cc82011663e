"""A headset with bare hands, doing over its sockets what the page does."""

import json
import secrets
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.devices.inputs.playback.performance import Moment
from kinecho.devices.inputs.webxr import codec, video
from kinecho.devices.inputs.webxr.controls import gesture_finger
from kinecho.human.hand.geometry import TIPS
from kinecho.human.hand.keypoints import JOINT_ORDERS
from kinecho.human.samples import SIDES
from kinecho.spatial.poses import Pose

_NUDGE_M = 0.001


def frame(moment: Moment) -> dict[str, Any]:
    """Return what the page would send for a moment."""
    head = moment.poses.get("head")
    found: dict[str, Any] = {"t": 1e3 * moment.t_s, "emulated": True, **dict.fromkeys(SIDES)}
    found["head"] = None if head is None else _pose(head @ codec.T_WORLD_XR)
    for side in moment.shapes:
        points = _without_gesture(moment.keypoints(side))
        joints = np.tile(points[0], (25, 1))
        joints[JOINT_ORDERS[25]] = points
        wrist = _pose(moment.poses[side] @ codec.T_WRIST_PALM.inverse())
        found[side] = {"wrist": wrist, "joints": (joints @ codec.R_WORLD_XR).ravel().tolist()}
    return found


class Headset:
    """A client of kinecho's headset page.

    It confirms each picture as it arrives, and first hands it to `on_picture`.
    """

    def __init__(self, url: str, seat: str = "", on_picture: Callable[[bytes], None] = lambda _: None) -> None:
        self.address = url
        self.seat = seat or secrets.token_hex(16)
        self._on_picture = on_picture
        self.status: dict[str, Any] = {}
        self.link = self._connect("link")
        self._video: list[ClientConnection] = []
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, moment: Moment, **changes: Any) -> None:
        """Send a moment's frame, with any of its keys changed."""
        try:
            self.link.send(json.dumps(frame(moment) | changes))
        except ConnectionClosed as closed:
            taken = closed.rcvd is not None and closed.rcvd.code == 4001
            cause = "another operator has the rig" if taken else "kinecho has closed the link"
            raise InputError(self.address, cause, "Start again.") from None

    def close(self) -> None:
        """Close its sockets."""
        for connection in (self.link, *self._video):
            connection.close()

    def _connect(self, socket: str) -> ClientConnection:
        try:
            url = urlsplit(self.address)
            tls = None
            if url.scheme == "https":  # As a person does, it accepts the certificate.
                tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                tls.check_hostname = False
                tls.verify_mode = ssl.CERT_NONE
            options: dict[str, Any] = {"origin": f"{url.scheme}://{url.netloc}", "ssl": tls, "proxy": None}
            path = f"{url.netloc}{url.path.rstrip('/')}/{socket}/{self.seat}"
            return connect(f"{'wss' if tls else 'ws'}://{path}", max_size=None, close_timeout=1.0, **options)
        except (OSError, ValueError, WebSocketException) as error:
            cure = "Give the whole address that `kinecho run --input webxr://` printed."
            raise InputError(self.address, f"the page cannot be reached ({error})", cure) from None

    def _listen(self) -> None:
        with suppress(ConnectionClosed, InputError):
            for text in self.link:
                self.status = json.loads(text)
                self.link.send(json.dumps({"pong": self.status["ping"], "t": 1e3 * time.monotonic()}))
                if self.status["seated"] and self.status["eyes"] and not self._video:
                    self._video.append(self._connect("video"))
                    threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        with suppress(ConnectionClosed):
            for data in self._video[0]:
                assert isinstance(data, bytes)
                self._on_picture(data)
                self._video[0].send(str(video.HEADER.unpack_from(data)[0]))


def _without_gesture(points: Array) -> Array:
    """Keep the thumb just clear of the ring and little fingers. A clip's person did not mean to engage a robot."""
    points = points.copy()
    thumb, *_, ring, little = TIPS
    away = points[thumb] - (points[ring] + points[little]) / 2 + 1e-9
    while gesture_finger(points) is not None:
        points[thumb] += _NUDGE_M * away / np.linalg.norm(away)
    return points


def _pose(T_world_part: Pose) -> list[float]:
    xyz, (w, i, j, k) = codec.T_WORLD_XR.inverse() @ T_world_part
    return [*xyz, i, j, k, w]
