"""The public way to retarget an arm."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kinecho.base.arrays import Array, Flags
from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.human.formats.times import MAX_RATE_HZ
from kinecho.human.formats.wrist_tracks import WristTrack, checked_track
from kinecho.human.samples import Side
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.limits import Limits
from kinecho.kinematics.model import Model
from kinecho.kinematics.rate_limiter import RateLimiter
from kinecho.retarget.arm.methods import METHODS
from kinecho.retarget.arm.settings import DEAD_BAND_M, DEFAULT_METHOD, BaseDirection, LoneArm, Stuck
from kinecho.retarget.arm.solver import ArmSetup
from kinecho.retarget.motion import Motion, robot_texts
from kinecho.robots.arm.recognise import arm_joints, mounted
from kinecho.robots.catalog import load_robot
from kinecho.robots.shapes.capsules import fit_capsules
from kinecho.robots.shapes.pairs import choose_pairs
from kinecho.spatial.splines import poses_at

if TYPE_CHECKING:
    from kinecho.retarget.placing.lone import Placed

_MOVING, _PLACED, _TO_BE_PLACED, _UNKNOWN = range(4)
"""Where the arm is: under way, put on the first pose, waiting to be put on one, or nobody has said."""
_LONGEST_STEP_S = 1e6
"""A `dt` this long is taken for a mistake."""
_START_CURE = "Call reset(q) with its measured joints. With no real arm, reset(choose_start=True) picks a posture."


class ArmRetargeter:
    """Turns wrist poses into an arm's joints, tick by tick or a track at a time, within its limits and clear of itself.

    `robot` is a built-in name, or a URDF or MJCF file. Poses are those of the link `tip`, in that file's frame.
    `side`, `forward`, `up` and `weights` are for the method `human`.
    """

    def __init__(
        self,
        robot: str | Path,
        tip: str,
        *,
        method: str = DEFAULT_METHOD,
        stuck: Stuck = "hold",
        lever_m: float = 0.2,
        position_first: bool | None = None,
        dead_band_m: float = DEAD_BAND_M,
        max_speed: float | None = None,
        max_accel: float | None = None,
        clearance_m: float = 0.01,
        side: Side = "right",
        forward: BaseDirection = "x",
        up: BaseDirection = "z",
        weights: str | Path | None = None,
    ) -> None:
        given = {
            "method": method,
            "stuck": stuck,
            "lever_m": lever_m,
            "position_first": position_first,
            "dead_band_m": dead_band_m,
            "max_speed": max_speed,
            "max_accel": max_accel,
            "clearance_m": clearance_m,
            "side": side,
            "forward": forward,
            "up": up,
            "weights": weights,
        }
        settings = validate(LoneArm, given, "the arm's settings", "See docs/guides/arms.md.")
        _refuse_other_methods_settings(settings)
        entry = METHODS[settings.method]
        self._make_solver = entry.prepare(settings)
        self.model: Model = mounted(load_robot(robot))
        self.tip = tip
        self.method = entry.name
        self._clearance_m = settings.clearance_m
        joints = arm_joints(self.model, tip)
        if entry.avoids_collisions:
            shapes = fit_capsules(self.model)
            collisions = choose_pairs(self.model, shapes, joints, [self.model.q0], settings.clearance_m)
        else:
            collisions = Collisions(self.model, [], [])
        self._setup = ArmSetup(
            collisions=collisions,
            limits=Limits.of(self.model, settings.max_speed, settings.max_accel),
            tip=tip,
            settings=settings,
            avoids_collisions=entry.avoids_collisions,
            smooths=entry.smooths,
            joints=joints,
        )
        self._assemble()
        self.joint_names = self._solver.problem.joints
        """The joints that move the tip, in the order of every array of joints."""

    def reset(self, q: ArrayLike | None = None, *, choose_start: bool = False) -> None:
        """Start at rest at `q`, which is where the arm is.

        With `choose_start` in its place, the next step leaps to a posture that meets its pose. No real arm can do that.
        """
        if choose_start == (q is not None):
            raise InputError("reset", "it takes either q or choose_start=True", _START_CURE)
        start = self.model.q0.copy()
        if q is not None:
            values = np.array(q, np.float64)
            if values.shape != self._slots.shape or not np.isfinite(values).all():
                raise InputError("q", f"it is {values}", f"Pass a finite value for each of {self.joint_names}.")
            start[self._slots] = values
        self._robot.place(start)
        self._solver.engage(0, start)
        self._q[:] = start[self._slots]
        self._stage = _TO_BE_PLACED if choose_start else _MOVING

    def step(self, pose: ArrayLike, dt: float = 0.02) -> Array:
        """Return the joints for x, y, z, qw, qx, qy, qz, `dt` seconds after the last pose. NaN holds the target.

        Call `reset` first.
        """
        solver = self._solver
        try:
            if len(pose) != 7:  # type: ignore[arg-type]
                raise ValueError
            solver.target[...] = pose
        except (TypeError, ValueError):
            raise InputError("pose", f"it is {pose!r:.80}", "Pass seven numbers: x, y, z, qw, qx, qy, qz.") from None
        if self._stage or not 0.0 < dt < _LONGEST_STEP_S:
            self._unusual_step(dt)
        else:
            outcome = self._drive(dt)
            if outcome or solver.reconfiguring:
                solver.review(self._robot, outcome, dt)
        return self._q.copy()

    @property
    def follows_turn(self) -> bool:
        """Whether the tip must also meet a pose's turn to be on target. It need not, if the position comes first."""
        return bool(self._solver.problem.weights[1])

    @property
    def out_of_travel(self) -> str | None:
        """The joint whose limit keeps the tip off its target, if one does."""
        if not self._solver.missed:
            return None
        return self._solver.hindrance(0).joint or None

    @property
    def reconfiguring(self) -> bool:
        """Whether the arm is on its way to another posture, and so off its target."""
        return self._solver.reconfiguring

    def reconfigure(self) -> bool:
        """If the target is missed, head for another posture that meets it. Return whether one was found."""
        return self._solver.reconfigure(self._robot)

    def retarget(
        self,
        poses: ArrayLike,
        t: ArrayLike | None = None,
        *,
        fps: float = 50.0,
        live: bool = False,
        rate_hz: float | None = None,
        progress: Callable[[float], None] = lambda _: None,
    ) -> Motion:
        """Retarget a track of (frames, 7) poses, with times `t` or at `fps`. `rate_hz` asks for rows at another rate.

        With `live`, no row depends on a later pose, so rows between poses come one pose late.
        """
        track = _checked(poses, t, fps, rate_hz)
        times = track.t
        missing = int(np.isnan(track.poses[:, 0]).sum())
        # Rows that can be picked from the track's own, or are too far apart to steer by, come from a solve at its rate.
        step = 1.0 / (rate_hz * track.period_s) if rate_hz and track.period_s else 1.0
        is_faster = step < 0.999
        is_uneven = abs(step - round(step)) > 1e-3
        between = rate_hz is not None and (is_faster or (rate_hz >= 10.0 and is_uneven))
        if rate_hz is not None and between:
            times = np.arange(int(track.t[-1] * rate_hz + 1e-6) + 1) / rate_hz
        delay_s = track.period_s if live and between else 0.0
        targets = track.poses if live and not between else _targets(track, times, delay_s)
        q, reconfiguring = self._follow(times, targets, progress) if live else self._plan(times, targets, progress)
        texts = {"method": self.method, "tip": self.tip, **robot_texts(self.model.description)}
        motion = Motion(times, self.joint_names, q, missing_frames=missing, texts=texts)
        motion = replace(motion, targets=targets, reconfiguring=reconfiguring, delay_s=delay_s)
        return motion if rate_hz is None or between else motion.resampled(rate_hz)

    def place(
        self,
        poses: ArrayLike,
        t: ArrayLike | None = None,
        *,
        fps: float = 50.0,
        table: float | None = None,
        touch: Sequence[ArrayLike] = (),
        rate_hz: float | None = None,
        progress: Callable[[float], None] = lambda _: None,
    ) -> "Placed":
        """Find where the arm should stand to follow poses in a room's frame, and plan them there, slowed as it must.

        The room's z is up. The hand's axes may be any, and the angle at which the tip holds it is found too.
        `table` is the height in the room of a table that the arm stands on. `touch` instead fixes the whole placement
        by two points, each a pair of its xyz in the room and in the base frame.
        """
        from kinecho.retarget.placing.lone import place_track
        from kinecho.retarget.placing.placement import pin_of

        if self.method != DEFAULT_METHOD:
            raise InputError("method", "work that is placed is planned in a way of its own", "Leave it out.")
        track = _checked(poses, t, fps, rate_hz, in_room=True)
        return place_track(self._setup, self._clearance_m, track, pin_of(table, touch), rate_hz, progress)

    def _assemble(self) -> None:
        """Make a new solver and rate limiter, with no start yet."""
        self._solver = self._make_solver(self._setup)
        self._robot = RateLimiter(self._setup.limits, self.model.q0, self._solver.collisions)
        self._slots = self._solver.problem.slots
        self._q = self.model.q0[self._slots]
        self._stage = _UNKNOWN
        self._drive = self._solver.driver(self._robot, self._q)

    def _unusual_step(self, dt: float) -> None:
        """Take a step that is not the usual one: the first, the second, or one with a `dt` that is zero or wrong."""
        solver = self._solver
        robot = self._robot
        if not 0.0 <= dt < _LONGEST_STEP_S:
            raise InputError("dt", f"it is {dt}", "Pass the seconds since the last pose.")
        if self._stage == _UNKNOWN:
            raise InputError("step", "nothing has said where the arm is", _START_CURE)
        if self._stage == _TO_BE_PLACED:
            if not (np.abs(solver.target).max() < 1e6 and np.abs(solver.target[3:]).max() > 1e-6):
                cause = f"it is {solver.target}, and no start can be chosen for that"
                raise InputError("pose", cause, "Wait for a tracked pose, or call reset(q) with the arm's joints.")
            robot.place(solver.start(robot.position))
            self._stage = _PLACED
        elif dt:
            solver.solve(robot, dt)
            robot.launch(dt)
            if robot.advance(dt):
                solver.hold_back(0, robot.position)
            self._stage = _MOVING
        self._q[:] = robot.position[self._slots]

    def _follow(self, t: Array, targets: Array, progress: Callable[[float], None]) -> tuple[Array, Flags]:
        """Return what `step` gives for each target, on a copy of this arm, and when it is reconfiguring."""
        arm = copy(self)
        first = int(np.isfinite(targets[:, 0]).argmax())
        arm._assemble()
        arm.reset(choose_start=True)
        q = np.tile(arm.step(targets[first]), (len(t), 1))
        reconfiguring = np.zeros(len(t), np.bool_)
        for row, dt_s in enumerate(np.diff(t)[first:].tolist(), start=first + 1):
            q[row] = arm.step(targets[row], dt_s)
            reconfiguring[row] = arm.reconfiguring
            if row % 1000 == 0:
                progress(row / len(t))
        return q, reconfiguring

    def _plan(self, t: Array, targets: Array, progress: Callable[[float], None]) -> tuple[Array, Flags]:
        """Return the planned joints for each target, and when the arm swings between postures."""
        from kinecho.retarget.arm.plan import plan_track

        times, rows, repeats = np.unique(t, return_index=True, return_inverse=True)
        solver = self._make_solver(self._setup)
        q, swinging = plan_track(solver, self._setup.limits, times, targets[rows], progress)
        return q[repeats][:, self._slots], swinging[repeats]


