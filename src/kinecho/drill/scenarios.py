"""The drill: each fault, what measures it, and the protection without which it fails."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kinecho.base.errors import InputError, suggest
from kinecho.control.clock import DeviceClock
from kinecho.control.modes import Modes
from kinecho.control.reasons import Reason
from kinecho.control.settings import Safety
from kinecho.control.tick import Controller
from kinecho.devices.inputs.address import scheme_of
from kinecho.drill import disk, endings, legged, motion, rivals, robot_faults, steering, system, tracking
from kinecho.drill.figures import Figure, Figures
from kinecho.drill.senders import SENDERS, Sender
from kinecho.drill.trial import Removal, Subject
from kinecho.rig.rig import Rig

_NEVER = 10**6
_STRICTER_WHEN_LARGER = ("recovery_s", "debounce_s", "blend_s")


Check = Callable[[Subject], Figures]


@dataclass(frozen=True, slots=True, kw_only=True)
class Scenario:
    """One fault, the checks that measure it, and the protection without which they fail."""

    name: str
    fault: str
    checks: Sequence[Check]
    on_feet: Sequence[Check] | None = None
    """The checks for a rig with a floating base, if they are not the same."""
    removal: Removal

    def measure(self, subject: Subject) -> Figures:
        """Run the checks that suit the subject's kind of base."""
        checks = self.checks
        if subject.rig.base.floating and self.on_feet is not None:
            checks = self.on_feet
        for check in checks:
            yield from check(subject)


class _ArrivalClock(DeviceClock):
    def capture_time(self, device_ns: int, arrived_ns: int) -> tuple[int, Reason]:
        return arrived_ns, Reason.NONE


class _TrustingClock(DeviceClock):
    def capture_time(self, device_ns: int, arrived_ns: int) -> tuple[int, Reason]:
        return device_ns, Reason.NONE


class _YieldingModes(Modes):
    def advance(self, now_ns: int, *, stop: bool, reset: bool, pressed: bool, fault: Reason, blocker: Reason) -> Reason:
        stop = stop and not pressed
        return super().advance(now_ns, stop=stop, reset=reset or pressed, pressed=pressed, fault=fault, blocker=blocker)


def _with_clock(clock: type[DeviceClock]) -> Callable[[Controller], None]:
    def alter(controller: Controller) -> None:
        for limb in controller.limbs:
            limb.checks.clock = clock()

    return alter


def _unlatch_stop(controller: Controller) -> None:
    for limb in controller.limbs:
        limb.modes = _YieldingModes(0.0)


def _lift_rates(controller: Controller) -> None:
    controller.guard.tables[0][2:] *= 1000.0


def _lift_ranges(controller: Controller) -> None:
    controller.guard.tables[0][:2] = [[-math.inf], [math.inf]]


def _off(*keys: str, to: float = _NEVER) -> dict[str, float]:
    return dict.fromkeys(keys, to)


SCENARIOS = (
    Scenario(
        name="silence",
        fault="The tracker goes silent, or freezes",
        checks=[tracking.silence],
        removal=Removal("the age limit", _off("max_age_s")),
    ),
    Scenario(
        name="poor_link",
        fault="Loss, jitter and reordering, then a backlog",
        checks=[tracking.poor_link],
        removal=Removal("capture times", alter=_with_clock(_ArrivalClock)),
    ),
    Scenario(
        name="bad_values",
        fault="NaN, placeholders and cut packets",
        checks=[tracking.bad_hands],
        on_feet=[tracking.bad_bodies],
        removal=Removal("the count of bad samples", _off("max_bad_samples")),
    ),
    Scenario(
        name="jumps",
        fault="The tracker teleports, or flips",
        checks=[tracking.jumps, tracking.moved_frame],
        on_feet=[legged.jumps],
        removal=Removal("the check for jumps", _off("jump_m", "jump_rad")),
    ),
    Scenario(
        name="clocks",
        fault="A clock steps, or the hands are skewed",
        checks=[tracking.clock_steps, tracking.skew],
        removal=Removal("the mapping of clocks", alter=_with_clock(_TrustingClock)),
    ),
    Scenario(
        name="engaging",
        fault="Engaging anywhere, and after a fault",
        checks=[motion.first_steps, motion.presses],
        on_feet=[legged.first_steps, motion.presses],
        removal=Removal("debouncing and recovery", _off("debounce_s", "recovery_s", to=0.0)),
    ),
    Scenario(
        name="out_of_reach",
        fault="A singular pose, and a target out of reach",
        checks=[motion.out_of_reach],
        on_feet=[legged.out_of_reach],
        removal=Removal("the speed limits", alter=_lift_rates),
    ),
    Scenario(
        name="rushing",
        fault="Full speed at a limit, the robot or the scene",
        checks=[motion.rushing_at_limits, motion.rushing_at_things],
        removal=Removal("ranges and collision checks", alter=_lift_ranges, collisions=True),
    ),
    Scenario(
        name="robot_trouble",
        fault="Frozen feedback, a jam, a driver error",
        checks=[robot_faults.frozen_feedback, robot_faults.jam, robot_faults.failed_driver, robot_faults.hand_trouble],
        on_feet=[robot_faults.frozen_feedback, legged.falls, robot_faults.failed_driver],
        removal=Removal("the feedback checks", _off("max_feedback_age_s", "max_lag_rad")),
    ),
    Scenario(
        name="loop_trouble",
        fault="The loop stalls, throws or is killed",
        checks=[system.stall, system.exception, system.suspended_process, system.killed_process],
        removal=Removal("the check for late ticks", _off("max_stall_s", to=1.0)),
    ),
    Scenario(
        name="stop",
        fault="Stop, in every mode and with every event",
        checks=[system.stop],
        removal=Removal("stop's priority", alter=_unlatch_stop),
    ),
    Scenario(
        name="recording",
        fault="A kill, a bad disk, a cut file",
        checks=[disk.bad_disk, disk.killed_recorder],
        removal=Removal("the recorder's thread", recorder_thread=True),
    ),
    Scenario(
        name="stop_then_exit",
        fault="A stop, and then the end of the run",
        checks=[endings.commanded_motion, endings.motion_on_the_wire],
        on_feet=[endings.commanded_motion],  # A robot on its feet has no driver.
        removal=Removal("holding on exit", driver_lacks="holding"),
    ),
    Scenario(
        name="second_program",
        fault="A second program wants the robots",
        checks=[rivals.second_program],
        on_feet=[],  # A robot on its feet has no driver.
        removal=Removal("the claims on the robots", driver_lacks="claims"),
    ),
)


