"""The loop around the tick: read the input, tick, command the robot, record."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from kinecho.control.cameras import Camera, Frame
from kinecho.control.interfaces import Policy, Robot, SampleStream
from kinecho.control.modes import Mode
from kinecho.control.records import TickRecord
from kinecho.control.tick import Controller
from kinecho.episodes.recorder import Recorder
from kinecho.human.samples import Action, Event, StampedSample
from kinecho.teleop.interpreter import prompt_interpreter
from kinecho.teleop.takes import Takes


class Loop:
    """A controller joined to its input, robot, cameras and takes. `step` runs one tick, and `run` runs them all."""

    def __init__(self, controller: Controller, source: SampleStream, robot: Robot, takes: Takes) -> None:
        self.controller = controller
        self.source = source
        self.takes = takes
        self.cameras: list[Camera] = []
        self.frames: dict[str, Frame] = {}
        """Each camera's newest."""
        self.policy: Policy | None = None
        self.requests: Callable[[int, list[StampedSample]], list[Event]] | None = None
        """Given a tick's time and samples, it returns the events that a program wants in that tick."""
        self.watchers: list[Callable[[TickRecord], None]] = []
        """Called after each tick, on the loop's thread. They must not block."""
        self.ending = False
        """Whether it has been asked to quit. From then on, every tick is a stop."""
        self.held = False
        """Whether a fault has held a limb at any time."""
        self.robot = robot
        self._posted: deque[Event] = deque()
        self._closed = False

    @property
    def recorder(self) -> Recorder | None:
        """What writes the takes, if they are recorded."""
        return self.takes.recorder

    @property
    def finished(self) -> bool:
        """Whether it has been asked to quit and the robot has come to rest, or it has been closed."""
        return self._closed or (self.ending and self.controller.at_rest)

    def post(self, event: Event) -> None:
        """Hand the next tick an event, from any thread or a signal handler."""
        self._posted.append(event)

    def press(self, event: Event) -> None:
        """Post a key's or a button's event. Unlike a signal, a stray key never cuts a take short by quitting."""
        if event.action is not Action.QUIT or self.takes.confirm_quit():
            self.post(event)

    def step(self, now_ns: int) -> TickRecord:
        """Run one tick at this time, and return what it consumed and decided."""
        samples, events = self.source.poll(now_ns)
        events = self.takes.heed(samples, events)
        while self._posted:
            events.append(self._posted.popleft())
        if self.requests is not None:
            events += self.requests(now_ns, samples)
        if any(event.action in (Action.QUIT, Action.FINISH) for event in events):
            self.ending = True
        if self.ending:
            events.append(Event(Action.STOP))
        self.takes.before_tick(now_ns, events, self.controller, self.source.emulated)

        frames = [frame for camera in self.cameras for frame in camera.poll(now_ns)]
        if frames:
            self.frames = self.frames | {frame.camera: frame for frame in frames}
        measured = self.robot.read()
        proposal = self.policy.propose(now_ns, measured, self.frames) if self.policy else None
        record = self.controller.tick(now_ns, samples, events, measured, proposal)
        self.robot.send(record.sent)
        if Event(Action.RESET) in events and all(event.action is not Action.STOP for event in events):
            self.robot.arm()

        self.takes.after_tick(record, frames)
        if not self.held:
            self.held = any(limb.mode is Mode.HOLDING for limb in record.limbs)
        for watch in self.watchers:
            watch(record)
        return record

    def run(self, ticks: Iterable[int]) -> None:
        """Tick at these times until asked to quit, and then until the robot is at rest. Then close."""
        ticks = iter(ticks)
        try:
            with prompt_interpreter():
                for now_ns in ticks:
                    self.step(now_ns)
                    if self.finished:
                        break
        except BaseException:
            self.brake(ticks)
            raise
        finally:
            self.close()

    def brake(self, ticks: Iterator[int]) -> None:
        """Bring the robot to rest without a full tick, since any part of that may be what failed."""
        while not self.controller.at_rest:
            next(ticks, None)
            self.robot.send(self.controller.brake())

    def close(self) -> None:
        """Save a take that is still open as interrupted, close the cameras, and wait until all is on disk."""
        if self._closed:
            return
        self._closed = True
        try:
            self.takes.end("interrupted")
            for camera in self.cameras:
                camera.close()
        finally:
            if self.recorder is not None:
                self.recorder.close()
