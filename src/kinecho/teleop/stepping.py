"""How a caller's steps become ticks: one by one on a simulated clock, or beside a loop that keeps its own rate.

Both kinds follow one rule. A step's samples are given at one instant, and the step then lasts for its `dt`. A step that
gives its tracker's time `t` waits for that instant, and lasts no longer.
"""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, nullcontext

from kinecho.base.threads import helpers_on_this_core
from kinecho.control.clock import NEVER
from kinecho.control.records import TickRecord
from kinecho.teleop.clocks import real_ticks, simulated_ticks
from kinecho.teleop.loop import Loop
from kinecho.teleop.signals import deferring_interrupt

Give = Callable[[int, int, int], None]
"""Hands over a step's samples, given when they were captured, when they arrived, and how long they stand for."""

_LONGEST_WAIT_NS = 2_000_000_000
"""Everything is holding by then, so a longer gap in a tracker's times is cut to this."""
_LONGEST_RAMP_NS = 100_000_000
"""A caller that names no rate is taken to have paused, and not to be slow, when its steps are farther apart."""


class Stepper(ABC):
    """Runs a loop's ticks for a caller. Between two ticks, whoever holds `lock` may touch the loop."""

    _ns_per_tracker_s = 1e9

    def __init__(self, loop: Loop, period_s: float) -> None:
        self.lock = threading.Condition()
        self.latest: TickRecord | None = None
        self.start_ns = 0
        """The time of the first tick."""
        self._loop = loop
        self._period_s = period_s
        self._period_ns = round(1e9 * period_s)
        self._due_ns = 0
        """When the last step's `dt` is over."""
        self._given_ns = NEVER
        self._anchor: tuple[float, int] | None = None
        """A time on the tracker's clock, and the same instant on the loop's."""
        self._error: BaseException | None = None
        loop.watchers.append(self._note)

    @abstractmethod
    def step(self, give: Give, *, dt_s: float | None, t_s: float | None) -> TickRecord:
        """Give one step's samples at the right time, let that step pass, and return the newest tick."""

    @abstractmethod
    def run(self, ticks: Iterable[int] | None) -> None:
        """Tick until the loop quits. Without `ticks`, the times are the stepper's own."""

    @abstractmethod
    def finish(self) -> None:
        """Let a loop that has been asked to quit bring the robot to rest, and close it."""

    def raise_loop_error(self) -> None:
        """Raise on the caller's thread, once, whatever ended a loop that has a thread of its own."""
        error = self._error
        if error is not None:
            self._error = None
            raise error

    def forget_tracker_clock(self) -> None:
        """Take the next `t` to mean now."""
        self._anchor = None

    def _note(self, record: TickRecord) -> None:
        if self.latest is None:
            self.start_ns = record.now_ns
        self.latest = record

    def _instant_of(self, t_s: float, now_ns: int) -> int:
        """Return a tracker's time on the loop's clock."""
        if self._anchor is None:
            self._anchor = (t_s, now_ns)
        anchor_s, anchor_ns = self._anchor
        instant_ns = anchor_ns + round(self._ns_per_tracker_s * (t_s - anchor_s))
        if instant_ns > now_ns + _LONGEST_WAIT_NS:
            instant_ns = now_ns + _LONGEST_WAIT_NS
            self._anchor = (t_s, instant_ns)
        return instant_ns

    def _give(self, give: Give, captured_ns: int, arrived_ns: int, dt_s: float | None) -> None:
        span_ns = min(captured_ns - self._given_ns, _LONGEST_RAMP_NS) if dt_s is None else round(1e9 * dt_s)
        self._given_ns = captured_ns
        give(captured_ns, arrived_ns, span_ns)


