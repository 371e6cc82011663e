"""A phone as an `Input`. It is served, paired and seated as a headset is, and steers one hand at a time."""

import time
from dataclasses import replace
from typing import Any

from kinecho.control.reasons import Reason
from kinecho.devices.inputs.input import InputContext, Reading
from kinecho.devices.inputs.steering.steering import steering_spec
from kinecho.devices.inputs.webxr import pairing
from kinecho.devices.inputs.webxr.input import LEAST_PINGS, Browser, HeadsetInput
from kinecho.devices.inputs.webxr.phone_link import TIMING, PhoneLink
from kinecho.human.samples import Action, Event, Flag

_HINTS = {Reason.PAUSED: "Point the phone the way that the robot faces.", Reason.STOPPED: "Reset, then engage."}


class PhoneInput(HeadsetInput):
    """The hand copies the phone's motion while a thumb is on the screen's pad."""

    HELP = "Phone: point it the way that the robot faces, and engage. Hold the pad to move, and let go to reposition."
    STEERS = True
    PAGE = "phone.html"
    STEPS = pairing.PHONE_STEPS
    WHERE = "On the phone"

    def __init__(self, address: str, context: InputContext | None = None) -> None:
        super().__init__(address, context and replace(context, view=()))
        tools = self.tools()
        self.spec = steering_spec("phone", tools, TIMING, tremor=True)
        self._link = PhoneLink(tools, self.context.max_age_s or TIMING.max_age_s)

    def read(self) -> Reading:
        events = super().read().events
        if Event(Action.LINK_LOST) in events or Event(Action.RELEASE) in events:
            self._link.restart()
        self._observe()
        return Reading(stamped=self._link.steering.take(time.monotonic_ns()), events=events)

    def _observe(self) -> None:
        if self.feedback is not None:
            self._link.steering.observe(self.feedback.record)

    def _reject(self, now_ns: int) -> None:
        self._link.steering.reject(Flag.TRUNCATED, now_ns)
        self._deliver()

    def _take_frame(self, browser: Browser, frame: dict[str, Any], now_ns: int) -> None:
        if browser.pongs < LEAST_PINGS:
            return
        if self._operator is not browser:
            self._give_seat(browser)
            self._link.restart()
            self.emulated = frame.get("emulated") is True
        if frame.get("stop") is True:
            self._stop_asked_ns = now_ns
            self._deliver(events=[Event(Action.STOP)])
        self._observe()
        self._deliver(events=self._link.feed(frame, now_ns, browser.round_trip_ns // 2))

    def _describe(self, now_ns: int) -> dict[str, Any]:
        steering = self._link.steering
        status = super()._describe(now_ns)
        causes = {limb.side: limb.cause for limb in self.feedback.record.limbs} if self.feedback else {}
        return status | {
            "parts": [part | {"why": _HINTS.get(causes[part["name"]], part["why"])} for part in status["parts"]],
            "side": steering.side,
            "armed": steering.is_armed,
            "grip": round(steering.hand.grip, 3) if len(steering.hand.tool.fingers) else None,
        }
