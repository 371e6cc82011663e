"""Recording a shift: a person works as usual, with no robot to protect and no hand free for a button."""

import math
from collections.abc import Callable

from kinecho.control.cameras import Frame
from kinecho.control.clock import NEVER
from kinecho.control.interfaces import Robot
from kinecho.control.records import TickRecord
from kinecho.control.tick import Controller
from kinecho.episodes.recorder import Recorder
from kinecho.episodes.shifts import SHIFT_FILE, SHIFT_TEXT
from kinecho.episodes.writer import Outcome, TakeInfo
from kinecho.human.samples import SIDES, Action, Event, StampedSample
from kinecho.rig.setup import Setup
from kinecho.spatial.rotations import Vec3
from kinecho.teleop.takes import Takes

_S = 1_000_000_000
FILE_NS = 3600 * _S
"""After this long, the next file begins at the hands' next rest. A file's index is in memory until it ends."""
_OVERTIME_NS = 300 * _S
"""The longest wait for that rest."""
_REST_NS = 2 * _S
_REST_M = 0.03
_FIRST_RETRY_NS = _S
_LAST_RETRY_NS = 120 * _S
"""After the disk has failed, a new file is tried after a wait that doubles from the first of these to the last."""
_NOTICES = frozenset({Action.LINK_LOST, Action.RELEASE, Action.FINISH})
"""What an input says of itself. All its other events are the wearer's buttons and gestures."""
_FOR_ROBOTS = frozenset({Action.CLUTCH, Action.FREEZE, Action.STOP, Action.RESET})
_STARTS = frozenset({Action.TAKE, Action.START})


class Shift(Takes):
    """Takes that start by themselves, and follow each other with no tick between.

    Nothing engages, so nothing holds. A key at the computer may label the running file, and then the next begins.
    """

    is_shift = True

    def __init__(
        self, recorder: Recorder | None, info: TakeInfo, setup: Setup, robot: Robot, say: Callable[[str], None]
    ) -> None:
        super().__init__(recorder, info, setup, robot, say)
        self.files = {**self.files, SHIFT_FILE: SHIFT_TEXT}
        self._is_live = not setup.spec.timing.recorded
        self._has_begun = False
        self._file_ns = NEVER
        """When the running file began."""
        self._retry_ns = _FIRST_RETRY_NS
        self._moved_ns = NEVER
        self._places: dict[str, Vec3] = {}
        """Where each wrist was when it last moved."""

    @property
    def question(self) -> str:
        return "To end the shift, wait a second and press Quit again." if super().question else ""

    def heed(self, samples: list[StampedSample], events: list[Event]) -> list[Event]:
        """A live shift begins with its first sample. A file that is played says when its own motion does."""
        if not self._has_begun:
            self._has_begun = bool(samples) if self._is_live else any(event.action in _STARTS for event in events)
        return [event for event in events if event.action in _NOTICES]

    def before_tick(self, now_ns: int, events: list[Event], controller: Controller, scripted: bool) -> None:
        events[:] = [event for event in events if event.action not in _FOR_ROBOTS]
        actions = {event.action for event in events}
        if actions & {Action.QUIT, Action.FINISH}:
            self._has_begun = False
            self._is_live = False  # No later sample begins another.
        if not self._has_begun or self._is_due(now_ns) or (Action.TAKE in actions and not self._is_bounce(now_ns)):
            self.end("unlabelled")
        super().before_tick(now_ns, [event for event in events if event.action not in _STARTS], controller, scripted)
        if self._has_begun and not self.running:
            self._file_ns = now_ns
            self._begin(now_ns, controller, scripted)

    def after_tick(self, record: TickRecord, frames: list[Frame]) -> None:
        super().after_tick(record, frames)
        if record.now_ns - self._file_ns > FILE_NS - _REST_NS:
            self._watch_for_rest(record)

    def end(self, outcome: Outcome) -> None:
        """However a shift ends, all that came before is whole."""
        super().end("unlabelled" if outcome == "interrupted" else outcome)

    def _is_due(self, now_ns: int) -> bool:
        """Return whether the running file has to give way to the next."""
        if not self.running or not self._is_live or self.recorder is None:
            return False
        age_ns = now_ns - self._file_ns
        if self.recorder.is_cut_short and age_ns >= self._retry_ns:
            has_worked = age_ns > 2 * _LAST_RETRY_NS
            self._retry_ns = _FIRST_RETRY_NS if has_worked else min(2 * self._retry_ns, _LAST_RETRY_NS)
            return True
        return age_ns >= FILE_NS and (now_ns - self._moved_ns >= _REST_NS or age_ns >= FILE_NS + _OVERTIME_NS)

    def _watch_for_rest(self, record: TickRecord) -> None:
        for stamped, dropped in zip(record.samples, record.dropped, strict=True):
            pose = stamped.sample.pose
            if pose is None or dropped or stamped.side not in SIDES:
                continue
            if stamped.side not in self._places or math.dist(pose.xyz, self._places[stamped.side]) > _REST_M:
                self._places[stamped.side] = pose.xyz
                self._moved_ns = record.now_ns
