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

KINDS = ("teleoperated", "scripted", "replayed", "generated", "supervised", "partial", "assisted", "autonomous")
_HALTED = (Mode.HOLDING, Mode.STOPPED)


class _Control(NamedTuple):
    policy_drives: bool
    taken_over: bool
    halted: bool
    """By a fault or a stop, which only a person can end."""
    sides: frozenset[str]
    """Those that follow a person."""


class Autonomy:
    """Sees each tick once, and keeps only the changes of control."""

    def __init__(self) -> None:
        self.ticks = Counter[str]()
        """By authority."""
        self.resets = 0
        self._changes: list[_Control] = []

    def see(self, tick: TickRecord) -> None:
        """Take the next tick."""
        is_reset = any(event.action is Action.SCENE_RESET for event in tick.events)
        if is_reset and self._changes:  # A reset on the first tick comes before anything was done.
            self.resets += 1
        self.ticks[tick.authority.value] += 1
        policy = tick.policy
        control = _Control(
            policy_drives=policy is not None and policy.mode is Mode.FOLLOWING,
            taken_over=policy is not None and policy.cause is Reason.TAKEN_OVER,
            halted=policy is not None and policy.mode in _HALTED,
            sides=frozenset([limb.side for limb in tick.limbs if limb.mode is Mode.FOLLOWING]),
        )
        if not self._changes or control != self._changes[-1]:
            self._changes.append(control)

    @property
    def interventions(self) -> int:
        """Count the policy's breaks in which a person took its joints, or from which they had to restart it.

        A side that a person has driven beside the policy is their own, so using that is no intervention.
        """
        driving = [control for control in self._changes if control.policy_drives]
        if not driving:
            return 0
        own_sides = {side for control in driving for side in control.sides}
        stretches = [list(group) for _, group in groupby(self._changes, lambda control: control.policy_drives)]
        count = 0
        for number, stretch in enumerate(stretches):
            if stretch[0].policy_drives:
                continue
            after_policy = number > 0
            policy_resumes = number < len(stretches) - 1
            drove_its_joints = any(control.sides - own_sides for control in stretch)
            took_over = after_policy and any(control.taken_over for control in stretch)
            restarted = after_policy and policy_resumes and any(control.halted for control in stretch)
            if drove_its_joints or took_over or restarted:
                count += 1
        return count

    def kind(self, info: Mapping[str, str]) -> str:
        """Return one of `KINDS`."""
        drove = any(control.policy_drives for control in self._changes)
        followed = any(control.sides for control in self._changes)
        if self.interventions or self.resets:
            return "assisted"
        if self.ticks[Authority.PARTIAL]:
            return "partial"
        if info.get("generated_from"):
            return "generated"
        if info.get("retargeted_from"):  # A plan is followed as a policy is.
            return "replayed"
        if drove or (info.get("policy") and not followed):
            return "supervised" if self.ticks[Authority.SUPERVISED] else "autonomous"
        if self.ticks[Authority.REPLAY]:
            return "replayed"
        return "scripted" if info.get("scripted") == "true" else "teleoperated"
