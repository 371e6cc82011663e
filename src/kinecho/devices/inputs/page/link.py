"""The open tabs of the operator's page, of which one has the controls. Nothing here reads a clock or a socket."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kinecho.devices.inputs.input import Reading
from kinecho.devices.inputs.messages import MALFORMED, OVERSIZED, TOO_FREQUENT, Drops, MalformedError
from kinecho.devices.inputs.page import codec
from kinecho.devices.inputs.steering.sender import SenderClock
from kinecho.devices.inputs.steering.steering import Command, Steering
from kinecho.devices.inputs.steering.tool import Tool
from kinecho.human.samples import Action, Event, Flag, Side

REST_S = 0.5
"""A browser may stall for this long while nothing is pressed, as when its window is resized."""
_ELSEWHERE_M = 0.1
"""An object that has never been nearer to the table than this stands on something else, such as a counter."""


@dataclass(eq=False)
class Tab:
    """One open page."""

    clock: SenderClock = field(default_factory=SenderClock)
    limit: Drops = field(default_factory=Drops)
    """Each has its own allowance, so that no tab can use up another's."""
    away: bool = True


class PageLink:
    """The controls pass to another tab only while nothing follows, so two tabs never fight."""

    def __init__(self, tools: Mapping[Side, Tool], max_age_s: float, drops: Drops) -> None:
        self.steering = Steering(tools, max_age_s=max_age_s, rest_s=REST_S)
        self.driver: Tab | None = None
        """The tab that has the controls."""
        self._drops = drops
        self._lowest_m: dict[str, float] = {}
        """The least height at which each object has been seen."""
        self._events: list[Event] = []

    def receive(self, tab: Tab, text: str | bytes, now_ns: int) -> None:
        """Take one message of a tab."""
        if not tab.limit.admit(len(text), codec.MAX_BYTES, now_ns):
            self._drops.add(OVERSIZED if len(text) > codec.MAX_BYTES else TOO_FREQUENT)
            return
        try:
            message = codec.decode(text)
        except MalformedError:
            self._drops.add(MALFORMED)
            if tab is self.driver:
                self.steering.reject(Flag.TRUNCATED, now_ns)
            return
        captured_ns = tab.clock.capture_time(message.device_ns, now_ns)
        if captured_ns is None:
            return
        tab.away = message.away
        if self._may_take_over(message):
            self.driver = tab
        if tab is self.driver:
            self._obey(message, captured_ns, now_ns, is_rewound=tab.clock.is_rewound)

    def leave(self, tab: Tab) -> None:
        """Forget a tab whose socket has closed."""
        if tab is self.driver:
            self.driver = None
            self.steering.lose_controls()
            self._events.append(Event(Action.LINK_LOST))

    def take(self, now_ns: int) -> Reading:
        """Return all that there is for the tick."""
        reading = Reading(stamped=self.steering.take(now_ns), events=self._events)
        self._events = []
        return reading

    def describe(self, tab: Tab) -> dict[str, Any]:
        """Return what a tab shows of the controls."""
        steering = self.steering
        hand = steering.hand
        return {
            "driving": tab is self.driver,
            "sides": list(steering.hands),
            "side": steering.side,
            "following": hand.is_following,
            "armed": steering.is_armed,
            "blocked": hand.is_blocked,
            "grip": round(hand.grip, 3) if len(hand.tool.fingers) else None,
            "top_m_s": steering.top_m_s,
            "aim": self._aim(hand.tool),
        }

    def _may_take_over(self, message: codec.Message) -> bool:
        if self.driver is None:
            return True
        return not (self.steering.is_following or message.away) and (message.claim or self.driver.away)

    def _obey(self, message: codec.Message, captured_ns: int, now_ns: int, *, is_rewound: bool) -> None:
        steering = self.steering
        if message.side in steering.hands:
            steering.choose(message.side)
        must_pause = message.away or is_rewound
        if must_pause:
            self._events += steering.pauses()
        steering.command(Command() if must_pause else message.command, captured_ns, now_ns)

    def _aim(self, tool: Tool) -> dict[str, Any] | None:
        """Return where the fingers would close, the height to draw marks at, the goal, and the nearest known object."""
        record = self.steering.record
        if record is None or tool.tip is None:
            return None
        point = tool.grasp_point(tool.tip_pose(record.measured.q))
        if not math.isfinite(sum(point)):
            return None
        places = {name: pose.xyz for name, pose in record.measured.objects.items() if math.isfinite(sum(pose.xyz))}
        nearest = min(places, key=lambda name: math.dist(places[name], point), default=None)
        aim: dict[str, Any] = {"point": point, "table_m": tool.table_m, "goal": tool.goal, "object": None}
        if nearest is not None:
            aim["object"] = {"name": nearest, "at": places[nearest]}
            lowest_m = self._lowest_m[nearest] = min(places[nearest][2], self._lowest_m.get(nearest, math.inf))
            if lowest_m > tool.table_m + _ELSEWHERE_M:
                aim["table_m"] = lowest_m
        return aim
