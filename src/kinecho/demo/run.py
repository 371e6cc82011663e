"""The main job with no hardware: a scripted operator collects takes in simulation."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import takewhile
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.control.interfaces import SampleStream
from kinecho.control.records import TickRecord
from kinecho.demo.glove_operator import GloveOperator
from kinecho.demo.gripper_operator import GripperOperator
from kinecho.demo.operator import ScriptedOperator
from kinecho.devices.inputs.rokoko.wearer import Wearer
from kinecho.human.calibration.stored import Calibration
from kinecho.human.calibration.wizard import CalibrationResult, Wizard
from kinecho.human.samples import Action, Event
from kinecho.policies.grasp.assist import Assist
from kinecho.policies.grasp.policy import GraspPolicy
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.sim.tasks.moves import Demonstrable
from kinecho.teleop.clocks import real_ticks, simulated_ticks
from kinecho.teleop.inputs import OpenedInput
from kinecho.teleop.session import Session

DEFAULT_RIG = "nero-revo2"
OPERATORS: tuple[type[ScriptedOperator], ...] = (GripperOperator, GloveOperator)
"""A rig gets the first of these that can work with one of its sides."""


class Demo:
    """A simulated rig, and the scripted operator who suits it."""

    def __init__(
        self,
        episodes: int,
        seed: int,
        *,
        fast: bool,
        rig: str | Path = DEFAULT_RIG,
        overrides: Sequence[str] = (),
        grasp: Path | None = None,
    ) -> None:
        """`grasp` is a policy that has the fingers."""
        self.rig = Rig.load(rig, overrides)
        operator_class = _choose_operator(self.rig)
        if self.rig.task_layout is None:
            self.rig = self.rig.changed(f"scene.task={operator_class.DEFAULT_TASK}")
        _check_task(self.rig)
        _check_mapping(self.rig)
        assert self.rig.task_layout is not None
        self.task = self.rig.task_layout.description
        self.episodes = episodes
        self.rig_argument = str(rig)
        self.unassisted_rig = self.rig
        """The rig before a grasp policy was given its fingers."""
        self.lingers: Callable[[], bool] = lambda: False
        """Whether the session is to go on, though the operator has finished."""
        self._seed = seed
        self._fast = fast
        self.world = build_world(self.rig, self.rig.home, seed=seed)
        self._policy = GraspPolicy.load(grasp) if grasp else None
        self._label = grasp.name if grasp else ""
        self._sides = self._policy.check_fit(self.rig, self.world.read().objects, grasp) if self._policy else []
        self.rig = self.rig.wrists_only(self._sides) if self._sides else self.rig
        self.ticks = (simulated_ticks if fast else real_ticks)(self.rig.period_s)
        wearer = Wearer(seed)
        self.operator = operator_class(wearer, self.rig, self.world, episodes)
        wearer.act = self.operator.act()

    def open_input(self) -> AbstractContextManager[SampleStream]:
        """Open the input that tracks the operator."""
        return self.operator.open_input(self._seed, fast=self._fast)

    def calibrate(
        self,
        source: SampleStream,
        say: Callable[[str], None],
        guide: Callable[[Wizard], None] = lambda _: None,
        *,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> CalibrationResult:
        """Have the operator go through its input's calibration, as a person would. `guide` is handed the wizard."""
        return self.operator.calibrate(source, takewhile(lambda _: not is_cancelled(), self.ticks), say, guide)

    def session(self, source: SampleStream, calibration: Calibration, out: Path, say: Callable[[str], None]) -> Session:
        """Return a session that the scripted operator drives, and ends after its last take. Run it on `ticks`."""
        session = Session(
            self.rig,
            input=OpenedInput(self.rig, self.rig.home, source, self.operator.INPUT_NAME, calibration),
            record=out,
            task=self.task,
            policy_name=self._label,
            real_time=not self._fast,
            world=self.world,
            say=say,
        )
        self.operator.reset = lambda: session.loop.post(Event(Action.RESET))
        if self._policy:
            Assist(session.loop, self.rig, self._policy, self._sides, say, inline=self._fast)
            self.operator.let_go = lambda: session.loop.post(Event(Action.GO))

        def watch(record: TickRecord) -> None:
            self.operator.look(record, session.loop.takes.running)
            session.loop.takes.resets_scene = session.loop.takes.count < self.episodes  # The last stays to be seen.
            if self.operator.finished and not self.lingers():
                session.loop.post(Event(Action.QUIT))

        session.loop.watchers.append(watch)
        source.poll(next(self.ticks))  # What piled up while the session was built is stale, and no fault.
        return session


def _choose_operator(rig: Rig) -> type[ScriptedOperator]:
    for operator_class in OPERATORS:
        if operator_class.sides_of(rig):
            return operator_class
    cure = "Give a side a `wrist` table, and a `gripper` or a `fingers` table."
    raise InputError(rig.place, "it has no arm with a gripper or a hand, to pick anything up with", cure)


def _check_task(rig: Rig) -> None:
    """Refuse a rig whose task is not one that the scripted operators know."""
    task = rig.load_task()
    if task is None or not isinstance(task.definition, Demonstrable):
        cure = "Choose a built-in task, such as --set scene.task=stack-blocks. To try your own, use `kinecho run`."
        raise InputError(rig.place, "the demo's operator does not know how to do its task", cure)


def _check_mapping(rig: Rig) -> None:
    mapping = rig.config.mapping
    if mapping.mirror or mapping.mode == "head":
        cause = "the demo's operator stands behind the robot, and its head is not tracked"
        raise InputError(
            f"{rig.place}, at mapping", cause, "Add --set mapping.mirror=false --set mapping.mode=relative."
        )
