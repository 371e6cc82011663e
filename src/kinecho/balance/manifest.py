"""The TOML file that says what a learned balance controller reads, and how its output drives the motors."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kinecho.balance.interfaces import PERIOD_S
from kinecho.balance.signals import SIGNALS, VECTORS, width
from kinecho.base.errors import suggest
from kinecho.base.files import read_toml
from kinecho.base.schema import Document, check_version, validate

VERSION = 1
CURE = "Correct it; docs/reference/balance-manifest.md describes every key."
_SHIPPED = Path(__file__).parent / "manifests"


def _known(signal: str) -> str:
    if signal not in SIGNALS:
        raise ValueError(f"there is no signal {signal!r}. {suggest(signal, SIGNALS)}")
    return signal


def _usual_rate(rate_hz: float) -> float:
    if rate_hz != 1.0 / PERIOD_S:
        cause = f"balance controllers run at {1.0 / PERIOD_S:g} Hz, and one that was trained at another rate would fall"
        raise ValueError(cause)
    return rate_hz


class Term(Document):
    """One signal among a network's inputs."""

    signal: Annotated[str, AfterValidator(_known)]
    scale: float = 1.0
    axes: Annotated[str, Field(pattern="^[xyz]{1,3}$")] | None = None
    zero: tuple[str, ...] = Field(default=(), max_length=256)
    """Joints, by name or pattern, whose entries are always zero."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.axes and not self.signal.endswith(VECTORS):
            raise ValueError(f"{self.signal} has no axes")
        if self.zero and width(self.signal, 0):
            raise ValueError(f"{self.signal} has no joints to zero")
        return self


class Block(Document):
    """A stretch of an input: some groups of terms, for this step or for earlier ones."""

    groups: tuple[str, ...] = Field(min_length=1, max_length=16)
    earlier: int = Field(default=0, ge=0, le=200)
    """In place of this step's values, those of so many steps before it, oldest first."""


class Motor(Document):
    """A joint's rest angle, and the gains of its servo."""

    rest: float = Field(default=0.0, ge=-6.3, le=6.3)
    kp: float = Field(gt=0, le=1e4)
    kd: float = Field(ge=0, le=1e3)
    max_torque: float | None = Field(default=None, gt=0)
    """The robot's own limit holds too."""


class Action(Document):
    """A joint's target is `origin + scale * action`, with the action first kept within `clip` of zero."""

    output: str | None = None
    """By default, the network's first."""
    origin: Literal["rest", "reference"] = "rest"
    """The joint's rest angle, or its angle in the reference that the network is shown."""
    scale: float = Field(default=1.0, gt=0, le=100)
    clip: float = Field(default=100.0, gt=0, le=1e6)


class Drift(Document):
    """How a controller that never sees where it is gets steered back to the reference. Zero gains turn that off.

    correction = min(position_per_s * position_error, max_speed) + damping * velocity_error
    velocity shown = reference velocity + speed_share * correction
    lean shown = lean_rad_per_m_s * correction
    turn rate shown = reference turn rate + min(heading_per_s * heading_error, max_turn)
    """

    position_per_s: float = Field(default=1.0, ge=0, le=20)
    max_speed: float = Field(default=0.5, ge=0, le=5)
    damping: float = Field(default=0.0, ge=0, le=5)
    speed_share: float = Field(default=1.0, ge=0, le=5)
    lean_rad_per_m_s: float = Field(default=0.0, ge=0, le=1)
    heading_per_s: float = Field(default=1.5, ge=0, le=20)
    max_turn: float = Field(default=1.0, ge=0, le=10)
    lead_s: float = Field(default=0.0, ge=0, le=0.2)
    """Joints are shown where they will be after this long, at their present speed."""


class Easing(Document):
    """Giving up the reference's legs for standing ones, as either figure goes from its first value to its second."""

    enabled: bool = False
    tilt_rad: tuple[float, float] = (0.1, 0.3)
    """Between the robot's root and the reference's."""
    slip_m_s: tuple[float, float] = (0.65, 1.15)
    """Between their velocities."""
    release_s: float = Field(default=0.4, ge=0.02, le=10)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not all(0.0 <= low < high for low, high in (self.tilt_rad, self.slip_m_s)):
            raise ValueError("each pair must rise, from zero or more")
        return self


class ControllerManifest(Document):
    """The whole file."""

    version: Literal[1] = 1
    name: str = Field(min_length=1, max_length=60)
    weights: str | None = None
    """The ONNX file, relative to this one. By default, this one's name with .onnx."""
    rate_hz: Annotated[float, AfterValidator(_usual_rate)] = 1.0 / PERIOD_S
    before_start: Literal["zero", "first"] = "zero"
    """What the steps before the first one are taken to have held: zeros, or that step's values."""
    action: Action = Action()
    drift: Drift = Drift()
    easing: Easing = Easing()
    inputs: dict[str, Annotated[tuple[Block, ...], Field(min_length=1, max_length=32)]] = Field(
        min_length=1, max_length=16
    )
    groups: dict[str, Annotated[tuple[Term, ...], Field(min_length=1, max_length=64)]] = Field(max_length=32)
    joints: dict[str, Motor] = Field(min_length=1, max_length=256)
    """In the network's order."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for group in (group for blocks in self.inputs.values() for block in blocks for group in block.groups):
            if group not in self.groups:
                raise ValueError(f"an input names the group {group!r}, which is not among `groups`")
        return self

    @staticmethod
    def load(path: Path) -> "ControllerManifest":
        """Read and check a file."""
        data = read_toml(path, str(path))
        check_version(data, VERSION, path)
        return validate(ControllerManifest, {"name": path.stem, **data}, path, CURE)

    def group_width(self, group: str) -> int:
        """Return how many values a group holds, for one step."""
        return sum(len(term.axes or "") or width(term.signal, len(self.joints)) for term in self.groups[group])

    @property
    def widths(self) -> dict[str, int]:
        """How many values each input holds."""
        return {
            name: sum(max(block.earlier, 1) * self.group_width(group) for block in blocks for group in block.groups)
            for name, blocks in self.inputs.items()
        }


def shipped_manifests() -> list[Path]:
    """Return the manifests of well-known controllers, which come with kinecho."""
    return sorted(_SHIPPED.glob("*.toml"))
