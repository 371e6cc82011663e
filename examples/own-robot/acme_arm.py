"""A driver for an arm that speaks lines of JSON over TCP, in degrees."""

import json
import socket
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho import Driver, Feedback, InputError


class AcmeArm(Driver):
    """For addresses like acme://192.168.1.20:7000."""

    poll_s = 0.01
    link: socket.socket | None = None

    def connect(self) -> None:
        host, _, port = self.target.rpartition(":")
        try:
            self.link = socket.create_connection((host, int(port)), timeout=0.5)
        except (OSError, ValueError) as error:
            raise InputError(self.address, f"it does not answer ({error})", "Switch the arm on.") from None
        self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.link.makefile()
        if (count := len(self.read().q)) != len(self.joint_names):
            raise InputError(self.address, f"it has {count} joints, unlike its model", "Correct the rig's model.")

    def read(self) -> Feedback:
        state = self.ask(command="state")
        return Feedback(np.radians(state["degrees"]), fault=state["error"])

    def start(self, q: NDArray[np.float64]) -> None:
        self.write(q)  # So that it has nowhere to go when the power comes on.
        self.ask(command="enable")

    def write(self, q: NDArray[np.float64]) -> None:
        self.ask(command="move", degrees=np.degrees(q).tolist())

    def close(self) -> None:
        if self.link is not None:  # The arm stays powered, at its last target.
            self.link.close()

    def ask(self, **request: Any) -> Any:
        assert self.link is not None
        self.link.sendall(json.dumps(request).encode() + b"\n")
        if not (reply := self.replies.readline()):
            raise ConnectionError("it hung up")
        return json.loads(reply)
