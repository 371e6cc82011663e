"""The rig file: which robots there are, where they are mounted, and which of the operator's hands drives what."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from kinecho.base.errors import InputError, suggest
from kinecho.base.files import read_toml
from kinecho.base.schema import Document, check_version, validate
from kinecho.control.cameras import CameraSettings
from kinecho.control.settings import Filters, Haptics, Mapping, MaxLead, Safety
from kinecho.human.samples import SIDES, Side
from kinecho.retarget.arm.settings import DEFAULT_METHOD, Clearance, Lever, Method, Rate, Stuck
from kinecho.robots.gripper.model import GripperKeys
from kinecho.robots.hand.hand_map import HandKeys
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from kinecho.sim.tasks.keys import TaskKeys
from kinecho.sim.tasks.registry import NO_TASK
from kinecho.sim.tasks.workspace import Workspace
from kinecho.spatial.axes import Axis
from kinecho.spatial.rotations import ZERO

VERSION = 1
_BUILTIN = Path(__file__).parent / "builtin"
_CURE = "Correct it; docs/reference/rig-file.md describes every key."

Curl = Literal["thumb", "index", "middle", "ring", "little", "thumb_opposition"]


def _within(bound: float, unit: str) -> AfterValidator:
    def check(value: float) -> float:
        if abs(value) > bound:
            raise ValueError(f"{value:g} is too large to be in {unit}")
        return value

    return AfterValidator(check)


_Metres = Annotated[float, _within(20.0, "metres")]
_Position = tuple[_Metres, _Metres, _Metres]
_Radians = Annotated[float, _within(6.3, "radians")]
_Angles = tuple[_Radians, _Radians, _Radians]
_Size = Annotated[float, Field(gt=0), _within(40.0, "metres")]
_Overlap = Annotated[float, Field(ge=0), _within(0.3, "metres")]
_Name = Annotated[str, Field(pattern=r"^[\w-]+$")]


class RobotConfig(Document):
    """`[robots.NAME]`: one robot's model, mount, limits and address."""

    model: str
    """A built-in robot, or a URDF or MJCF file relative to the rig file."""
    on: str | None = None
    """`robot/link`, for a robot that another carries."""
    xyz: _Position = ZERO
    rpy: _Angles = ZERO
    home: tuple[float, ...] | dict[str, float] | None = None
    """Where the simulation starts, and the posture that spare joints lean toward. Every joint, or some by name."""
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Narrower than the model's own."""
    undriven: tuple[str, ...] = Field(default=(), max_length=500)
    """The motors that nothing is meant to drive, by name or by a pattern with `*`. `rig check` fails on any other."""
    max_speed: Rate | None = None
    """In rad/s or m/s. By default, the lesser of 5 and what the model states."""
    max_accel: Rate | None = None
    """By default 30, and 200 for fingers."""
    device: str | None = Field(default=None, max_length=500)
    """The address of the real one, for --real."""
    sim_delay_s: float = Field(default=0.0, ge=0, le=1)
    """How late commands reach the simulated one, to the nearest tick."""


class WristConfig(Document):
    """`[SIDE.wrist]`: the link that follows a wrist, and the joints that may move it."""

    robot: str
    tip: str
    tip_xyz: _Position = ZERO
    """The point that the wrist leads, in the tip's frame, such as a gripper's point of grasp."""
    moves: tuple[str, ...] | None = None
    """The joints, or a humanoid's groups of them, that serve the tip's position. By default, all that move it."""
    turns: tuple[str, ...] | None = None
    """Those that serve its orientation. By default, the same."""
    method: Method = DEFAULT_METHOD
    lever_m: Lever = 0.2
    position_first: bool | None = None
    """Whether the turn gets only the freedom that the position leaves. By default, for an arm with under six joints."""
    palm_xyz: _Position | None = None
    palm_rpy: _Angles | None = None
    """The middle of the palm in the tip's frame, with x out of it and z along the fingers. By default, as found."""


class HeadConfig(Document):
    """`[head]`: the link that follows the operator's head."""

    robot: str
    tip: str
    moves: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()