class SimulatedStepper(Stepper):
    """Time passes only inside `step`, on the caller's thread, so the same calls always give the same ticks."""

    def __init__(self, loop: Loop, period_s: float) -> None:
        super().__init__(loop, period_s)
        self._next_tick_ns = 0

    def step(self, give: Give, *, dt_s: float | None, t_s: float | None) -> TickRecord:
        with deferring_interrupt(), self.lock:
            if t_s is None:
                dt_s = dt_s or self._period_s
                given_ns = self._due_ns
                self._due_ns += round(1e9 * dt_s)
                until_ns = self._due_ns
            else:
                given_ns = self._instant_of(t_s, self._due_ns)
                self._due_ns = given_ns + self._period_ns
                until_ns = given_ns + 1
            self._tick_before(given_ns)
            self._give(give, given_ns, given_ns, dt_s)
            self._tick_before(until_ns)
        assert self.latest is not None
        return self.latest

    def run(self, ticks: Iterable[int] | None) -> None:
        self._loop.run(ticks or simulated_ticks(self._period_s, self._next_tick_ns))

    def finish(self) -> None:
        with self.lock:
            if self.latest is not None and not self._loop.finished:
                self.run(None)
            self._loop.close()

    def _tick_before(self, until_ns: int) -> None:
        try:
            while self._next_tick_ns < until_ns and not self._loop.finished:
                self._loop.step(self._next_tick_ns)
                self._next_tick_ns += self._period_ns
        except BaseException:
            with closing(self._loop):
                self._loop.brake(simulated_ticks(self._period_s))
            raise


class RealTimeStepper(Stepper):
    """The loop runs on a thread of its own from the first step, so nothing that the caller does changes its rate.

    A caller that is early waits. One that is late is not caught up with: its samples go stale, and the robot holds.
    """

    _ns_per_tracker_s = 0.9999e9
    """A tracker's clock may run a little faster than this one, and its samples must not queue up for that."""

    def __init__(self, loop: Loop, period_s: float, on_start: Callable[[], None]) -> None:
        """`on_start` is called just before the first tick."""
        super().__init__(loop, period_s)
        self._on_start = on_start
        self._thread: threading.Thread | None = None
        self._ended = False

    def step(self, give: Give, *, dt_s: float | None, t_s: float | None) -> TickRecord:
        captured_ns = time.monotonic_ns()
        if t_s is not None:
            captured_ns = self._instant_of(t_s, captured_ns)
            _sleep_until(captured_ns)
        is_repeat = captured_ns <= self._given_ns  # Or a caller that spins on one sample would flood the loop.
        with self.lock:
            self._give(give, captured_ns, time.monotonic_ns(), dt_s)
            self._start()
            before = self.latest
            if before is None or is_repeat or (dt_s is None and t_s is None):
                self.lock.wait_for(lambda: self.latest is not before or self._ended)
        if dt_s is not None:
            self._due_ns = max(self._due_ns, captured_ns - self._period_ns) + round(1e9 * dt_s)
            _sleep_until(self._due_ns)
        self.raise_loop_error()
        assert self.latest is not None
        return self.latest

    def run(self, ticks: Iterable[int] | None) -> None:
        if self._thread is None:
            self._on_start()
            self._run_here(ticks or real_ticks(self._period_s))
        else:
            self._thread.join()
            self.raise_loop_error()

    def finish(self) -> None:
        if self._thread is not None:
            self._thread.join()
        self._loop.close()
        self.raise_loop_error()

    def _start(self) -> None:
        if self._thread is None:
            self._on_start()
            with deferring_interrupt():
                thread = threading.Thread(target=self._work, name="kinecho loop", daemon=True)
                thread.start()
                self._thread = thread

    def _work(self) -> None:
        try:
            self._run_here(real_ticks(self._period_s))
        except BaseException as error:
            self._error = error
        with self.lock:
            self._ended = True
            self.lock.notify_all()

    def _run_here(self, ticks: Iterable[int]) -> None:
        is_light = self._loop.robot.kind == "real"  # A simulation's physics may need all of the loop's core.
        with helpers_on_this_core() if is_light else nullcontext(), closing(self._locked(ticks)) as locked:
            self._loop.run(locked)

    def _locked(self, ticks: Iterable[int]) -> Generator[int]:
        """Hold the lock through each tick. Its time is read afresh, since getting the lock may have taken a while."""
        for _ in ticks:
            with self.lock:
                yield time.monotonic_ns()
                self.lock.notify_all()


def _sleep_until(instant_ns: int) -> None:
    time.sleep(max(0, instant_ns - time.monotonic_ns()) / 1e9)
