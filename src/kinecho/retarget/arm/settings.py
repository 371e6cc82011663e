"""How an arm follows its wrist. These are keys of a rig, of `retarget --set`, and of `ArmRetargeter`."""

from typing import Annotated, Literal

from pydantic import Field

from kinecho.base.schema import Document

ON_TARGET_M, ON_TARGET_RAD = 0.005, 0.0349
Method = Literal["spare", "dls"]
Stuck = Literal["hold", "reconfigure"]
Rate = Annotated[float, Field(ge=1e-3, le=1e4)]
Lever = Annotated[float, Field(ge=0, le=10)]
"""A radian of error counts as this many metres. At 0, only the position is followed."""
Clearance = Annotated[float, Field(ge=0, le=0.5)]


class ArmSettings(Document):
    method: Method = "spare"
    stuck: Stuck = "hold"
    lever_m: Lever = 0.2


class LoneArm(ArmSettings):
    """For an arm with no rig around it."""

    max_speed: Rate | None = None
    max_accel: Rate | None = None
    clearance_m: Clearance = 0.01
