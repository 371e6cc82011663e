"""Talking to a viewer as its page does, and looking into what it draws."""

import json
import struct
from contextlib import closing, contextmanager

import numpy as np
from scipy.spatial.transform import Rotation
from websockets.sync.client import connect

from kinecho.ui.drawing.picture import RGB, SCALE, WXYZ, XYZ
from kinecho.ui.viewer.viewer import Viewer
from support.processes import wait_for


class Browser:
    def __init__(self, viewer, socket):
        self.viewer = viewer
        self.socket = socket

    def ask(self, ask, **request):
        """Return the reply. That of a moment is its header, with all that follows it as `bytes`."""
        self.socket.send(json.dumps({"ask": ask, **request}))
        reply = self.socket.recv(120)
        if isinstance(reply, str):
            return json.loads(reply)
        (length,) = struct.unpack_from("<I", reply)
        return json.loads(reply[4 : 4 + length]) | {"bytes": reply[4 + length :]}

    def settled(self, ask, **request):
        """Return the reply once nothing more is being worked out."""
        return wait_for(lambda: not (reply := self.ask(ask, **request))["is_busy"] and reply, 120)

    def judged(self, key=""):
        return wait_for(lambda: (about := self.ask("about", key=key))["standing"] != "judging" and about, 120)


def socket_to(address, **options):
    origin = "/".join(address.split("/")[:3])
    options = {"origin": origin, "proxy": None, "max_size": None, "open_timeout": 60} | options
    return connect(f"ws{address[4:].rstrip('/')}/ask", **options)


@contextmanager
def viewing(path, robot=None, **options):
    with closing(Viewer(path, robot, **options)) as viewer, socket_to(viewer.address) as socket:
        yield Browser(viewer, socket)


def rows(picture, mesh=None, colour=None):
    """Return a picture's solid rows, or those of one mesh, or of one colour."""
    found = [part for (name, _), parts in picture.solids.items() if mesh in (None, name) for part in parts]
    table = np.concatenate([np.zeros((0, RGB.stop)), *found])
    return table if colour is None else table[(table[:, RGB] == colour).all(axis=1)]


def vertices(picture, meshes, colour=None):
    """Return every vertex that a picture draws, in the world."""
    placed = [
        Rotation.from_quat(row[WXYZ], scalar_first=True).apply(meshes[name].vertices * row[SCALE]) + row[XYZ]
        for name in {name for name, _ in picture.solids}
        for row in rows(picture, name, colour)
    ]
    return np.concatenate([np.zeros((0, 3)), *placed])
