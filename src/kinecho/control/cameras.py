"""What the loop needs from a camera. Frames go to the episode and to a policy. No tick reads them."""

from dataclasses import dataclass
from typing import Protocol

from pydantic import Field

from kinecho.base.schema import Document


class CameraSettings(Document):
    width: int = Field(default=640, ge=16, le=4096, multiple_of=2)
    height: int = Field(default=480, ge=16, le=4096, multiple_of=2)
    fps: float = Field(default=30.0, ge=1, le=240)


@dataclass(frozen=True, slots=True)
class Frame:
    camera: str
    number: int
    """Counted by the camera, so a gap means that frames were dropped."""
    captured_ns: int
    """On the host's monotonic clock, as the camera tells it. Any delay before that stamp has to be measured."""
    ready_ns: int
    """When it had been encoded."""
    jpeg: bytes


class Camera(Protocol):
    def poll(self, now_ns: int) -> list[Frame]:
        """Return what has been captured since the last call, without blocking."""

    def close(self) -> None: ...
