"""A controller's buttons and a bare hand's gestures, as events."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kinecho.base.arrays import Array
from kinecho.control.modes import Mode
from kinecho.devices.inputs.webxr import codec
from kinecho.human.hand.geometry import KNUCKLES, TIPS
from kinecho.human.samples import SIDES, Action, Event, Side, StampedSample, Tracked

SHORT_NS = 400_000_000
LONG_NS = 1_500_000_000
_TOUCH_M = 0.02
_APART_M = 0.04
_STRAIGHT = 0.85
_GAP_NS = 200_000_000
_RING = 3
_LITTLE = 4
_BUTTONS = {codec.SQUEEZE: Action.CLUTCH, codec.UPPER: Action.STOP, codec.STICK: Action.RESET}
_LOWER = {"left": Action.FAILURE, "right": Action.TAKE}


@dataclass(slots=True)
class _Gesture:
    finger: int
    began_ns: int
    seen_ns: int
    mode: Mode | None
    """Its side's, as it began."""
    stage: int = 0
    """1 once it has been held, and 2 once it has been held long."""


class Controls:
    """Turns one browser's buttons and gestures into events.

    What is already pressed when a hand or a controller appears does nothing, unless it stops the robot.
    """

    def __init__(self) -> None:
        self._down: dict[Side, set[int]] = {}
        self._gestures: dict[Side, _Gesture | None] = {}

    def events(
        self, samples: Sequence[StampedSample], buttons: Mapping[Side, list[float]], modes: Mapping[Tracked, Mode]
    ) -> list[Event]:
        """Return the events of one frame. `modes` are the limbs' as of the last tick."""
        events = [event for side in SIDES for event in self._presses(side, buttons.get(side))]
        for stamped in samples:
            side = stamped.side
            keypoints = stamped.sample.keypoints
            if side not in SIDES:
                continue
            if side in buttons or keypoints is None or not math.isfinite(keypoints.sum()):
                self._gestures.pop(side, None)
            else:
                events += self._gesture(side, keypoints, stamped.device_ns, modes.get(side))
        engaging = any(e.action is Action.CLUTCH and e.side and modes.get(e.side) is not Mode.FOLLOWING for e in events)
        if engaging and modes.get("head") in (Mode.PAUSED, Mode.HOLDING):  # The head has no button of its own.
            events.append(Event(Action.CLUTCH, "head"))
        return events

    def _presses(self, side: Side, values: list[float] | None) -> Iterator[Event]:
        before = self._down.pop(side, None)
        if values is None:
            return
        actions = _BUTTONS | {codec.LOWER: _LOWER[side]}
        before = actions.keys() - {codec.UPPER} if before is None else before
        self._down[side] = {button for button in actions if values[button] > (0.3 if button in before else 0.7)}
        for button in sorted(self._down[side] - before):
            action = actions[button]
            yield Event(action, side if action is Action.CLUTCH else None)

    def _gesture(self, side: Side, points: Array, now_ns: int, mode: Mode | None) -> Iterator[Event]:
        """Pausing and stopping act at once. Engaging waits for the release, which a stop never comes to."""
        gesture = self._gestures.get(side)
        finger = gesture_finger(points)
        if gesture is None:
            if finger is None:
                self._gestures[side] = None
            elif side in self._gestures:
                self._gestures[side] = _Gesture(finger, now_ns, now_ns, mode)
        elif not 0 <= now_ns - gesture.seen_ns < _GAP_NS:
            del self._gestures[side]
        elif math.dist(points[TIPS[0]], points[TIPS[gesture.finger]]) > _APART_M:
            self._gestures[side] = None
            if gesture.stage == 1 and gesture.finger == _RING:
                yield Event(Action.TAKE)
            elif gesture.stage == 1 and Mode.FOLLOWING not in (gesture.mode, mode):
                yield Event(Action.CLUTCH, side)
        else:
            before = gesture.stage
            gesture.seen_ns = now_ns
            gesture.stage = sum(now_ns - gesture.began_ns >= held_ns for held_ns in (SHORT_NS, LONG_NS))
            if gesture.stage > before and gesture.finger == _LITTLE:
                yield Event(Action.FREEZE, side) if gesture.stage == 1 else Event(Action.STOP)
            elif gesture.stage == 2 and before < 2:
                yield Event(Action.RESET if gesture.mode is Mode.STOPPED else Action.FAILURE)


def gesture_finger(points: Array) -> int | None:
    """Return the ring or the little finger if the thumb is on it, while the other two are straight, as in no grasp."""
    rows = points.tolist()
    for knuckle in KNUCKLES[1:3]:
        length_m = sum(math.dist(rows[at], rows[at + 1]) for at in range(knuckle, knuckle + 3))
        if math.dist(rows[knuckle], rows[knuckle + 3]) < _STRAIGHT * length_m:
            return None
    gap_m, finger = min((math.dist(rows[TIPS[0]], rows[TIPS[finger]]), finger) for finger in range(1, 5))
    return finger if gap_m < _TOUCH_M and finger in (_RING, _LITTLE) else None