def _checked(
    poses: ArrayLike, t: ArrayLike | None, fps: float, rate_hz: float | None, *, in_room: bool = False
) -> WristTrack:
    if not fps > 0.0 or not (rate_hz is None or 0.0 < rate_hz <= MAX_RATE_HZ):
        raise InputError("fps", f"it is {rate_hz or fps}", f"Pass the frames a second, up to {MAX_RATE_HZ:.0f}.")
    rows = np.array(poses, np.float64)
    times = np.arange(len(np.atleast_1d(rows))) / fps if t is None else np.array(t, np.float64)
    if rows.shape != (times.size, 7) or times.ndim != 1:
        cure = "Pass (frames, 7): x, y, z, qw, qx, qy, qz, and one time a frame."
        raise InputError("poses", f"their shape is {rows.shape}, for {times.size} times", cure)
    return checked_track(times, rows, "poses", lambda frame: f"frame {frame}", in_room=in_room)


def _refuse_other_methods_settings(settings: LoneArm) -> None:
    """Raise an `InputError` for a setting that was given, but that only another method reads."""
    chosen = METHODS[settings.method]
    for other in METHODS.values():
        for key in other.own_settings:
            if key not in chosen.own_settings and getattr(settings, key) != LoneArm.model_fields[key].default:
                cause = f"it means nothing to the method {chosen.name}"
                raise InputError(key, cause, f"Leave it out, or use method {other.name}.")


def _targets(track: WristTrack, at: Array, delay_s: float) -> Array:
    """Return the track's poses at other times, and across its gaps. With a delay, none is used before its time."""
    t = track.t[np.isfinite(track.poses[:, 0])]
    newest_s = t[np.maximum(np.searchsorted(t, at + 1e-9) - 1, 0)] if delay_s else np.inf
    return poses_at(track.t, track.poses, np.minimum(at - delay_s, newest_s))
