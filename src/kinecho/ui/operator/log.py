"""What the page remembers of the last ticks. The loop's only share in it is to add each record to a short queue."""

from collections import Counter, deque

from kinecho.control.reasons import Reason
from kinecho.control.records import LimbRecord, TickRecord
from kinecho.devices.inputs.combined import devices_of
from kinecho.human.samples import MIRRORED, StampedSample, Tracked
from kinecho.spatial.poses import Pose
from kinecho.teleop.loop import Loop

_ROUTINE = {Reason.NONE, Reason.OUT_OF_ORDER, Reason.ACCEL_LIMIT, Reason.BOUNCE, Reason.SPIKE, Reason.FLIP_REPAIRED}
_NOTE_NS = 1_500_000_000
_REFUSAL_NS = 3_000_000_000
_RATE_NS = 1_000_000_000
_FRESH_NS = 500_000_000

Device = tuple[str, str]
"""Its kind and its name."""


class Log:
    """The newest tick, with the warnings, samples and rates that the page shows for longer than one."""

    def __init__(self, loop: Loop, mirror: bool) -> None:
        self.loop = loop
        self.is_steered = any(device.STEERS for device in devices_of(loop.source))
        """Whether keys or the like drive it, so that there is no hand of the operator's to draw."""
        self.is_driven_here = any(device.page_sockets for device in devices_of(loop.source))
        self._mirror = mirror
        self.waiting: deque[TickRecord] = deque(maxlen=256)
        self.newest: TickRecord | None = None
        self.refusals = 0
        """How many presses have had no effect."""
        self.rates_hz: dict[Device, float] = {}
        self.take_started_ns = 0
        self.task: dict[str, object] = {"text": "", "done": None, "stages": []}
        """What `task_status` last said."""
        self._limbs = {limb.side: limb for limb in loop.controller.limbs}
        self._samples: dict[Tracked, tuple[int, StampedSample]] = {}
        self._notes: dict[tuple[str, Reason | None], tuple[int, str]] = {}
        self._counts: Counter[Device] = Counter()
        self._counted: tuple[int, Counter[Device]] | None = None
        self._now_ns = 0
        self._take = 0

    def catch_up(self) -> TickRecord | None:
        """Take in the ticks that are waiting, and return the newest."""
        while self.waiting:
            record = self.waiting.popleft()
            self._note(record)
            self.newest = record
        if self.newest is not None:
            self._count(self.newest)
            if self._take != self.loop.takes.count:
                self._take = self.loop.takes.count
                self.take_started_ns = self._now_ns
        return self.newest

    def driven(self, side: Tracked) -> Tracked:
        """Return the robot's side, for one of the operator's."""
        return MIRRORED[side] if self._mirror else side

    def notes(self, who: str) -> list[str]:
        """Return a side's recent warnings, each kept long enough to be read. A refused press comes first."""
        found = [(why, text) for (w, why), (end_ns, text) in self._notes.items() if w == who and end_ns > self._now_ns]
        return [text for _, text in sorted(found, key=lambda note: note[0] is not None)]

    def fresh_sample(self, side: Tracked) -> StampedSample | None:
        """Return a part's last accepted sample, unless it is too old to draw."""
        seen_ns, sample = self._samples.get(side, (0, None))
        return sample if self._now_ns - seen_ns < _FRESH_NS else None

    def palm(self, side: Tracked) -> Pose | None:
        """Return a palm in the world's axes, with any flip repaired, if its wrist is tracked."""
        limb = self._limbs.get(side)
        if limb is None or not limb.checks.spec.has_pose:
            return None
        palm_wxyz = limb.checks.spec.palm_wxyz
        wrist = Pose(wxyz=limb.world_from_tracker_wxyz) @ limb.checks.wrists[-1]
        return wrist @ Pose(wxyz=palm_wxyz) if palm_wxyz else wrist

    def _note(self, record: TickRecord) -> None:
        self._now_ns = now_ns = record.now_ns
        for sample, dropped in zip(record.samples, record.dropped, strict=True):
            self._counts["input", f"{sample.side} {sample.feed}"] += 1
            if not dropped:
                limb = self._limbs.get(sample.side)
                if limb is None or sample.feed == limb.finger_checks.feed:
                    self._samples[sample.side] = now_ns, sample
            elif dropped not in _ROUTINE:
                self._notes[sample.side, dropped] = now_ns + _NOTE_NS, dropped.text
        for state in record.limbs:
            self._note_limb(state)
        if record.policy and record.policy.refusal not in _ROUTINE:
            self._refuse("policy", record.policy.refusal.text)

    def _note_limb(self, limb: LimbRecord) -> None:
        for reason in limb.notes:
            if reason not in _ROUTINE:
                self._notes[limb.side, reason] = self._now_ns + _NOTE_NS, limb.explain(reason)
        if limb.refusal not in _ROUTINE:
            self._refuse(limb.side, limb.explain(limb.refusal))
        elif not limb.cause:
            self._notes.pop((limb.side, None), None)

    def _refuse(self, who: str, why: str) -> None:
        self.refusals += 1
        self._notes[who, None] = self._now_ns + _REFUSAL_NS, f"Not engaged. {why}"

    def _count(self, record: TickRecord) -> None:
        then_ns, before = self._counted or (None, self._counts)
        if then_ns is not None and record.now_ns - then_ns < _RATE_NS:
            return
        for device in record.measured.devices:
            self._counts["robot", device.robot] = device.count
        for name, frame in self.loop.frames.items():
            self._counts["camera", name] = frame.number
        if then_ns is not None:
            seconds = (record.now_ns - then_ns) / 1e9
            self.rates_hz = {key: max(self._counts[key] - count, 0) / seconds for key, count in before.items()}
        self._counted = record.now_ns, self._counts.copy()
