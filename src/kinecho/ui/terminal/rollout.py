"""Running a policy's trials as `kinecho rollout` does: with a page, keys, and a person who may take over."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kinecho.base.console import messages
from kinecho.base.errors import InputError
from kinecho.episodes.recorder import check_folder
from kinecho.human.samples import Action
from kinecho.policies.rollout.rollout import load_policy, roll_out
from kinecho.policies.rollout.score import summarise
from kinecho.policies.rollout.trials import Plan
from kinecho.rig.devices import are_devices
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.teleop.fed_input import NoInput
from kinecho.teleop.inputs import calibration_for, open_input, opened_as
from kinecho.teleop.real import check_can_be_real
from kinecho.teleop.session import Session
from kinecho.ui.terminal.attending import Controls, attend, await_operator, open_page

_KEY_HELP = "Keys: g go, Space pause or take over, s success, f failure, x scene put back, Esc stop, r reset, q quit."
_LONGEST_TRIAL_S = 3600.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Rollout:
    """The options of `kinecho rollout`, by the same names."""

    policy: Path
    trials: int
    seed: int
    time_limit: float
    record: Path | None
    inputs: Sequence[str]
    operator: str
    calibration: Path | None
    supervised: bool
    real: bool
    yes: bool
    fast: bool

    @property
    def flags_for_a_person(self) -> list[str]:
        """Those of the given flags that make sense only if somebody is there."""
        given = {"--real": self.real, "--supervised": self.supervised, "--input": self.inputs}
        return [flag for flag, value in given.items() if value]


def run_trials(rig: Rig, rollout: Rollout, controls: Controls) -> tuple[dict[str, Any], bool]:
    """Return the figures, and whether every trial was run and recorded whole."""
    _check(rollout)
    if rollout.real:
        rig = rig.for_real()
    world = build_world(rig, rig.home, real_time=not rollout.fast)
    policy = load_policy(rollout.policy, rig, () if rollout.real else world.read().objects)
    if rollout.real:
        check_can_be_real(rig)

    with ExitStack() as stack:
        say = stack.enter_context(messages())
        given = rollout.inputs or opened_as(NoInput(), "none", rig, rollout.operator)
        opened = stack.enter_context(open_input(given, rig, rollout.operator, say, real=rollout.real))
        calibration = calibration_for(opened, rollout.operator, rollout.calibration)
        if rollout.record:
            check_folder(rollout.record)

        name = rollout.policy.resolve().name
        shown = None if rollout.fast else replace(controls, keys={"x": Action.SCENE_RESET, **controls.keys})
        page = stack.enter_context(open_page(shown, rig, world, f"{rig.config.name}, driven by {name}"))
        await_operator(stack, page, opened.source, say)
        session = Session(
            rig,
            input=opened,
            record=rollout.record,
            task=policy.task,
            policy_name=name,
            calibration=calibration,
            real=rollout.real,
            yes=rollout.yes,
            real_time=not rollout.fast,
            world=world,
            say=say,
        )
        stack.enter_context(session)
        actions = policy.start(session, say)
        is_watched = stack.enter_context(attend(session, page, _KEY_HELP, say))
        plan = Plan(
            trials=rollout.trials,
            seed=rollout.seed,
            limit_s=rollout.time_limit,
            supervised=rollout.supervised,
            attended=lambda: bool(rollout.flags_for_a_person) or is_watched(),
        )
        done = roll_out(session, None if rollout.real else world, actions, plan, say)

    summary = {"rig": rig.config.name, "policy": str(rollout.policy), "seed": rollout.seed, **summarise(done.trials)}
    recorder = session.loop.recorder
    return summary, done.finished and not (recorder and recorder.failures)


def _check(rollout: Rollout) -> None:
    if rollout.fast and rollout.flags_for_a_person:
        flag = rollout.flags_for_a_person[0]
        raise InputError("--fast", f"{flag} runs in real time", f"Leave out one of --fast and {flag}.")
    if not 0.0 < rollout.time_limit <= _LONGEST_TRIAL_S:
        raise InputError("--time-limit", f"it is {rollout.time_limit}", "Give it in seconds, up to 3600.")
    if rollout.inputs and not are_devices(rollout.inputs):
        cure = "Name a device, such as rokoko://127.0.0.1."
        raise InputError(rollout.inputs[0], "a recording cannot take over", cure)
