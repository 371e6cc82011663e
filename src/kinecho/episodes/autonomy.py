"""Who was in control of a take, so that a person's help is never counted as a policy's success."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

from kinecho.control.interfaces import Authority
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import TickRecord
from kinecho.human.samples import Action

KINDS = ("teleoperated", "replayed", "supervised", "partial", "assisted", "autonomous")


class _Control(NamedTuple):
    policy_drives: bool
    taken_over: bool
    sides: frozenset[str]
    """Those that follow a person."""


class Autonomy:
    def __init__(self) -> None:
        self.ticks, self.resets = Counter[str](), 0
        self._changes: list[_Control] = []

    def see(self, tick: TickRecord) -> None:
        if tick.events and self._changes:  # A reset on the first tick comes before anything was done.
            self.resets += any(event.action is Action.SCENE_RESET for event in tick.events)
        self.ticks[tick.authority.value] += 1
        drives = tick.pilot is not None and tick.pilot.mode is Mode.FOLLOWING
        taken_over = tick.pilot is not None and tick.pilot.cause is Reason.TAKEN_OVER
        control = _Control(drives, taken_over, frozenset(x.side for x in tick.limbs if x.mode is Mode.FOLLOWING))
        if not self._changes or control != self._changes[-1]:
            self._changes.append(control)

    @property
    def interventions(self) -> int:
        """Count the policy's breaks in which a person took its joints, whether from it or while it waited.

        A side that a person has driven beside the policy is their own, so using that is no intervention.
        """
        driving = [control.sides for control in self._changes if control.policy_drives]
        if not driving:
            return 0
        own, count = frozenset[str]().union(*driving), 0
        for index, (drives, stretch) in enumerate(groupby(self._changes, lambda control: control.policy_drives)):
            count += not drives and any(bool(x.sides - own) or (x.taken_over and index > 0) for x in stretch)
        return count

    def kind(self, info: Mapping[str, str]) -> str:
        """Return one of `KINDS`."""
        drove, followed = any(x.policy_drives for x in self._changes), any(x.sides for x in self._changes)
        if self.interventions or self.resets:
            return "assisted"
        if self.ticks[Authority.PARTIAL]:
            return "partial"
        if drove or (info.get("policy") and not followed):
            return "supervised" if self.ticks[Authority.SUPERVISED] else "autonomous"
        return "replayed" if info.get("retargeted_from") or self.ticks[Authority.REPLAY] else "teleoperated"
