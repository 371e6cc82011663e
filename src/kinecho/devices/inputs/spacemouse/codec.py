"""A SpaceMouse's HID reports. Each starts with its id, and each axis is a little-endian 16-bit integer.

    1  x, y, z                 and on newer models rx, ry, rz as well
    2  rx, ry, rz              on older models
    3  a bit for each button

Its x is to the right, y toward the user and z down. It reports 60 or more times a second while the cap is off centre,
sends zeros as the cap comes back, and is then silent. It has no clock.
"""

import struct
from dataclasses import dataclass

from kinecho.devices.inputs.messages import MalformedError
from kinecho.spatial import rotations as rot
from kinecho.spatial.rotations import Vec3

LOGITECH = 0x046D
CONNEXION = 0x256F
UNIVERSAL_RECEIVER = 0xC652
MODELS = {
    (LOGITECH, 0xC625): "SpacePilot",
    (LOGITECH, 0xC626): "SpaceNavigator",
    (LOGITECH, 0xC627): "SpaceExplorer",
    (LOGITECH, 0xC628): "SpaceNavigator for Notebooks",
    (LOGITECH, 0xC629): "SpacePilot Pro",
    (LOGITECH, 0xC62B): "SpaceMouse Pro",
    (CONNEXION, 0xC62E): "SpaceMouse Wireless",
    (CONNEXION, 0xC62F): "SpaceMouse Wireless receiver",
    (CONNEXION, 0xC631): "SpaceMouse Pro Wireless",
    (CONNEXION, 0xC632): "SpaceMouse Pro Wireless receiver",
    (CONNEXION, 0xC633): "SpaceMouse Enterprise",
    (CONNEXION, 0xC635): "SpaceMouse Compact",
    (CONNEXION, 0xC638): "SpaceMouse Pro Wireless BT",
    (CONNEXION, 0xC63A): "SpaceMouse Wireless BT",
    (CONNEXION, UNIVERSAL_RECEIVER): "Universal Receiver",
}
"""By USB vendor and product."""
MAX_BYTES = 64
FULL_SCALE = 350
SHIFT = 1
TURN = 2
BUTTONS = 3
"""The ids of the reports. Any other, such as the battery's, is left out."""
AXES = struct.Struct("<3h")
_IMPLAUSIBLE = 3 * FULL_SCALE


@dataclass(slots=True)
class State:
    """The cap and the buttons, as the reports so far have them. Vectors are forward, left and up, in full scales."""

    move: Vec3 = rot.ZERO
    turn: Vec3 = rot.ZERO
    left: bool = False
    right: bool = False

    def update(self, report: bytes) -> bool:
        """Take in a report, and return whether it was of the cap. Raise `MalformedError`, unchanged, on garbage."""
        if not report:
            raise MalformedError("it is empty")
        kind = report[0]
        if kind == SHIFT:
            move = _axes(report, 1)
            if len(report) > 1 + AXES.size:
                self.turn = _axes(report, 1 + AXES.size)
            self.move = move
        elif kind == TURN:
            self.turn = _axes(report, 1)
        elif kind == BUTTONS:
            if len(report) < 2:
                raise MalformedError("it is cut short")
            self.left = bool(report[1] & 1)
            self.right = bool(report[1] & 2)
        return kind in (SHIFT, TURN)


def _axes(report: bytes, at: int) -> Vec3:
    if len(report) < at + AXES.size:
        raise MalformedError("it is cut short")
    right, near, down = AXES.unpack_from(report, at)
    if max(abs(right), abs(near), abs(down)) > _IMPLAUSIBLE:
        raise MalformedError("an axis is far beyond its range")
    return -near / FULL_SCALE, -right / FULL_SCALE, -down / FULL_SCALE