class BodyConfig(Document):
    """`[body]`: a humanoid that follows the whole body, on its own feet."""

    robot: str
    policy: str | None = Field(default=None, min_length=1, max_length=4096)
    """A learned balance controller's ONNX file, or its manifest. By default, the built-in controller."""
    leash: MaxLead = MaxLead()
    map: HumanoidMap | None = None
    """Which part of the robot is which. Whatever it leaves out is found."""


class FingersConfig(HandKeys):
    """`[SIDE.fingers]`: the robot hand that a side's fingers drive."""

    robot: str
    method: str | None = None
    """The hand method for keypoints. A glove's raw sensors go by curl. With `wrist`, no input drives the fingers."""
    scale: Annotated[float, Field(gt=0, le=10)] | None = None
    curl: dict[Curl, str | tuple[str, ...]] = Field(default_factory=dict)
    """The joints that each curl drives. By default, those that bend that finger."""


class GripperConfig(GripperKeys):
    """`[SIDE.gripper]`: the gripper that a side's pinch or trigger drives."""

    robot: str
    method: str | None = None
    """The hand method for keypoints. With `wrist`, no input drives the gripper."""
    stroke_s: Annotated[float, Field(ge=0.02, le=20)] | None = None
    """The time from open to shut at top speed. By default 0.25, or longer if the robot's speed limit demands it."""


def follows_input(hand: FingersConfig | GripperConfig) -> bool:
    """Return whether the operator's fingers drive this hand or gripper. Otherwise only a policy can."""
    return hand.method != "wrist"


class SideConfig(Document):
    """`[left]` or `[right]`: all that one of the operator's hands drives."""

    wrist: WristConfig | None = None
    fingers: FingersConfig | None = None
    gripper: GripperConfig | None = None

    @model_validator(mode="after")
    def _has_one_hand(self) -> Self:
        if self.fingers and self.gripper:
            raise ValueError("it has both a fingers table and a gripper table")
        return self

    @property
    def hand(self) -> FingersConfig | GripperConfig | None:
        """Whichever table says what the operator's fingers drive."""
        return self.fingers or self.gripper

    @property
    def hand_key(self) -> str:
        """That table's name."""
        return "gripper" if self.gripper else "fingers"


class InputConfig(Document):
    """`[input]`: the device or file that measures the operator."""

    source: str | Annotated[tuple[str, ...], Field(min_length=1, max_length=8)] = "rokoko://127.0.0.1"
    """With several devices, each part comes from the first that gives it."""
    up: Axis | None = None
    """A hand clip's up axis. One whose wrist moves needs this, unless it states its own."""
    forward: Axis | None = None
    """By default the clip's own, or else the one that goes with `up` by custom."""
    side: Side | None = None
    """The side that a file drives, in place of the one that it names."""
    fps: float = Field(default=30.0, ge=2, le=2000)
    """For a clip with no times."""
    fov_deg: float = Field(default=70.0, ge=10, le=170)
    """Along the longer side of a video of a hand."""
    view: tuple[str, ...] | None = Field(default=None, max_length=2)
    """The cameras that a headset shows: the left eye's and the right's, or one for both. By default, the first."""

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source,) if isinstance(self.source, str) else self.source


class BoxConfig(Document):
    """`[scene.boxes.NAME]`: a fixed obstacle."""

    xyz: _Position
    """Its centre."""
    size: tuple[_Size, _Size, _Size]
    rpy: _Angles = ZERO


class CollisionsConfig(Document):
    """`[collisions]`: how far apart shapes are kept, and which may touch."""

    enabled: bool = True
    clearance_m: Clearance = 0.01
    finger_clearance_m: Clearance = 0.003
    """Between fingers and the fixed things of an MJCF scene, off which they must be able to pick things."""
    touch: tuple[tuple[str, str], ...] = Field(default=(("fingers", "table"), ("fingers", "box")), max_length=200)
    """Pairs that may come into contact, and no farther."""
    ignore: tuple[tuple[str, str], ...] = Field(default=(), max_length=200)
    overlap: tuple[tuple[str, str, _Overlap], ...] = Field(default=(), max_length=200)
    """Two links, and how much nearer than the clearance their capsules may come."""


