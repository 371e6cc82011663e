"""Running trials, one take each: starting, pausing for approval, noticing help, and ending."""

from collections.abc import Callable
from dataclasses import dataclass

from kinecho.base.arrays import Array
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import TickRecord
from kinecho.episodes.analysis.autonomy import Autonomy
from kinecho.episodes.writer import Outcome
from kinecho.human.samples import Action, Event
from kinecho.policies.rollout.grips import Grips
from kinecho.policies.rollout.score import Trial
from kinecho.policies.rollout.trial_policy import TrialPolicy
from kinecho.rig.rig import Rig
from kinecho.sim.world import World
from kinecho.teleop.loop import Loop

_SETTLE_S = 0.2
_CAMERA_WAIT_S = 5.0
_RETURN_SLACK_S = 10.0
_BLOCKED_S = 1.0
"""The way back cuts corners. A simulated robot that the guard has held on it for this long is put at its start."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """How many trials to run, and how."""

    trials: int
    seed: int = 0
    limit_s: float = 30.0
    """How long the policy may drive in one trial."""
    supervised: bool = False
    attended: Callable[[], bool] = lambda: False
    """Whether there is a person to wait for. If not, a hold fails the trial."""


class Trials:
    """A watcher of the loop, which acts by posting events as a person would. A real robot has no `world`."""

    def __init__(
        self, loop: Loop, rig: Rig, policy: TrialPolicy, world: World | None, plan: Plan, say: Callable[[str], None]
    ) -> None:
        self.trials: list[Trial] = []
        self.finished = False
        """Whether every trial was run."""
        self._loop = loop
        self._rig = rig
        self._policy = policy
        self._world = world
        self._plan = plan
        self._say = say
        self._follower = loop.controller.policy_follower
        self._trial: Trial | None = None
        self._done: bool | None = None
        """What the physics last said of the task, if there is one."""
        self._start_afresh(loop.controller.guard.position)

    def __call__(self, record: TickRecord) -> None:
        if self._trial is not None and not self._loop.takes.running:
            self._end(self._trial, _label(record), "as labelled")
        elif not self._loop.ending:
            if self._trial is None and self._loop.takes.running:
                self._begin(record)
            self._narrate(record)
            person_drives = any(limb.mode is Mode.FOLLOWING for limb in record.limbs)
            if self._trial is not None:
                self._note_help(self._trial, record)
                self._judge(self._trial, record)
            elif self._world is None:
                self._await_go()
            elif not person_drives and self._follower.modes.mode is not Mode.STOPPED:
                self._prepare(self._world, record.now_ns)
        self._last_cause = self._follower.modes.cause

    def _start_afresh(self, sent: Array) -> None:
        self._grips = Grips(self._rig, sent)
        self._autonomy = Autonomy()
        self._prompted = False
        self._ready_s = 0.0
        """How long the next trial's scene has been laid out."""
        self._returning_s = 0.0
        self._blocked_s = 0.0
        self._last_cause = Reason.PAUSED  # On a real robot, the go that begins a trial comes a tick before its take.

    def _narrate(self, record: TickRecord) -> None:
        """Say why the policy cannot go, or has stopped."""
        if record.policy is not None and record.policy.refusal:
            self._say(f"The policy cannot go. {record.policy.refusal.text}")
        modes = self._follower.modes
        is_held = modes.mode is Mode.HOLDING
        if modes.cause is not self._last_cause and (is_held or modes.cause is Reason.TAKEN_OVER):
            cure = " Press go to go on." if is_held and self._plan.attended() else ""
            self._say(f"policy: {modes.mode}. {modes.cause.text}{cure}")

    def _await_go(self) -> None:
        self._prompt(f"Set the scene and the robot for trial {len(self.trials) + 1}, then press go.")
        if self._follower.driving:
            self._post(Action.START)

    def _prepare(self, world: World, now_ns: int) -> None:
        """Take a simulated robot back to its start, lay out the next scene, and set off."""
        self._policy.returning = True
        if not self._policy.at_start:
            self._go_back(world)
        elif self._follower.driving:
            self._post(Action.CHECKPOINT)
        else:
            self._lay_out(world, now_ns)

    def _go_back(self, world: World) -> None:
        driving = self._follower.driving
        waits_for_person = not driving and self._plan.attended()
        self._ready_s = 0.0
        if not waits_for_person:
            self._returning_s += self._rig.period_s
        is_blocked = driving and Reason.COLLISION in self._loop.controller.guard.clamp_reasons().values()
        self._blocked_s += self._rig.period_s * is_blocked
        if is_blocked and self._blocked_s > _BLOCKED_S:
            world.place_robots(self._policy.skip_to_start())
        elif self._returning_s > self._plan.limit_s + _RETURN_SLACK_S:
            self._say("The robot cannot get back to its start, so no more trials are run.")
            self._post(Action.QUIT)
        elif waits_for_person:
            self._prompt("Press go to send the robot back to its start.")
        elif not driving:
            self._post(Action.RESET if self._loop.controller.monitor.fault else Action.GO)

    def _lay_out(self, world: World, now_ns: int) -> None:
        """Reset the scene, and start the trial once it has settled and every camera has seen it."""
        if self._ready_s == 0.0:
            world.reseed(self._plan.seed, len(self.trials) + 1)
            world.reset_task()
        self._ready_s += self._rig.period_s
        seeing = sum(now_ns - frame.captured_ns < 1e9 * self._ready_s for frame in self._loop.frames.values())
        wait_s = _SETTLE_S if seeing == len(self._loop.cameras) else _CAMERA_WAIT_S
        if self._ready_s >= wait_s:
            self._post(Action.START)
            if not self._plan.supervised:
                self._post(Action.GO)

    def _begin(self, record: TickRecord) -> None:
        if self._world is not None and self._ready_s < _SETTLE_S:  # The last trial's scene is still there.
            self._say("A simulated trial starts by itself, once the robot is back.")
            self._loop.takes.end("aborted")
            return
        self._trial = Trial(len(self.trials) + 1)
        self.trials.append(self._trial)
        self._policy.returning = False
        self._start_afresh(record.sent)
        if not self._follower.driving:
            self._say(f"Press go to begin trial {self._trial.number}.")

    def _note_help(self, trial: Trial, record: TickRecord) -> None:
        """Count a person's help, by the same rules as `kinecho report`."""
        self._autonomy.see(record)
        trial.kind = self._autonomy.kind({"policy": "in charge"})
        trial.interventions = self._autonomy.interventions
        trial.resets = self._autonomy.resets
        was_waiting = self._last_cause in (Reason.PAUSED, Reason.AWAITING_APPROVAL)
        if self._plan.supervised and was_waiting and self._follower.driving:
            trial.approvals += 1

    def _judge(self, trial: Trial, record: TickRecord) -> None:
        """Note the stages that were reached, and end or pause the trial if it is time to."""
        plan = self._plan
        driving = self._follower.driving
        stages = self._world.task_stages() if self._world else {}
        self._done = self._world.task_done() if self._world else None
        reached = [stage for stage, seen in stages.items() if seen and not trial.stages.get(stage)]
        trial.stages = stages
        if not trial.helped:
            trial.unaided += reached
        if driving:
            trial.driven_s = round(trial.driven_s + self._rig.period_s, 6)
        if self._done:
            self._end(trial, "success", "")
        elif self._follower.modes.mode is Mode.HOLDING and not plan.attended():
            self._end(trial, "failure", self._follower.modes.cause)
        elif driving and trial.driven_s >= plan.limit_s:
            if self._done is None and plan.attended():
                self._pause("Time is up. Label the trial as a success or a failure.")
            else:
                self._end(trial, "unlabelled" if self._done is None else "failure", "out of time")
        elif driving and plan.supervised:
            if reached:
                self._pause(f"{reached[-1].capitalize()}. {Reason.AWAITING_APPROVAL.text}")
            elif not stages and self._grips.changed(record.sent):
                self._pause(f"The grip has changed. {Reason.AWAITING_APPROVAL.text}")

    def _end(self, trial: Trial, outcome: Outcome, cause: str) -> None:
        """End a trial and its take. The physics, where there is any, is not overruled by a person's label."""
        self._loop.takes.end(outcome)
        if outcome == "success" and (self._done is False or not all(trial.stages.values())):
            outcome = "failure"
            cause = "labelled a success, but not done"
        trial.outcome = outcome
        trial.cause = "" if outcome == "success" else str(cause)
        self._trial = None
        notes = [f"{trial.driven_s:.1f} s", trial.cause, trial.kind if trial.helped else ""]
        self._say(f"Trial {trial.number} of {self._plan.trials}: {outcome} ({', '.join(filter(None, notes))}).")
        self.finished = len(self.trials) == self._plan.trials
        if self.finished:
            self._post(Action.QUIT)
        elif self._world is None:
            self._post(Action.CHECKPOINT)
        else:
            self._policy.returning = True
            self._world.clear_task()

    def _prompt(self, message: str) -> None:
        """Say it once between two trials."""
        if not self._prompted:
            self._prompted = True
            self._say(message)

    def _pause(self, message: str) -> None:
        self._say(message)
        self._post(Action.CHECKPOINT)

    def _post(self, action: Action) -> None:
        self._loop.post(Event(action))


def _label(record: TickRecord) -> Outcome:
    """Return the outcome that a person gave to the take that ended on this tick."""
    actions = {event.action for event in record.events}
    if actions & {Action.SUCCESS, Action.TAKE}:
        return "success"
    return "aborted" if Action.ABORT in actions else "failure"
