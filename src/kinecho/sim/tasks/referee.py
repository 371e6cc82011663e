"""Starting a simulated scene afresh for each take, and judging its task as the physics runs."""

import copy
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.sim.tasks.checked import CheckedTask
from kinecho.sim.tasks.starts import NoRoomError, Start, Starts
from kinecho.sim.tasks.state import TaskState
from kinecho.spatial.poses import Pose

_ATTEMPTS = 6
_IDLE_S = 2.0
_IDLE_LOOKS = 20


class Referee:
    """A scene that has no task is only put back as its file has it."""

    def __init__(self, task: CheckedTask | None, state: TaskState, moving: Sequence[str], seed: int) -> None:
        """`moving` names the scene's bodies that have joints."""
        self._task = task
        self._state = state
        self._model = model = state.model
        self._data = state.data
        self._starts = Starts(state.things)
        self._rng = np.random.default_rng(seed)
        is_own = np.isin(model.jnt_bodyid, [model.body(name).id for name in moving])
        self._slots = np.flatnonzero(np.repeat(is_own, np.diff([*model.jnt_qposadr, model.nq]).astype(int)))
        self._dofs = np.flatnonzero(is_own[model.dof_jntid])
        self._filed = self._data.qpos[self._slots]
        self._last: Array | None = None
        """The latest start that was found."""
        self.obstruction: NoRoomError | None = None
        """If a robot is in the way of that start, how. The scene is then laid out as soon as the robot has moved."""
        self.stages: dict[str, bool] = {}
        """Whether each has been reached since the start."""

    def reseed(self, *seed: int) -> None:
        """Choose the starts that will follow, whatever went before."""
        self._rng = np.random.default_rng(seed)

    def reset(self, rng: np.random.Generator | None = None) -> None:
        """Lay the scene out afresh, with no stage reached. Without `rng`, the seed chooses how."""
        rng = rng or self._rng
        before = None if self._last is None else self._data.qpos[self._slots]
        self.obstruction = None
        spare = rng.spawn(1)[0]  # So that the next start is the same, however many draws this one takes.
        try:
            self._find_start({}, rng, spare, mind_robots=True)
        except NoRoomError:
            self._find_any_start(spare)
            self.obstruction = self._starts.robot_overlap()
        self._last = self._data.qpos[self._slots]
        if self.obstruction is not None and before is not None:
            self._put(before)
        self._begin()

    def start_from(self, given: Mapping[str, Pose | float]) -> None:
        """Start with these poses of loose objects and values of joints, as they are. The rest is laid out as usual."""
        loose = self._state.things.loose
        starts = {name: at for name, at in given.items() if name in loose or not isinstance(at, Pose)}
        self.obstruction = None
        spare = self._rng.spawn(1)[0]
        try:
            self._find_start(starts, self._rng, spare, mind_robots=True)
        except NoRoomError:
            self._put(self._filed if self._last is None else self._last)
            for name, start in starts.items():
                self._data.joint(name).qpos[:] = start.flat() if isinstance(start, Pose) else start
        self._begin()

    def watch(self) -> None:
        """Call after each tick of the physics."""
        if self.obstruction is not None:
            self._start_if_clear()
        elif self._task is not None:
            self._state.note_touch()
            self._note_stages(self._task)

    def is_done(self) -> bool | None:
        """Return whether the task is done at this instant, or None if there is no task."""
        if self._task is None:
            return None
        return self.obstruction is None and self._task.success(self._state)

    def refuse_if_done_unaided(self) -> None:
        """Let the physics run with the robots still, and refuse a task that then does itself. Call at a start."""
        assert self._task is not None
        start = copy.copy(self._data)
        self._state.was_touched = True
        for _ in range(_IDLE_LOOKS):
            mujoco.mj_step(self._model, self._data, round(_IDLE_S / _IDLE_LOOKS / self._model.opt.timestep))
            self._note_stages(self._task)
            if self._task.success(self._state):
                cure = "Start things at rest, give a joint that drifts some frictionloss, or make success stricter."
                raise InputError(self._task.place, "it gets done while the robots keep still", cure)
        mujoco.mj_copyData(self._data, self._model, start)
        self._begin()

    def _find_start(
        self, given: Mapping[str, Start], rng: np.random.Generator, spare: np.random.Generator, *, mind_robots: bool
    ) -> None:
        for attempts_left in reversed(range(_ATTEMPTS)):
            self._put(self._filed)
            starts = self._task.reset(rng, self._state) if self._task else {}
            try:
                self._starts.lay_out({**starts, **given}, spare, mind_robots=mind_robots)
                self._refuse_if_done()
            except NoRoomError:
                if not attempts_left:
                    raise
                rng = spare
            else:
                return

    def _find_any_start(self, spare: np.random.Generator) -> None:
        """Lay the scene out as if there were no robot. Bad luck in a crowded scene repeats a start, and ends no run."""
        try:
            self._find_start({}, spare, spare, mind_robots=False)
        except NoRoomError as error:
            if self._last is None:
                assert self._task is not None
                raise InputError(self._task.start_place, error.cause, error.cure) from None
            self._put(self._last)

    def _refuse_if_done(self) -> None:
        if self._task is None:
            return
        mujoco.mj_forward(self._model, self._data)
        self._state.restart()
        self._state.was_touched = True
        if self._task.success(self._state):
            raise NoRoomError("the task is already done at its start", "Start elsewhere, or make success stricter.")

    def _start_if_clear(self) -> None:
        assert self._last is not None
        now = self._data.qpos[self._slots]
        velocities = self._data.qvel[self._dofs]
        self._put(self._last)
        self.obstruction = self._starts.robot_overlap()
        if self.obstruction is None:
            self._begin()
        else:
            self._put(now)
            self._data.qvel[self._dofs] = velocities
            mujoco.mj_forward(self._model, self._data)

    def _put(self, positions: Array) -> None:
        self._data.qpos[self._slots] = positions
        self._data.qvel[self._dofs] = 0.0

    def _begin(self) -> None:
        mujoco.mj_forward(self._model, self._data)
        self._state.restart()
        if self._task is not None:
            self._note_stages(self._task)
        if self.obstruction is not None:
            self.stages = dict.fromkeys(self.stages, False)

    def _note_stages(self, task: CheckedTask) -> None:
        holding = task.stages(self._state)
        self._state.reached.update(stage for stage, holds in holding.items() if holds)
        self.stages = {stage: stage in self._state.reached for stage in holding}
