"""The state machine that decides whether a limb follows. Fresh data alone never resumes motion: a person does."""

from enum import StrEnum, auto

from kinecho.control.clock import NEVER
from kinecho.control.reasons import Reason


class Mode(StrEnum):
    PAUSED = auto()
    FOLLOWING = auto()
    HOLDING = auto()
    """Latched by a fault."""
    STOPPED = auto()
    """Latched by the operator, until a reset."""


class Modes:
    STATE = ("mode", "cause", "pressed_ns", "toggled_ns")

    def __init__(self, debounce_s: float) -> None:
        self._debounce_ns = round(1e9 * debounce_s)
        self.mode, self.cause = Mode.PAUSED, Reason.PAUSED
        self.pressed_ns = self.toggled_ns = NEVER

    def pause(self, cause: Reason) -> None:
        if self.mode is Mode.FOLLOWING:
            self.mode, self.cause = Mode.PAUSED, cause

    def hold(self, cause: Reason) -> None:
        if self.mode is Mode.FOLLOWING:
            self.mode, self.cause = Mode.HOLDING, cause

    def advance(self, now_ns: int, *, stop: bool, reset: bool, pressed: bool, fault: Reason, blocker: Reason) -> Reason:
        """Advance one tick. `blocker` forbids engaging, but ends nothing. Return why a press was refused, if it was."""
        quiet_ns = now_ns - self.pressed_ns
        if pressed:
            self.pressed_ns = now_ns
        if stop:
            self.mode, self.cause = Mode.STOPPED, Reason.STOPPED
        elif self.mode is Mode.STOPPED:
            if reset:
                self.mode, self.cause = Mode.PAUSED, Reason.PAUSED
            elif pressed:
                return Reason.STOPPED
        elif self.mode is Mode.FOLLOWING:
            if fault:
                self.hold(fault)
            elif pressed:
                # Chatter may delay a freeze by one debounce time, but it can never engage.
                if now_ns - self.toggled_ns < self._debounce_ns:
                    return Reason.BOUNCE
                self.pause(Reason.PAUSED)
        elif pressed:
            if refusal := Reason.BOUNCE if quiet_ns < self._debounce_ns else fault or blocker:
                return refusal
            self.mode, self.cause, self.toggled_ns = Mode.FOLLOWING, Reason.NONE, now_ns
        return Reason.NONE
