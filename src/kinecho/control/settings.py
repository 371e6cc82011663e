"""The thresholds and filters of the tick. A rig file may change any of them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kinecho.base.schema import Document
from kinecho.retarget.arm.settings import DEAD_BAND_M, DeadBand

_Metres = Annotated[float, Field(ge=-20, le=20)]
_Point = tuple[_Metres, _Metres, _Metres]


class Safety(Document):
    """A rig's `[safety]` table: when an input or a robot counts as faulty, and how motion starts."""

    max_age_s: float | None = Field(default=None, gt=0, le=1)
    """The oldest sample that the robot may follow, counted from capture. By default, what the input declares."""
    max_bad_samples: int = Field(default=5, ge=1, le=100)
    """This many rejected samples in a row latch a hold."""
    jump_m: float = Field(default=0.02, gt=0, le=1)
    jump_m_s: float = Field(default=5.0, gt=0, le=50)
    """A step over `jump_m + jump_m_s * dt` is never followed."""
    jump_rad: float = Field(default=0.1, gt=0, le=3)
    jump_rad_s: float = Field(default=20.0, gt=0, le=200)
    max_tilt_error_rad: float = Field(default=0.26, gt=0, le=3.2)
    """How far gravity may be from where the calibration saw it."""
    max_skew_s: float = Field(default=0.02, gt=0, le=1)
    max_stall_s: float = Field(default=0.1, gt=0, le=1)
    """A tick this late latches a hold."""
    max_feedback_age_s: float = Field(default=0.1, gt=0, le=1)
    max_hand_feedback_age_s: float = Field(default=0.5, gt=0, le=10)
    """A hand that is gripping hard may miss a few replies."""
    max_lag_rad: float = Field(default=0.15, gt=0, le=3)
    max_lag_s: float = Field(default=0.1, ge=0, le=2)
    """An arm's joint that is over `max_lag_rad` from its command for this long latches a hold."""
    real_speed: float = Field(default=0.25, ge=0.01, le=1)
    """The share of their speed and acceleration limits at which real arms start."""
    recovery_s: float = Field(default=0.5, ge=0, le=10)
    """Healthy input needed after a fault, before a press engages."""
    debounce_s: float = Field(default=0.2, ge=0, le=2)
    blend_s: float = Field(default=0.5, gt=0, le=10)
    """The time over which fingers, or a whole body, pass from their held pose to the operator's."""
    approach_rad_s: float = Field(default=0.5, gt=0, le=5)
    """The top speed at which an arm comes to a leader's pose, on engaging."""
    unfold: bool = True
    """Whether an arm that lies against itself or the table finds its way clear, as it comes to a leader's pose."""


class MaxLead(Document):
    """How far a legged robot's reference may get ahead of the robot."""

    distance_m: float = Field(default=0.5, gt=0, le=100)
    turn_rad: float = Field(default=1.5, gt=0, le=3)


class Haptics(Document):
    """What the operator feels of the robot's contacts."""

    strength: float = Field(default=1.0, ge=0, le=1)
    """Of a controller's vibration and a glove's light, at `full_n` on a finger."""
    dead_band_n: float = Field(default=0.3, ge=0, le=1000)
    full_n: float = Field(default=5.0, gt=0, le=1000)
    force_gain: float = Field(default=0.0, ge=0, le=50)
    """In Nm on a leader's joint, for each radian by which it is over `dead_band_rad` beyond a blocked robot's."""
    dead_band_rad: float = Field(default=0.03, ge=0, le=1)
    max_torque_nm: float = Field(default=0.2, gt=0, le=3)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.full_n <= self.dead_band_n:
            raise ValueError("full_n must be above dead_band_n")
        return self


class Filters(Document):
    """1 euro filters. A lower cutoff steadies a still hand, and a higher beta cuts the lag of a moving one."""

    position_cutoff_hz: float = Field(default=1.5, gt=0, le=1000)
    position_beta: float = Field(default=20.0, ge=0)
    rotation_cutoff_hz: float = Field(default=1.5, gt=0, le=1000)
    rotation_beta: float = Field(default=4.0, ge=0)
    catch_up: float = Field(default=1.0, ge=0, le=1)
    """The share of those two filters' lag that is made up again while the hand moves."""
    finger_cutoff_hz: float = Field(default=3.0, gt=0, le=1000)
    finger_beta: float = Field(default=3.0, ge=0)
    dead_band_m: DeadBand = DEAD_BAND_M


class Mapping(Document):
    """How the hands' places become the tips' targets."""

    mode: Literal["relative", "absolute", "head"] = "relative"
    gain: float = Field(default=1.0, ge=0.01, le=10)
    mirror: bool = False
    """For an operator who faces the robot: each hand drives the other side, as in a mirror."""
    touch: bool = False
    """Hands that touch give robot hands that touch."""
    box: tuple[_Point, _Point] | None = None
    """Two opposite corners, in the world, between which the wrists' targets stay."""
    robot_centre: _Point | None = None
    """Where `operator_centre`, or the operator's head, is in the world."""
    operator_centre: _Point | None = None
    """From the tracker's origin, along the operator's forward, left and up."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.box and not all(low < high for low, high in zip(*self.box, strict=True)):
            raise ValueError("each value of box's first corner must be below its second's")
        if self.operator_centre and not self.robot_centre:
            raise ValueError("operator_centre means nothing without robot_centre")
        return self
