"""What the operator's page says of its controls, sixty times a second.

{"t": ms, "move": [x, y, z], "turn": [x, y, z], "grip": share or null, "side": name or null,
 "away": bool, "claim": bool}

`move` and `turn` are shares of the top speed, from -1 to 1, along the world's axes.
"""

import json
from dataclasses import dataclass

from kinecho.devices.inputs.messages import MalformedError, nanoseconds
from kinecho.devices.inputs.steering.sender import grip_of, share_of
from kinecho.devices.inputs.steering.steering import Command
from kinecho.human.samples import SIDES, Side
from kinecho.spatial.rotations import Vec3

MAX_BYTES = 512


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """One tab's controls at one moment."""

    device_ns: int
    command: Command
    away: bool
    """Whether the tab is hidden or out of focus, or has just lost its gamepad."""
    claim: bool
    """Whether the person has just used this tab, and so wants the controls here."""
    side: Side | None
    """The arm that they have just chosen."""


def decode(text: str | bytes) -> Message:
    """Raise `MalformedError` unless every value is there and within its range."""
    try:
        given = json.loads(text)
        command = Command(move=_shares(given["move"]), turn=_shares(given["turn"]), grip=grip_of(given["grip"]))
        if given["side"] not in (None, *SIDES):
            raise MalformedError("there is no such side")
        return Message(
            device_ns=nanoseconds(given["t"], 1e6),
            command=command,
            away=given["away"] is not False,
            claim=given["claim"] is True,
            side=given["side"],
        )
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise MalformedError(str(error)) from None


def _shares(values: list[object]) -> Vec3:
    x, y, z = (share_of(value, -1.0) for value in values)
    return x, y, z
