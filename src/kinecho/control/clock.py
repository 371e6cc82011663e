"""A device's clock, mapped onto the host's monotonic one."""

from kinecho.control.reasons import Reason

NEVER = -(2**62)
_HALF_WINDOW_NS = 15_000_000_000
_RESTART_NS = 50_000_000


class DeviceClock:
    """The offset is the least of (arrival - device time) over the last 15 to 30 s.

    So a sample that was held up is known to be old, and drift is forgotten. The link's shortest delay cannot be seen.
    """

    STATE = ("newest_ns", "offset_ns", "earlier_offset_ns", "window_ns", "behind_ns", "behind_since_ns")

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.newest_ns = self.window_ns = self.behind_ns = self.behind_since_ns = NEVER
        self.offset_ns = self.earlier_offset_ns = 0

    def capture_time(self, device_ns: int, arrived_ns: int) -> tuple[int, Reason]:
        """Return when a sample was captured, on the host's clock, and whether it is out of order or starts anew."""
        note = Reason.NONE
        if device_ns <= self.newest_ns:
            # Stragglers come mixed with newer samples. After a step back, all are behind, and they keep advancing.
            if self.behind_ns == NEVER or device_ns <= self.behind_ns:
                self.behind_since_ns = arrived_ns
            self.behind_ns = device_ns
            if arrived_ns - self.behind_since_ns < _RESTART_NS:
                return NEVER, Reason.OUT_OF_ORDER
            self.reset()
            note = Reason.CLOCK_RESET
        offset_ns = arrived_ns - device_ns
        if arrived_ns - self.window_ns > _HALF_WINDOW_NS:
            self.earlier_offset_ns = offset_ns if self.window_ns == NEVER else self.offset_ns
            self.offset_ns, self.window_ns = offset_ns, arrived_ns
        self.offset_ns = min(self.offset_ns, offset_ns)
        self.newest_ns, self.behind_ns = device_ns, NEVER
        return device_ns + min(self.offset_ns, self.earlier_offset_ns), note
