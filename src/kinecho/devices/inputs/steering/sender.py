"""What the commands of every browser go through: checking their numbers, and putting them on the host's clock."""

from kinecho.control.clock import DeviceClock
from kinecho.control.reasons import Reason
from kinecho.devices.inputs.messages import MalformedError


def grip_of(given: object) -> float | None:
    """Return the grip in a browser's message. Raise `MalformedError` if it is neither null nor from 0 to 1."""
    return None if given is None else share_of(given, 0.0)


def share_of(given: object, least: float) -> float:
    """Return a number in a browser's message. Raise `MalformedError` unless it is from `least` to 1."""
    if isinstance(given, bool) or not isinstance(given, int | float) or not least <= given <= 1.0:
        raise MalformedError("a number is out of its range")
    return float(given)


class SenderClock:
    """Commands add up, so old ones must be left out before they reach a hand, and not only by the tick."""

    def __init__(self) -> None:
        self.device_clock = DeviceClock()
        self.is_rewound = False
        """Whether the newest command went back in time, and so may be an old one that is sent again."""

    def capture_time(self, device_ns: int, arrived_ns: int) -> int | None:
        """Return when a command was given, or None if it is no newer than the last."""
        captured_ns, note = self.device_clock.capture_time(device_ns, arrived_ns)
        self.is_rewound = note is Reason.REWOUND
        return None if note is Reason.OUT_OF_ORDER else captured_ns
