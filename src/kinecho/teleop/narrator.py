"""Turning ticks into the few sentences that an operator needs."""

from collections.abc import Callable

from kinecho.control.clock import NEVER
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import LimbRecord, TickRecord
from kinecho.human.samples import Tracked
from kinecho.teleop.loop import Loop

_REPEAT_NS = 10_000_000_000
"""A warning is repeated only after it has been absent for this long."""
_SETTLE_NS = 1_000_000_000
_MAX_REMEMBERED = 200
_ROUTINE = {Reason.NONE, Reason.OUT_OF_ORDER, Reason.ACCEL_LIMIT, Reason.BOUNCE, Reason.SPIKE}


class Narrator:
    """A watcher of the loop that says each change of mode or speed, and each warning as it first appears."""

    def __init__(self, loop: Loop, say: Callable[[str], None]) -> None:
        self._loop = loop
        self._say = say
        self._modes: dict[Tracked, Mode] = {}
        self._cleared = set[Tracked]()
        """The sides whose present hold has been said to have cleared."""
        self._seen_ns: dict[object, int] = {}
        self._first_ns = NEVER
        self._speeds = (1.0, 1.0)
        """The share of the arms' limits that is in force, and the one that has been asked for."""

    def __call__(self, record: TickRecord) -> None:
        if self._loop.ending:
            return
        if self._first_ns == NEVER:
            self._first_ns = record.now_ns
        status = self._loop.source.status
        for text in (status, *(camera.status for camera in self._loop.cameras)):
            if text and self._is_new(text, record.now_ns):
                self._say(text)
        self._say_speed(record.pace, self._loop.controller.pace.wanted)
        is_settled = record.now_ns - self._first_ns > _SETTLE_NS and not status
        for limb in record.limbs:
            self._say_mode(limb, record.now_ns)
            self._say_warnings(limb, record, is_settled=is_settled)

    def _say_speed(self, share: float, wanted: float) -> None:
        if (share, wanted) == self._speeds:
            return
        self._speeds = (share, wanted)
        later = "" if share == wanted else f", and {wanted:.0%} once they have paused"
        self._say(f"The arms go at up to {share:.0%} of their speed{later}.")

    def _say_mode(self, limb: LimbRecord, now_ns: int) -> None:
        if self._modes.get(limb.side, Mode.PAUSED) is not limb.mode:
            self._modes[limb.side] = limb.mode
            why = limb.explain(limb.cause)
            self._say(f"{limb.side}: {limb.mode}. {why}".rstrip())
            self._is_new((limb.side, why), now_ns)
            self._cleared.discard(limb.side)
        if limb.has_cleared and limb.side not in self._cleared:
            self._cleared.add(limb.side)
            self._say(f"{limb.side}: {limb.advice}")
        if limb.refusal not in _ROUTINE:
            self._say(f"{limb.side}: not engaged. {limb.explain(limb.refusal)}")

    def _say_warnings(self, limb: LimbRecord, record: TickRecord, *, is_settled: bool) -> None:
        """Once the input has settled, a paused limb also says what it is waiting for."""
        reasons = list(limb.notes)
        for sample, dropped in zip(record.samples, record.dropped, strict=True):
            if sample.side == limb.side:
                reasons.append(dropped)
        if is_settled and limb.mode is Mode.PAUSED:
            reasons.append(limb.cause)
        for reason in reasons:
            if reason in _ROUTINE or (reason is Reason.PAUSED and self._loop.takes.is_shift):
                continue
            text = limb.explain(reason)
            if self._is_new((limb.side, text), record.now_ns):
                self._say(f"{limb.side}: {text}")

    def _is_new(self, key: object, now_ns: int) -> bool:
        """Note that something has been seen now, and return whether it had been absent."""
        last_ns = self._seen_ns.get(key, NEVER)
        self._seen_ns[key] = now_ns
        if len(self._seen_ns) > _MAX_REMEMBERED:
            del self._seen_ns[next(iter(self._seen_ns))]
        return now_ns - last_ns > _REPEAT_NS