STEERED = (
    replace(SCENARIOS[0], checks=[steering.silence]),
    replace(
        SCENARIOS[1],
        checks=[steering.poor_link],
        removal=Removal("capture times and the age limit", _off("max_age_s"), sender_clock=_ArrivalClock),
    ),
    replace(SCENARIOS[2], checks=[steering.bad_messages]),
    replace(
        SCENARIOS[3],
        checks=[steering.leaps],
        removal=Removal("the checks of samples", _off("jump_m", "jump_rad", "max_bad_samples", "max_age_s")),
    ),
    replace(
        SCENARIOS[4],
        checks=[steering.clock_steps],
        removal=Removal("the mapping of clocks", sender_clock=_TrustingClock),
    ),
)
"""The faults of the tracker and its link, as they strike an input that steers."""


def drill(
    rig: Rig, only: Collection[int] = (), *, unprotected: bool = False, steered_by: str = ""
) -> Iterator[dict[str, Any]]:
    """Yield the rows of `kinecho drill --json`. One with no figures does not apply to this rig.

    With `steered_by`, an address such as page://, only faults 1 to 5 are run, through that input's own decoder.
    """
    sender = _sender(steered_by, rig, only) if steered_by else None
    for number, scenario in enumerate(STEERED if sender else SCENARIOS, start=1):
        if only and number not in only:
            continue
        removal = scenario.removal if unprotected else Removal()
        figures = list(scenario.measure(Subject(rig, removal, sender))) if rig.robot_joints else []
        yield {
            "number": number,
            "name": scenario.name,
            "fault": scenario.fault,
            "without": scenario.removal.what if unprotected else None,
            "passed": all(figure.passed for figure in figures),
            "figures": [_as_json(figure) for figure in figures],
        }


def _sender(address: str, rig: Rig, only: Collection[int]) -> type[Sender]:
    scheme = scheme_of(address)
    if scheme not in SENDERS:
        cure = f"{suggest(f'{scheme}://', (f'{name}://' for name in SENDERS))} For a tracker, leave out --input."
        raise InputError(address, "the drill has no stand-in for it", cure)
    if not any(side in rig.tips for side in rig.config.sides):
        raise InputError(rig.place, f"it has no arm for {address} to steer", "Leave out --input.")
    if max(only, default=0) > len(STEERED):
        raise InputError("--only", f"only faults 1 to {len(STEERED)} strike an input", "Leave out --input.")
    return SENDERS[scheme]


def loosened(rig: Rig) -> list[str]:
    """Return a warning for each threshold that is laxer than its default, since the drill holds a rig to its own."""
    usual = Safety().model_dump() | {"max_age_s": 0.1}
    warnings = []
    for key, value in rig.config.safety.model_dump().items():
        if value is None:
            continue
        is_laxer = value < usual[key] if key in _STRICTER_WHEN_LARGER else value > usual[key]
        if is_laxer:
            warnings.append(f"safety.{key} is {value:g}, which is laxer than the usual {usual[key]:g}.")
    return warnings


def _as_json(figure: Figure) -> dict[str, Any]:
    measured = figure.measured if math.isfinite(figure.measured) else None
    return {**figure._asdict(), "measured": measured, "passed": figure.passed}
