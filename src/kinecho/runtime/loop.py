"""The loop around the tick: read the inputs, tick, command the robot, record."""

from collections import deque
from collections.abc import Callable, Iterable

from kinecho.control.interfaces import Robot, Source
from kinecho.control.records import TickRecord
from kinecho.control.tick import Controller
from kinecho.human.samples import Action, Event
from kinecho.runtime.takes import Takes


class Loop:
    def __init__(self, controller: Controller, source: Source, robot: Robot, takes: Takes) -> None:
        self.controller, self.source, self.takes, self._robot = controller, source, takes, robot
        self.watchers: list[Callable[[TickRecord], None]] = []
        """Called after each tick, on the loop's thread. They must not block."""
        self.ending = False
        self._posted: deque[Event] = deque()

    def post(self, event: Event) -> None:
        """Hand the next tick an event, from any thread or a signal handler."""
        self._posted.append(event)

    def step(self, now_ns: int) -> TickRecord:
        samples, events = self.source.poll(now_ns)
        while self._posted:
            events.append(self._posted.popleft())
        self.ending = self.ending or any(event.action in (Action.QUIT, Action.FINISH) for event in events)
        if self.ending:
            events.append(Event(Action.STOP))
        self.takes.before_tick(now_ns, events, self.controller, self.source.emulated)
        record = self.controller.tick(now_ns, samples, events, self._robot.read())
        self._robot.send(record.sent)
        self.takes.after_tick(record)
        for watch in self.watchers:
            watch(record)
        return record

    def run(self, ticks: Iterable[int]) -> None:
        """Run until asked to quit, and then until the robot is at rest. A take still open is marked interrupted."""
        try:
            for now_ns in ticks:
                self.step(now_ns)
                if self.ending and not self.controller.guard.velocity.any():
                    break
        finally:
            self.takes.end("interrupted")
