"""What an input declares about itself: which type of sample it gives for which part of a person, and their timing."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

from kinecho.base.errors import InputError, suggest
from kinecho.human.samples import BODY_SHAPE, TRACKED, FingerFormat, Sample, StampedSample, Tracked
from kinecho.spatial.rotations import Quat, Vec3

_PARTS = (*TRACKED, "body")


@dataclass(frozen=True, slots=True, kw_only=True)
class Timing:
    """How an input's samples behave over time. The defaults suit a tracker that sends 70 or more a second."""

    max_age_s: float = 0.1
    """The oldest sample that the robot may still follow, counted from its capture."""
    delay_s: float = 0.014
    """A pose is read this far in the past, between two samples, so that uneven arrivals do not shake the arm."""
    repeats_mean_frozen: bool = True
    """True for a tracker whose noise never lets a live value repeat. False for files, keyboards and programs."""
    spiky: bool = False
    """Whether a pose may leap away and come straight back, as in motion capture. Such a spike is bridged."""
    recorded: bool = False
    """Whether the motion was made earlier, and is being played back."""

    def __post_init__(self) -> None:
        if not 0.0 <= self.delay_s < math.inf or not 0.0 < self.max_age_s < math.inf:
            cause = f"max_age_s is {self.max_age_s} and delay_s is {self.delay_s}"
            raise InputError("Timing", cause, "Give seconds: an age above 0, and a delay of at least 0.")


@dataclass(frozen=True)
class InputSpec:
    """What an input gives, as in `InputSpec({"right": HandSample}, fingers=False)`."""

    gives: Mapping[Tracked, type[Sample]]
    """The type of sample for each part: `left`, `right`, `head` or `body`."""
    _: KW_ONLY
    name: str = "tracker"
    """What messages call it. An `Input` that gives none goes by its scheme.

    A calibration's axes hold only for inputs with the name that it was made with.
    """
    motion: bool = True
    """False if its samples have no wrist or joints, so that they move only fingers."""
    fingers: bool = True
    """False if its samples have no fingers, so that they move only arms."""
    joints: int = 0
    """How many angles a `JointSample` holds."""
    palm_wxyz: Quat | None = None
    """The palm in a wrist's own axes, with x out of it and z along the fingers. None if that is not known."""
    timing: Timing = Timing()
    tremor: bool = True
    """False if it moves only on purpose, as keys do. A verdict then takes a smaller move for work, and not idling."""

    def __post_init__(self) -> None:
        if not isinstance(self.gives, Mapping):
            raise InputError("InputSpec", "it takes a type for each part", 'Write InputSpec({"right": HandSample}).')
        for part, sample_type in self.gives.items():
            if part not in _PARTS:
                raise InputError("InputSpec", f"there is no part {part!r}", suggest(str(part), _PARTS))
            if not (isinstance(sample_type, type) and issubclass(sample_type, Sample) and part in sample_type.PARTS):
                cure = "Give HandSample or JointSample for left and right, and HeadSample for head."
                raise InputError(f"InputSpec, at {part}", f"{sample_type!r:.60} cannot describe this part", cure)
            if self.motion and not self.is_combined and not sample_type.HAS_POSE and self.joints < 1:
                cause = f"it does not say how many angles a {sample_type.__name__} holds"
                raise InputError(f"InputSpec, at {part}", cause, "Add joints=N.")

    @property
    def feeds(self) -> "Sequence[InputSpec]":
        """The streams that have a clock of their own, by a sample's `feed`. A single device is one."""
        return (self,)

    @property
    def origins(self) -> Sequence[int]:
        """For each feed, which device it comes from. Feeds of one device share a frame."""
        return (0,)

    @property
    def is_combined(self) -> bool:
        """Whether it was put together from parts of other inputs."""
        return False

    @cached_property
    def sides(self) -> tuple[Tracked, ...]:
        """The parts that it gives."""
        return tuple(self.gives)

    @cached_property
    def has_pose(self) -> bool:
        """Whether it gives the pose of a wrist, a head or a pelvis."""
        return self.motion and any(sample_type.HAS_POSE for sample_type in self.gives.values())

    @cached_property
    def has_body(self) -> bool:
        """Whether it gives a whole body."""
        return "body" in self.gives

    @cached_property
    def finger_format(self) -> FingerFormat | None:
        """How it describes the fingers, or None if it gives none."""
        formats = [sample_type.FINGER_FORMAT for sample_type in self.gives.values() if self.fingers]
        return next(filter(None, formats), None)

    @cached_property
    def finger_shape(self) -> tuple[int, int] | None:
        """The shape of its samples' `fingers`, or None if it gives none."""
        return None if self.finger_format is None else self.finger_format.shape

    @cached_property
    def posture_size(self) -> int:
        """How many numbers its samples' `posture` holds."""
        return math.prod(BODY_SHAPE) if self.has_body else self.joints

    @cached_property
    def can_freeze(self) -> bool:
        """Whether a repeated value, or a position of exactly zero, shows that the device has stopped measuring."""
        return self.timing.repeats_mean_frozen and not any(each.FROM_ENCODERS for each in self.gives.values())

    @property
    def needs_calibration(self) -> bool:
        """Whether it, or any of its feeds, cannot be followed without the operator's calibration."""
        return any(each.NEEDS_CALIBRATION for feed in self.feeds for each in feed.gives.values())

    def taking(
        self, sides: Collection[Tracked] | None = None, *, motion: bool = True, fingers: bool = True
    ) -> "InputSpec":
        """Return the spec of what is left if only these sides are used, with or without their motion or fingers."""
        return replace(
            self,
            gives={side: each for side, each in self.gives.items() if sides is None or side in sides},
            motion=self.motion and motion,
            fingers=self.fingers and fingers,
            joints=self.joints if motion else 0,
        )

    def played_back(self) -> "InputSpec":
        """Return the spec of a recording of this input."""
        return replace(self, timing=replace(self.timing, recorded=True))

    def examples(self, down: Vec3 | None) -> list[StampedSample]:
        """Return one usable sample for each part of each feed, at time 0. `down` is the calibration's."""
        return [
            StampedSample(side, sample_type.example(feed.joints, down), 0, 0, feed=number)
            for number, feed in enumerate(self.feeds)
            for side, sample_type in feed.gives.items()
        ]


