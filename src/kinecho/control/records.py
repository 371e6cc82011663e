"""What one tick consumed and decided."""

from dataclasses import dataclass, field

from kinecho.base.arrays import Array
from kinecho.control.interfaces import Authority, Proposal, RobotState
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.human.samples import Event, StampedSample, Tracked
from kinecho.spatial.poses import Pose

_NOT_THE_TRACKERS = frozenset(
    {Reason.LOOP_STALL, Reason.NO_FEEDBACK, Reason.LAGGING, Reason.DRIVER_ERROR, Reason.ROBOT_FAULT}
    | {Reason.DISARMED, Reason.ARMING, Reason.FALLEN, Reason.NOT_FINITE}
)


@dataclass(slots=True)
class LimbRecord:
    """What one tick decided for one of the operator's hands, the head or the body."""

    side: Tracked
    mode: Mode = Mode.PAUSED
    cause: Reason = Reason.NONE
    """Why it is not following."""
    notes: list[Reason] = field(default_factory=list)
    """Warnings, and the arm's clamps."""
    refusal: Reason = Reason.NONE
    """Why a press of the clutch had no effect."""
    age_s: float | None = None
    """Of the newest accepted sample."""
    target: Pose | None = None
    """`T_world_tip`, while the arm follows."""
    ik_error_m: float | None = None
    """From the target to the tip at the requested joints."""
    ik_error_rad: float | None = None
    stuck_joint: str = ""
    """The joint whose limit keeps the tip off its target."""
    delay_s: float | None = None
    """How far the target trails a moving hand, from interpolation and the filter."""
    details: dict[Reason, str] = field(default_factory=dict)
    """For a reason that is about a robot: which one, and what it says."""
    has_cleared: bool = field(default=False, compare=False)
    """Whether it is holding for a fault that is over, so that a person may engage. Episodes do not store this."""

    @property
    def advice(self) -> str:
        """Why it is not following, and what the operator can do about that."""
        if not self.has_cleared:
            return self.explain(self.cause)
        if self.cause not in _NOT_THE_TRACKERS:
            return "Tracking is back. Engage to go on."
        about = self.details.get(self.cause, "").partition(": ")[0]
        return f"The trouble{f' with {about}' if about else ''} has cleared. Engage to go on."

    def explain(self, reason: Reason) -> str:
        """Return a reason in words for the operator, with any detail that this tick has about it."""
        detail = self.details.get(reason)
        if detail:
            return f"{detail} {reason.text}" if detail.endswith(".") else f"{detail}. {reason.text}"
        if reason is Reason.OUT_OF_REACH and self.stuck_joint:
            return f"{self.stuck_joint} is out of travel. Move back, or pause and reposition."
        return reason.text


@dataclass(frozen=True, slots=True)
class PolicyRecord:
    """What a policy proposed on one tick, and whether it was followed."""

    proposal: Proposal | None
    mode: Mode
    cause: Reason
    refusal: Reason
    """Why a press of go had no effect."""


@dataclass(slots=True)
class TickRecord:
    """One tick's inputs and decisions. An episode stores one for each tick."""

    now_ns: int
    samples: list[StampedSample]
    events: list[Event]
    measured: RobotState
    dropped: list[Reason]
    """For each sample, why it was not used."""
    limbs: list[LimbRecord]
    requested: Array
    """What the followers asked the guard for."""
    sent: Array
    """The command for the robot."""
    clamps: dict[int, Reason]
    """By joint index."""
    authority: Authority = Authority.TELEOPERATION
    pace: float = 1.0
    """The share of the arms' speed and acceleration limits that was in force."""
    policy: PolicyRecord | None = None