class SceneConfig(Document):
    """`[scene]`: what stands around the robots, and the task."""

    file: str | None = Field(default=None, min_length=1, max_length=4096)
    """An MJCF file, relative to the rig file."""
    xyz: _Position = ZERO
    rpy: _Angles = ZERO
    """Where that file's origin is."""
    leave_out: tuple[str, ...] = Field(default=(), max_length=200)
    """Bodies and geoms of that file, or of a robot's furniture, that are neither drawn nor felt. `*` is a wildcard."""
    floor: bool = True
    stand: bool = True
    """Whether robots that are mounted off the floor hang from a post."""
    boxes: dict[_Name, BoxConfig] = Field(default_factory=dict, max_length=64)
    task: str = Field(default=NO_TASK, max_length=100)
    """The name of an installed `kinecho.Task`."""
    table_xyz: _Position = (0.45, 0.0, 0.75)
    workspace: Workspace | None = None
    """For a task that lays itself out within reach. By default it is measured, and `table_xyz` with it."""


class RigConfig(Document):
    """A whole rig file, checked, but with no robot loaded yet."""

    version: Literal[1] = 1
    name: str = Field(min_length=1, max_length=60)
    rate_hz: float = Field(default=50.0, ge=10, le=1000)
    only: Side | None = None
    """Leave out the other side's robots."""
    robots: dict[_Name, RobotConfig] = Field(max_length=32)
    """With none, the operator's hands are only recorded."""
    left: SideConfig = SideConfig()
    right: SideConfig = SideConfig()
    head: HeadConfig | None = None
    body: BodyConfig | None = None
    stuck: Stuck = "hold"
    mapping: Mapping = Mapping()
    collisions: CollisionsConfig = CollisionsConfig()
    input: InputConfig = InputConfig()
    cameras: dict[_Name, CameraSettings] = Field(default_factory=dict, max_length=8)
    safety: Safety = Safety()
    haptics: Haptics = Haptics()
    filter: Filters = Filters()
    scene: SceneConfig = SceneConfig()
    task: TaskKeys | None = None

    @field_validator("task")
    @classmethod
    def _has_one_task(cls, task: TaskKeys | None, info: ValidationInfo) -> TaskKeys | None:
        named = info.data.get("scene", SceneConfig()).task
        if task is not None and named != NO_TASK:
            raise ValueError(f'it has both a [task] table and scene.task = "{named}", so one of them must go')
        return task

    @property
    def sides(self) -> dict[Side, SideConfig]:
        both = zip(SIDES, (self.left, self.right), strict=True)
        used = ((side, drives) for side, drives in both if drives.wrist or drives.hand or not self.robots)
        return {side: drives for side, drives in used if self.only in (None, side)}


def builtin_rigs() -> list[str]:
    """Return the names of the rigs that come with kinecho."""
    return sorted(path.stem for path in _BUILTIN.glob("*.toml"))


def find_rig(name_or_file: str | Path) -> Path:
    """Return the file of a built-in rig, or else the path as it is given."""
    if name_or_file in builtin_rigs():
        return _BUILTIN / f"{name_or_file}.toml"
    if not (path := Path(name_or_file)).suffix and not path.exists():
        cure = suggest(str(path), builtin_rigs()) + " Or give the path of a rig file."
        raise InputError(path, "there is no built-in rig of this name", cure)
    return path


def read_config(path: Path, place: str, overrides: Sequence[str] = ()) -> RigConfig:
    """Read and check a rig file. `place` names it in messages."""
    return parse_config({"name": path.stem, **read_toml(path, place)}, place, overrides)


def parse_config(data: dict[str, Any], place: str, overrides: Sequence[str] = ()) -> RigConfig:
    """Check a rig's keys and values. Each override is `KEY=VALUE`, with a dotted key and a TOML value or bare text."""
    check_version(data, VERSION, place)
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals or not re.fullmatch(r"[^.]+(\.[^.]+)*", key):
            raise InputError(f"--set {override}", "this is not KEY=VALUE", "Write, for example, --set input.up=y")
        *tables, last = key.split(".")
        table = data
        for name in tables:
            table[name] = table.get(name) or {}
            if not isinstance(table := table[name], dict):
                raise InputError(f"--set {override}", f"{name} is a value, and has no keys", "Set it as a whole.")
        try:
            table[last] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            table[last] = text
    return validate(RigConfig, data, f"{place} with --set" if overrides else place, _CURE)
