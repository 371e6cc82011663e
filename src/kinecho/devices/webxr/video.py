"""The view back. Each message is the newest picture for each eye, and is sent only if it will not wait in a queue."""

import io
import struct
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PIL import Image

from kinecho.control.cameras import Frame

HEADER = struct.Struct("<II")
"""The message's number, and the length of the left eye's JPEG. The right eye's follows that, if there is one."""
LEVELS = ((1, 0), (1, 50), (2, 65), (2, 35), (4, 45), (8, 45))
"""By how much each side of a picture shrinks, and its quality. The first is the camera's own JPEG."""
_APART_NS = 9_000_000
_SLOW_NS, _QUICK_NS = 45_000_000, 25_000_000
"""Of a message's time on the way, beyond the link's own round trip. It includes decoding, and waiting to be drawn."""
_MAX_WINDOW, _REVIEW_NS, _RISE_REVIEWS, _WANTED_SHARE = 16.0, 500_000_000, 4, 0.45


def newest_pair(frames: Mapping[str, Frame], eyes: Sequence[str]) -> list[Frame]:
    """Return nothing while one eye has a newer picture than the other, and its partner's is about to come."""
    pair = [frames[eye] for eye in eyes if eye in frames]
    simulated = all(frame.optics and frame.optics.source != "usb" for frame in pair)
    apart = len(pair) == 2 and abs(pair[0].captured_ns - pair[1].captured_ns) > _APART_NS * (1 if simulated else 6)
    return [] if len(pair) < len(eyes) or apart else pair


def message(number: int, pair: Sequence[Frame], level: int) -> bytes:
    jpegs = [_reduced(frame.jpeg, *LEVELS[level]) if level else frame.jpeg for frame in pair]
    return b"".join([HEADER.pack(number, len(jpegs[0])), *jpegs])


def _reduced(jpeg: bytes, shrink: int, quality: int) -> bytes:
    image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    image.draft("YCbCr", (max(image.width // shrink, 1), max(image.height // shrink, 1)))
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()


class _Sent(NamedTuple):
    number: int
    sent_ns: int
    captured_ns: int
    level: int


class Pacer:
    """The headset confirms each picture as it shows it. Only `window` may be on their way, and that shrinks as soon as
    they take longer than the link itself does. If under half of the camera's pictures then get through, they shrink.
    """

    def __init__(self) -> None:
        self.window, self.level, self.number = 1.0, 0, 0
        self.age_ns: int | None = None
        """From the capture of the last picture to its showing."""
        self._flying: deque[_Sent] = deque()
        self._eased_ns = self._reviewed_ns = self._offered = self._passed = self._slowest_ns = self._calm = 0

    def offer(self) -> None:
        """Call once for each new picture."""
        self._offered += 1

    def may_send(self, now_ns: int, round_trip_ns: int) -> bool:
        stuck = bool(self._flying) and now_ns - self._flying[0].sent_ns > round_trip_ns + _SLOW_NS
        return len(self._flying) + 1 <= self.window and not stuck

    def send(self, now_ns: int, captured_ns: int) -> int:
        self.number, self._passed = self.number + 1, self._passed + 1
        self._flying.append(_Sent(self.number, now_ns, captured_ns, self.level))
        return self.number

    def shown(self, number: int, now_ns: int, round_trip_ns: int) -> None:
        sent, full = None, len(self._flying) + 1 > self.window
        while self._flying and self._flying[0].number <= number:
            sent = self._flying.popleft()
        if sent is None:
            return
        self.age_ns, waited_ns = now_ns - round_trip_ns // 2 - sent.captured_ns, now_ns - sent.sent_ns - round_trip_ns
        self._slowest_ns = max(self._slowest_ns, waited_ns)
        if waited_ns > 3 * _SLOW_NS and self.window == 1.0 and sent.level == self.level:
            self._change_level(+1, now_ns)
        elif waited_ns > _SLOW_NS and sent.sent_ns > self._eased_ns:
            self.window, self._eased_ns = max(0.7 * self.window, 1.0), now_ns
        elif waited_ns < _SLOW_NS and full:
            self.window = min(self.window + 1.0 / self.window, _MAX_WINDOW)
        if now_ns - self._reviewed_ns > _REVIEW_NS:
            self._review(now_ns)

    def _review(self, now_ns: int) -> None:
        self._calm = self._calm + 1 if self._slowest_ns < _QUICK_NS else 0
        starved = self._passed < _WANTED_SHARE * self._offered and self._slowest_ns > _SLOW_NS
        self._change_level(+1 if starved else -1 if self._calm >= _RISE_REVIEWS else 0, now_ns)

    def _change_level(self, by: int, now_ns: int) -> None:
        self.level, self._calm = min(max(self.level + by, 0), len(LEVELS) - 1), 0 if by else self._calm
        self._reviewed_ns, self._offered, self._passed, self._slowest_ns = now_ns, 0, 0, 0
