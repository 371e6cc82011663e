"""What an input device delivers: samples of a hand, and events such as a button press."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

from kinecho.base.arrays import Array
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")
Tracked = Literal["left", "right", "head", "body"]
TRACKED: tuple[Tracked, ...] = (*SIDES, "head")
"""The parts that are followed one by one. The body is followed in place of them all."""
MIRRORED: dict[str, Tracked] = {"left": "right", "right": "left", "head": "head", "body": "body"}
FINGERS = ("thumb", "index", "middle", "ring", "little")


class Flag(StrEnum):
    """What a device says is wrong with a sample."""

    TRUNCATED = auto()
    INVALID = auto()
    WRIST_INVALID = auto()
    FINGER_INVALID = auto()
    UNSOLVED = auto()
    NO_TRACKER = auto()
    UNDECIDED = auto()
    SATURATED = auto()
    FROZEN = auto()
    TOO_NEAR = auto()
    TOO_FAR = auto()
    UNTRACKED = auto()


@dataclass(slots=True)
class Sample:
    """One reading of a hand, the head or the body, as decoded: not yet checked, repaired or filtered."""

    side: Tracked
    device_ns: int
    """On the device's own clock."""
    arrived_ns: int
    """On the host's monotonic clock."""
    wrist: Pose | None = None
    """`T_tracker_wrist`. For the head or the pelvis, its pose, with x forward and z up."""
    down: Vec3 | None = None
    """Gravity's direction in the tracker's frame, as this sample implies it."""
    finger_sensors: Array | None = None
    """(5, 7) poses, xyz and wxyz, thumb first, in the glove's axes: palm down, x right, y to the wrist, z down."""
    keypoints: Array | None = None
    """(21, 3) in MediaPipe's order, in any right-handed frame."""
    flags: tuple[Flag, ...] = ()
    fingertips: Array | None = None
    """(3, 3) of thumb, index and middle finger, from an exoskeleton glove's base. Its axes are as in `retarget.gex`."""
    joints: Array | None = None
    """A leader arm's angles, in the order of the robot's."""
    transit_ns: int = 0
    """The least time that any sample takes to arrive, where that is known."""
    feed: int = 0
    """Which of a combined source's `feeds` it belongs to."""
    body: Array | None = None
    """A frame as in `human.frames`, over a floor at z = 0."""


class Action(StrEnum):
    CLUTCH = auto()
    FREEZE = auto()
    """A press that can freeze, but not engage."""
    STOP = auto()
    RESET = auto()
    """Clears a stop. It does not engage."""
    RECONFIGURE = auto()
    """Asks an arm that is stuck to swing to another posture."""
    FASTER = auto()
    SLOWER = auto()
    """These two step the arms' speed limit, at their next rest."""
    GO = auto()
    """Lets a policy drive: at the start, after a takeover, or to approve its next stage."""
    CHECKPOINT = auto()
    """Pauses a policy until its next stage is approved."""
    SCENE_RESET = auto()
    """Says that the scene was put back by something other than the robot."""
    LINK_LOST = auto()
    RELEASE = auto()
    """Says that the poses from now on need not follow from the last ones, as when a headset is recentred."""
    TAKE = auto()
    """Starts a take, or ends the running one as a success."""
    START = auto()
    """Starts a take, and ends none."""
    SUCCESS = auto()
    FAILURE = auto()
    ABORT = auto()
    FINISH = auto()
    """A recording has played to its end: the take is whole, and the run is over."""
    QUIT = auto()


@dataclass(frozen=True, slots=True)
class Event:
    action: Action
    side: Tracked | None = None
    """None means all."""
