"""One tracked part of the operator: its checked samples, its clutch, and the followers that it drives."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from kinecho.base.arrays import Array, Indices
from kinecho.control.clock import NEVER
from kinecho.control.context import TickContext
from kinecho.control.followers.follower import Follower
from kinecho.control.input_checks import InputChecks
from kinecho.control.modes import Mode, Modes
from kinecho.control.reasons import Reason
from kinecho.control.records import LimbRecord
from kinecho.human.samples import Action, Tracked
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import NO_TURN, Quat

FollowerFactory = Callable[["Limb"], Follower]
"""Makes a follower for a limb. It is usually the follower's class, with every other argument bound."""

_F = TypeVar("_F", bound=Follower)
_CHECKS_KEYS = ("intake", "finger_intake")


class Limb:
    """One of the operator's hands, the head or the whole body. Each has its own clutch."""

    STATE = ("modes", "instant_ns")

    def __init__(
        self,
        side: Tracked,
        checks: Sequence[InputChecks],
        followers: Sequence[FollowerFactory],
        *,
        modes: Modes,
        joints: Indices,
        own_joints: Indices,
        world_from_tracker_wxyz: Quat = NO_TURN,
        unusable: Reason = Reason.NONE,
        curved: bool = False,
    ) -> None:
        """`checks` has a second entry if the fingers come from another device than the arm's motion does.

        `curved` interpolates poses along a cubic, for an input that is slower than the tick.
        """
        self.side = side
        self.all_checks = tuple(checks)
        self.checks = checks[0]
        self.finger_checks = checks[-1]
        self.modes = modes
        self.joints = joints
        self.own_joints = own_joints
        """The joints that no other limb moves."""
        self.world_from_tracker_wxyz = world_from_tracker_wxyz
        self.unusable = unusable
        """Why it can never engage in this run, if it cannot."""
        self.instant_ns = NEVER
        """The moment of the operator's motion that was last followed. It never goes back."""
        self.record = LimbRecord(side)
        """What it has decided on this tick."""
        self.fault = Reason.NONE
        """Why it cannot follow on this tick."""
        self.was_following = False
        """Whether it was following when this tick began."""
        self._hold_detail = ""
        self._curved = curved
        self._further_checks = self.all_checks[1:]
        self.followers = [make(self) for make in followers]

    @property
    def named_parts(self) -> dict[str, object]:
        """Its checks and followers, by the keys under which episodes store their state."""
        checks: dict[str, object] = dict(zip(_CHECKS_KEYS, self.all_checks, strict=False))
        return checks | {follower.KEY: follower for follower in self.followers}

    @property
    def is_following(self) -> bool:
        """Whether its clutch is engaged."""
        return self.modes.mode is Mode.FOLLOWING

    def follower(self, kind: type[_F]) -> _F | None:
        """Return its follower of this class, if it has one."""
        return next((follower for follower in self.followers if isinstance(follower, kind)), None)

    def pose_at(self, instant_ns: int) -> Pose:
        """Return the pose of the wrist or head in the tracker's frame, at a moment no earlier than the last."""
        self.instant_ns = max(self.instant_ns, instant_ns)
        return self.checks.wrist_at(self.instant_ns, curved=self._curved)

    def posture_at(self, instant_ns: int) -> Array:
        """Return a leader arm's angles or a body's frame, at a moment no earlier than the last."""
        self.instant_ns = max(self.instant_ns, instant_ns)
        return self.checks.joints_at(self.instant_ns)

    def note_clamps(self, joints: Indices, tick: TickContext) -> None:
        """Record why the guard changed the request for these joints, unless that request was a policy's."""
        if not tick.policy_drives(self.joints):
            self.record.notes += [tick.clamps[joint] for joint in joints.tolist() if joint in tick.clamps]

    def begin_tick(self) -> None:
        """Start a new record."""
        self.record = LimbRecord(self.side)
        self.was_following = self.modes.mode is Mode.FOLLOWING

    def advance_clutch(
        self, tick: TickContext, *, stop: bool, reset: bool, any_following: bool, trouble: Reason
    ) -> None:
        """Decide whether it follows on this tick. `trouble` is the robots' or the loop's, and holds every limb."""
        record = self.record
        pressed = self._take_events(tick, any_following) if tick.events else False
        if trouble:
            self.checks.fault = trouble
            if trouble is tick.monitor.fault:
                record.details[trouble] = tick.monitor.detail
        self.fault = self._find_fault(tick.now_ns)
        blocker = self._blocker(tick) if pressed else Reason.NONE
        record.refusal = self.modes.advance(
            tick.now_ns, stop=stop, reset=reset, pressed=pressed, fault=self.fault, blocker=blocker
        )
        if self.modes.mode is Mode.PAUSED:  # Say why a press would be refused, before it is.
            record.cause = self.fault or self.unusable
        self._describe_hold(tick.now_ns)
        captured_ns = self.checks.captured_ns
        if captured_ns != NEVER:
            record.age_s = (tick.now_ns - captured_ns) / 1e9

    def follow(self, tick: TickContext) -> None:
        """Have each follower write its request. Call this only while the limb is following."""
        tick.guard.follow[self.joints] = True
        for follower in self.followers:
            if not self.was_following:
                follower.engage(tick)
            follower.follow(tick)

    def end_tick(self, tick: TickContext) -> LimbRecord:
        """Complete this tick's record, once the guard has run, and return it."""
        if tick.clamps and Reason.NOT_FINITE in tick.clamps.values():
            self.modes.hold(Reason.NOT_FINITE)
        for follower in self.followers:
            follower.review(tick)
        record = self.record
        record.mode = self.modes.mode
        record.cause = record.cause or self.modes.cause
        if record.notes:
            record.notes = list(dict.fromkeys(record.notes))
        return record

    def _describe_hold(self, now_ns: int) -> None:
        """A hold outlasts its fault. It keeps the name of the joint or robot, and says when the fault has cleared."""
        if self.modes.mode is not Mode.HOLDING:
            self._hold_detail = ""
            return
        record = self.record
        self._hold_detail = record.details.get(self.modes.cause, self._hold_detail)
        if self._hold_detail:
            record.details[self.modes.cause] = self._hold_detail
        record.has_cleared = not self.fault and all(checks.has_recovered(now_ns) for checks in self.all_checks)

    def _take_events(self, tick: TickContext, any_following: bool) -> bool:
        """Act on the events that are meant for this limb, and return whether they press its clutch."""
        pressed = False
        for event in tick.events:
            if event.side not in (None, self.side):
                continue
            if event.action is Action.LINK_LOST:
                for checks in self.all_checks:
                    checks.lose_link()
            elif event.action is Action.RELEASE:
                self.checks.fault = Reason.RELEASED
            elif event.action is Action.FREEZE:
                pressed = pressed or self.is_following
            elif event.action is Action.CLUTCH:
                # A press that names no side freezes every limb that follows. If none does, it engages them all.
                pressed = pressed or event.side is not None or self.is_following == any_following
        return pressed

    def _find_fault(self, now_ns: int) -> Reason:
        """Return the first fault. Everything is asked, since each keeps track of its own recovery."""
        fault = self.checks.pop_fault(now_ns)
        for checks in self._further_checks:
            its_fault = checks.pop_fault(now_ns)
            if its_fault and not fault:
                fault = its_fault
                self.record.details[fault] = f"The {checks.spec.name}"
        for follower in self.followers:
            its_fault = follower.fault()
            fault = fault or its_fault
        return fault

    def _blocker(self, tick: TickContext) -> Reason:
        """Return why a press may not engage it now."""
        if not all(checks.has_recovered(tick.now_ns) for checks in self.all_checks):
            return Reason.RECOVERING
        for follower in self.followers:
            blocker = follower.blocker(tick)
            if blocker:
                return blocker
        # A person may take over from a policy in mid-move. Any other motion has to end first.
        is_braking = tick.guard.velocity[self.own_joints].any() and not tick.policy_drives(self.joints)
        if is_braking or tick.monitor.giving_way[self.joints].any():
            return Reason.BRAKING
        return self.unusable
