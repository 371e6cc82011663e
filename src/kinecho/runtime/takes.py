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
from kinecho.human.samples import Action, Event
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


class Takes:
    def __init__(
        self, recorder: Recorder | None, info: TakeInfo, setup: Setup, robot: Robot, say: Callable[[str], None]
    ) -> None:
        self.running, self.count = False, 0
        self._recorder, self._info, self._files, self._robot, self._say = recorder, info, setup.files, robot, say
        self._toggled_ns = NEVER
        self._unix_offset_ns: int | None = None
        if recorder is not None:
            self._files = {**setup.files, SCENERY_FILE: (scenery := describe_scenery(setup.rig))}
            drawings(setup.rig.assembly, scenery)  # Now, or the first take would keep the loop waiting.

    def before_tick(self, now_ns: int, events: list[Event], controller: Controller, scripted: bool) -> None:
        """A take starts with the tick that asked for it, and ends before the tick that labels it."""
        for action in (event.action for event in events):
            if action is Action.TAKE:
                quiet_ns, self._toggled_ns = now_ns - self._toggled_ns, now_ns
                if quiet_ns < _DEBOUNCE_NS:
                    continue
            if self.running and action in _ENDINGS:
                self.end(_ENDINGS[action])
                self._robot.reset_task()
            elif action in (Action.TAKE, Action.START) and not self.running:
                self._begin(now_ns, controller, scripted)

    def after_tick(self, record: TickRecord, frames: list[Frame]) -> None:
        if self.running and self._recorder is not None:
            self._recorder.write(record, frames)

    def end(self, outcome: Outcome) -> None:
        if self.running:
            self.running = False
            if self._recorder is None:
                self._say(f"Take {self.count} ended ({outcome}). It was not recorded: add --record DIR.")
            else:
                self._recorder.end(outcome, self._robot.task_done(), self._robot.task_stages())

    def _begin(self, now_ns: int, controller: Controller, scripted: bool) -> None:
        self.running, self.count = True, self.count + 1
        self._say(f"Take {self.count} started.")
        if self._unix_offset_ns is None:
            self._unix_offset_ns = time.time_ns() - now_ns
        if self._recorder is not None:
            files = {**self._files, STATE_FILE: json.dumps(snapshot(controller))}
            self._recorder.begin(Header(replace(self._info, scripted=scripted), files, self._unix_offset_ns, now_ns))