@dataclass(frozen=True, kw_only=True)
class CombinedSpec(InputSpec):
    """What several inputs give together. Build it with `of`."""

    members: tuple[tuple[int, InputSpec], ...]
    """Each feed, after the number of the device that it comes from."""

    @staticmethod
    def of(members: Sequence[tuple[int, InputSpec]]) -> "CombinedSpec":
        """Combine feeds, each after the number of its device. Those that move an arm come first."""
        feeds = [feed for _, feed in members]
        first = feeds[0]
        types = {side: sample_type for feed in reversed(feeds) for side, sample_type in feed.gives.items()}
        delay_s = max((feed.timing.delay_s for feed in feeds if feed.motion), default=first.timing.delay_s)
        return CombinedSpec(
            {side: types[side] for side in TRACKED if side in types},
            name=first.name,
            motion=first.motion,
            joints=first.joints,
            palm_wxyz=first.palm_wxyz,
            tremor=any(feed.tremor for feed in feeds),
            timing=replace(first.timing, delay_s=delay_s),
            members=tuple(members),
        )

    @cached_property
    def feeds(self) -> Sequence[InputSpec]:
        return tuple(feed for _, feed in self.members)

    @property
    def origins(self) -> Sequence[int]:
        return tuple(origin for origin, _ in self.members)

    @property
    def is_combined(self) -> bool:
        return True

    @cached_property
    def has_pose(self) -> bool:
        return any(feed.has_pose for feed in self.feeds)

    @cached_property
    def finger_format(self) -> FingerFormat | None:
        return next(filter(None, (feed.finger_format for feed in self.feeds)), None)
