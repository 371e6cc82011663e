"""What one tick consumed and decided."""

from dataclasses import dataclass, field

from kinecho.base.arrays import Array
from kinecho.control.interfaces import RobotState
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.human.samples import Event, Sample, Tracked
from kinecho.spatial.poses import Pose


@dataclass(slots=True)
class LimbRecord:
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

    def explain(self, reason: Reason) -> str:
        if reason is Reason.OUT_OF_REACH and self.stuck_joint:
            return f"{self.stuck_joint} is out of travel. Move back, or clutch and reposition."
        return reason.text


@dataclass(slots=True)
class TickRecord:
    now_ns: int
    samples: list[Sample]
    events: list[Event]
    measured: RobotState
    dropped: list[Reason]
    """For each sample, why it was not used."""
    limbs: list[LimbRecord]
    requested: Array
    sent: Array
    clamps: dict[int, Reason]
    """By joint index."""
