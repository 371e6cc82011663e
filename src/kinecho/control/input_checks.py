"""One part's samples: checked, repaired and put on the host's clock, before any filter sees them."""

import math
from bisect import bisect_right

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.clock import NEVER, DeviceClock
from kinecho.control.input_spec import InputSpec
from kinecho.control.reasons import Reason
from kinecho.control.sample_defects import defect
from kinecho.control.settings import Safety
from kinecho.human.calibration import gravity
from kinecho.human.samples import FingerFormat, Flag, Sample, StampedSample
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3
from kinecho.spatial.splines import pose_between

_HISTORY = 32
_LONGEST_SPIKE_NS = 60_000_000
_WARNINGS = {Flag.TOO_NEAR: Reason.TOO_NEAR, Flag.TOO_FAR: Reason.TOO_FAR}
_NO_POSE = Pose()


class InputChecks:
    """Drops the samples that must not be followed, keeps a short history of the rest, and says when to hold."""

    STATE = (
        *("clock", "times_ns", "wrists", "angles", "fingers", "last_xyz"),
        *("bad_run", "last_drop", "fault", "fault_ns", "spike", "spike_ns"),
    )

    def __init__(self, spec: InputSpec, safety: Safety, down: Vec3 | None, feed: int = 0) -> None:
        """`spec` says what of a sample is in use, and `down` is gravity as the calibration saw it."""
        self.spec = spec
        self.feed = feed
        self._safety = safety
        self._down = down
        self._least_along_down = math.hypot(*(down or ())) * math.cos(min(safety.max_tilt_error_rad, math.pi))
        self._max_age_ns = round(1e9 * (safety.max_age_s or spec.timing.max_age_s))
        self._bridges_spikes = spec.timing.spiky or spec.has_body
        self.clock = DeviceClock()
        self.times_ns = [NEVER] * _HISTORY
        """When each accepted sample was captured, newest last."""
        self.wrists = [_NO_POSE] * _HISTORY
        """The repaired poses, at the same times."""
        self.angles = np.zeros((_HISTORY, spec.posture_size))
        """A leader's joints, or a body's frames, at the same times."""
        self.fingers = np.zeros(spec.finger_shape or FingerFormat.KEYPOINTS.shape)
        """The newest accepted sample's."""
        self.spike = _NO_POSE
        self.spike_ns = NEVER
        self.last_xyz = rot.ZERO
        self.bad_run = 0
        """How many samples in a row had a defect."""
        self.last_drop = Reason.NONE
        self.fault = Reason.NONE
        self.fault_ns = NEVER

    @property
    def captured_ns(self) -> int:
        """When the newest accepted sample was captured, on the host's clock."""
        return self.times_ns[-1]

    def take(self, stamped: StampedSample, now_ns: int, notes: list[Reason]) -> Reason:
        """Take in a sample. Return why it was dropped, if it was, and add any warnings to `notes`."""
        dropped = self._take(stamped, now_ns, notes)
        if dropped is not Reason.OUT_OF_ORDER:
            self.last_drop = dropped
        return dropped

    def lose_link(self) -> None:
        """Hold, and forget the clock: the device may come back with another, and with another frame."""
        self.clock.reset()
        if self.captured_ns != NEVER:
            self.fault = self.last_drop = Reason.LINK_LOST

    def pop_fault(self, now_ns: int) -> Reason:
        """Call once a tick, after its samples. Return why this hand cannot be followed now, if there is a reason."""
        fault = self.fault
        self.fault = Reason.NONE
        if not fault and self.captured_ns == NEVER:
            return self.last_drop or Reason.NO_INPUT
        if not fault and (self.bad_run >= self._safety.max_bad_samples or self.last_drop is Reason.LINK_LOST):
            fault = self.last_drop
        if not fault and now_ns - self.captured_ns > self._max_age_ns:
            fault = self.last_drop or Reason.STALE
        if fault:
            self.fault_ns = now_ns
        return fault

    def has_recovered(self, now_ns: int) -> bool:
        """Return whether the input has been healthy for long enough to engage again."""
        return now_ns - self.fault_ns >= 1e9 * self._safety.recovery_s

    def wrist_at(self, instant_ns: int, *, curved: bool = False) -> Pose:
        """Interpolate between the samples around an instant, along a line or a cubic. Never extrapolate."""
        times = self.times_ns
        after = _HISTORY - 1
        while after > 0 and times[after - 1] > instant_ns:
            after -= 1
        if instant_ns >= times[after] or after == 0 or times[after - 1] == NEVER:
            return self.wrists[after]
        if curved:
            known = [row for row in range(max(after - 3, 0), after + 1) if times[row] != NEVER]
            offsets_s = [(times[row] - instant_ns) / 1e9 for row in known]
            return pose_between(offsets_s, [self.wrists[row] for row in known], 0.0)
        share = (instant_ns - times[after - 1]) / (times[after] - times[after - 1])
        return self.wrists[after - 1].toward(self.wrists[after], share)

    def joints_at(self, instant_ns: int) -> Array:
        """Interpolate the posture between the samples around an instant. Never extrapolate."""
        times = self.times_ns
        after = min(bisect_right(times, instant_ns), _HISTORY - 1)
        if instant_ns >= times[after] or after == 0 or times[after - 1] == NEVER:
            return np.array(self.angles[after])
        share = (instant_ns - times[after - 1]) / (times[after] - times[after - 1])
        return np.asarray(self.angles[after - 1] + share * (self.angles[after] - self.angles[after - 1]))

    def _take(self, stamped: StampedSample, now_ns: int, notes: list[Reason]) -> Reason:
        spec = self.spec
        pose = _NO_POSE
        rejected = defect(stamped, spec)
        if not rejected and spec.has_pose:
            if stamped.flags:
                notes += [_WARNINGS[flag] for flag in stamped.flags if flag in _WARNINGS]
            pose, rejected = self._repaired(stamped.sample, notes)
        if rejected:
            self.bad_run += 1
            if self.bad_run >= self._safety.max_bad_samples and self.captured_ns != NEVER:
                self.fault = rejected
            return rejected

        captured_ns, clock_note = self.clock.capture_time(stamped.device_ns, stamped.arrived_ns)
        if clock_note is Reason.OUT_OF_ORDER:
            return clock_note
        if clock_note is Reason.REWOUND:  # A clock set back a little looks just like old samples sent again.
            self.fault = clock_note
        elif clock_note:
            notes.append(clock_note)
        self.bad_run = 0
        captured_ns -= stamped.transit_ns
        if spec.can_freeze and self._is_frozen(stamped, pose):
            return Reason.FROZEN
        if now_ns - captured_ns > self._max_age_ns:
            return Reason.STALE
        return self._append(stamped.sample, pose, captured_ns)

    def _repaired(self, sample: Sample, notes: list[Reason]) -> tuple[Pose, Reason]:
        """Undo the half-turn flip, and check the tracker's frame against the calibration, on every sample."""
        assert sample.pose is not None
        pose = Pose(sample.pose.xyz, rot.normalize(sample.pose.wxyz))
        if self._down is None:
            return pose, Reason.NONE
        down = sample.down
        if down is None or down == rot.ZERO:
            return pose, Reason.TRUNCATED
        flipped = gravity.is_flipped(down, self._down)
        if flipped:
            pose, down = gravity.unflip(pose, down)
        x, y, z = self._down
        if x * down[0] + y * down[1] + z * down[2] < self._least_along_down * math.hypot(*down):
            return pose, Reason.TRACKER_MOVED
        if flipped:
            notes.append(Reason.FLIP_REPAIRED)
        return pose, Reason.NONE

    def _is_frozen(self, stamped: StampedSample, pose: Pose) -> bool:
        """Return whether a sample repeats the last one, and remember its position."""
        sample = stamped.sample
        last_xyz = self.last_xyz
        self.last_xyz = (sample.pose or pose).xyz
        if self.spec.has_pose:
            return last_xyz == pose.xyz or Flag.FROZEN in stamped.flags
        # A trigger at rest gives the same fingers, from a controller that is alive and so moves a little.
        same_fingers = not self.spec.finger_shape or bool((self.fingers == sample.fingers).all())
        return last_xyz == self.last_xyz and same_fingers

    def _append(self, sample: Sample, pose: Pose, captured_ns: int) -> Reason:
        """Add a fresh sample to the history, unless it is a spike. A jump is added too, and causes a hold."""
        spec = self.spec
        newest_ns = self.times_ns[-1]
        captured_ns = max(captured_ns, newest_ns + 1)
        gap_ns = captured_ns - newest_ns
        jumped = spec.has_pose and self._is_jump(self.wrists[-1], pose, gap_ns)
        if self._bridges_spikes and (jumped or self.spike_ns > newest_ns):
            # A spike comes back as it went, in a leap. What stays away, or drifts back, was a jump.
            jumped = jumped or not self._is_jump(self.spike, pose, captured_ns - self.spike_ns)
            if jumped and gap_ns < _LONGEST_SPIKE_NS:
                self.spike = pose
                self.spike_ns = captured_ns
                return Reason.SPIKE
        if spec.posture_size:
            if sample.leaps_from(self.angles[-1], gap_ns, self._safety):
                if self._bridges_spikes and gap_ns < _LONGEST_SPIKE_NS:
                    return Reason.SPIKE
                jumped = True
            self.angles[:-1] = self.angles[1:]
            self.angles[-1] = sample.posture
        if jumped:  # The hold latches now. What follows is judged from the new place.
            self.fault = Reason.JUMP
            self.times_ns = [NEVER] * _HISTORY
        del self.times_ns[0], self.wrists[0]
        self.times_ns.append(captured_ns)
        self.wrists.append(pose)
        if spec.finger_shape:
            self.fingers[:] = sample.fingers
        return Reason.JUMP if jumped else Reason.NONE

    def _is_jump(self, last: Pose, pose: Pose, dt_ns: int) -> bool:
        limits = self._safety
        dt_s = dt_ns / 1e9
        a = pose.wxyz
        b = last.wxyz
        cosine = abs(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3])
        return (
            math.dist(pose.xyz, last.xyz) > limits.jump_m + limits.jump_m_s * dt_s
            or 2.0 * math.acos(min(cosine, 1.0)) > limits.jump_rad + limits.jump_rad_s * dt_s
        )
