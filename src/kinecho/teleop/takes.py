"""Starting, ending and labelling takes."""

import json
import time
from collections.abc import Callable
from dataclasses import replace

from kinecho.base.state import snapshot
from kinecho.control.cameras import Frame
from kinecho.control.clock import NEVER
from kinecho.control.interfaces import Robot
from kinecho.control.records import TickRecord
from kinecho.control.tick import Controller
from kinecho.episodes.recorder import Recorder
from kinecho.episodes.shapes import SCENERY_FILE, drawings
from kinecho.episodes.writer import Header, Outcome, TakeInfo
from kinecho.human.samples import Action, Event, StampedSample
from kinecho.rig.scenery import describe_scenery
from kinecho.rig.setup import Setup

STATE_FILE = "state.json"
_ENDINGS: dict[Action, Outcome] = {
    Action.TAKE: "success",
    Action.SUCCESS: "success",
    Action.FAILURE: "failure",
    Action.ABORT: "aborted",
    Action.FINISH: "unlabelled",
}
_DEBOUNCE_NS = 200_000_000
CONFIRM_NS = 5_000_000_000
"""How long the question stands, after a quit key was pressed in mid-take."""


class Takes:
    """Turns a tick's events into the start and end of takes, and hands the ticks between them to the recorder."""

    is_shift = False

    def __init__(
        self, recorder: Recorder | None, info: TakeInfo, setup: Setup, robot: Robot, say: Callable[[str], None]
    ) -> None:
        self.running = False
        self.count = 0
        """How many takes this run has started."""
        self.recorder = recorder
        self.info = info
        """What the next take will say of itself."""
        self.files = setup.files
        """What the next take will carry, for a replay to rebuild its controller from."""
        self.resets_scene = True
        """Whether a simulated scene is laid out afresh as a take ends."""
        self.say = say
        self._robot = robot
        self._toggled_ns = NEVER
        self._quit_asked_ns = NEVER
        self._now_ns = 0
        self._was_written = True
        self._was_done = False
        """Whether the task was done before the running take began."""
        self._unix_offset_ns: int | None = None
        self._scenery = ""
        if recorder is not None:
            self._scenery = describe_scenery(setup.rig)
            drawings(setup.rig.assembly, self._scenery)  # Now, or the first take would keep the loop waiting.

    @property
    def number(self) -> int:
        """The newest take's number. If takes are recorded, it is that of its file."""
        return self.count if self.recorder is None else self.recorder.number

    @property
    def trouble(self) -> str:
        """Why a running take is not being written, as a clause. It is empty if it is, or if none is running."""
        if not self.running:
            return ""
        return "the run was started without --record DIR" if self.recorder is None else self.recorder.trouble

    @property
    def recording(self) -> bool:
        """Whether a take is running, and is being written."""
        return self.running and not self.trouble

    @property
    def question(self) -> str:
        """What the operator has been asked and has not yet answered, if anything."""
        if not self.running or self._now_ns - self._quit_asked_ns > CONFIRM_NS:
            return ""
        return f"Take {self.number} is still running. To cut it short and quit, wait a second and press Quit again."

    def confirm_quit(self) -> bool:
        """Return whether a press of a quit key is to end the run. In mid-take, the first only asks. For any thread."""
        if not self.running or self.question:
            return True
        self._quit_asked_ns = self._now_ns
        self.say(f"{self.question} Esc stops the robot.")
        return False

    def heed(self, samples: list[StampedSample], events: list[Event]) -> list[Event]:
        """Return those of the input's own events that are to be acted on, which here is all of them."""
        return events

    def before_tick(self, now_ns: int, events: list[Event], controller: Controller, scripted: bool) -> None:
        """Start a take with the tick that asks for it, or end one before the tick that labels it."""
        self._now_ns = now_ns
        for event in events:
            if event.action is Action.TAKE and self._is_bounce(now_ns):
                continue
            if self.running and event.action in _ENDINGS:
                self.end(_ENDINGS[event.action])
                if self.resets_scene:
                    self._robot.reset_task()
            elif event.action in (Action.TAKE, Action.START) and not self.running:
                self._begin(now_ns, controller, scripted)

    def after_tick(self, record: TickRecord, frames: list[Frame]) -> None:
        """Record a tick and its pictures, if a take is running."""
        if self.running and self.recorder is not None:
            self.recorder.write(record, frames)
            self._say_if_written()

    def end(self, outcome: Outcome) -> None:
        """End the running take, if there is one."""
        if not self.running:
            return
        self.running = False
        if self.recorder is None:
            self.say(f"Take {self.count} ended ({outcome}). It was not recorded: add --record DIR.")
            return
        task_done = None
        try:
            task_done = self._robot.task_done() and not self._was_done
        finally:  # A task's own code may fail. The file must still end, or the next take would be written into it.
            self.recorder.end(outcome, task_done, self._robot.task_stages())

    def _is_bounce(self, now_ns: int) -> bool:
        quiet_ns = now_ns - self._toggled_ns
        self._toggled_ns = now_ns
        return quiet_ns < _DEBOUNCE_NS

    def _say_if_written(self) -> None:
        trouble = self.trouble
        if trouble and self._was_written:
            self.say(f"Take {self.number} is not being written: {trouble}.")
        elif not trouble and not self._was_written:
            self.say(f"The disk has caught up, and take {self.number} is whole so far.")
        self._was_written = not trouble

    def _begin(self, now_ns: int, controller: Controller, scripted: bool) -> None:
        self._was_done = bool(self._robot.task_done())
        self.running = True
        self.count += 1
        self._quit_asked_ns = NEVER
        self._was_written = True
        warning = " It is not being recorded: add --record DIR." if self.recorder is None else ""
        if self._unix_offset_ns is None:
            self._unix_offset_ns = time.time_ns() - now_ns
        if self.recorder is not None:
            info = replace(self.info, scripted=scripted or self.info.scripted)
            files = {**self.files, SCENERY_FILE: self._scenery, STATE_FILE: json.dumps(snapshot(controller))}
            self.recorder.begin(Header(info, files, self._unix_offset_ns, now_ns))
        if self._was_done:
            warning += " The task is done already, so this take cannot count for it. Abort it, for a fresh scene."
        self.say(f"Take {self.number} started.{warning}")
