"""Keep or redo: whether a take is fit to learn from, whatever its outcome.

A `Judge` sees each tick once, so the recorder has its verdict as the take ends, and a stored file gets the same one.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kinecho.base.errors import InputError
from kinecho.control.cameras import CameraSettings, Frame
from kinecho.control.interfaces import Authority
from kinecho.control.reasons import Reason
from kinecho.control.records import LimbRecord, TickRecord
from kinecho.episodes.analysis.cadence import Cadence
from kinecho.episodes.analysis.clean import Cleanliness, TickCounts
from kinecho.episodes.analysis.curves import TakeCurves
from kinecho.episodes.analysis.ending import Ending
from kinecho.episodes.analysis.findings import Cause, Finding, Span, Spans, cause_words
from kinecho.episodes.analysis.hands import Hands
from kinecho.episodes.analysis.holds import LOOP, Holds, gist
from kinecho.episodes.analysis.joints import Joints
from kinecho.episodes.analysis.rejected import Rejected
from kinecho.episodes.analysis.stillness import IDLE_S
from kinecho.episodes.grippers import gripper_joints
from kinecho.episodes.labels import labels_of, recorded_labels
from kinecho.episodes.reader import Episode
from kinecho.episodes.shifts import SHIFT_FILE
from kinecho.human.samples import Action
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.sim.tasks.registry import recorded_layout

OLD_READING_S = 0.1
"""An export would split the take there, even if it was only a hand's."""
LASTING_S = 0.5
"""Brushing a limit, or a burst of late packets, is over before a person reacts. After this long, they have."""
STUCK_M = 0.02
STUCK_RAD = 0.26
"""An arm nearer its target than this still does what the operator sees and means."""
LATE_FRAME_S = 0.3
"""Slow webcams deliver within 0.2 s. A frame farther than this from its tick has queued, or is on another clock."""
TOGETHER_S = 0.5
"""One event shows in several ways within this time."""

_UNFOLLOWED = frozenset({Reason.NEEDS_STEP, Reason.EASING, Reason.LEFT_BEHIND})


@dataclass(frozen=True, slots=True)
class Verdict:
    """Keep or redo, and why."""

    findings: tuple[Finding, ...] = ()
    """In order of time, without those that only follow from another."""
    label: bool | None = None
    """A person's keep or redo, which overrules the findings."""

    def overruled_by(self, label: bool | None) -> "Verdict":
        """Return the verdict under a person's keep or redo. None leaves it to the findings."""
        return Verdict(self.findings, label)

    @property
    def keep(self) -> bool:
        """Whether the take is fit to learn from."""
        return not self.findings if self.label is None else self.label

    @property
    def text(self) -> str:
        """The verdict and its main cause, as a sentence or two."""
        if self.label is not None:
            return f"{'Keep' if self.label else 'Redo'}, as its label says."
        if self.keep:
            return "Keep."
        cause = self.findings[0].cause
        alike = [finding for finding in self.findings if finding.cause == cause]
        others = dict.fromkeys(cause_words(x.cause) for x in self.findings if x.cause != cause)
        again = f", and {len(alike) - 1} more" if len(alike) > 1 else ""
        also = f" Also: {', '.join(others)}." if others else ""
        return f"Redo: {_main(alike).text}{again}.{also}"


def _main(findings: Sequence[Finding]) -> Finding:
    """Return the first finding with the detail that lasted longest in all."""
    lasted_s = defaultdict[str, float](float)
    for finding in findings:
        lasted_s[finding.detail] += finding.until_s - finding.at_s
    return max(findings, key=lambda finding: lasted_s[finding.detail])


def judge(episode: Episode) -> Verdict:
    """Read an episode to its end, and judge it, with its outcome and task as any later label has corrected them."""
    judging = Judge.of(episode)
    for item in episode.stream():
        judging.see(item)
    try:
        labels = labels_of(episode)
    except InputError:  # Whoever uses the labels names the damage.
        labels = recorded_labels(episode)
    return judging.verdict(Ending.of(episode, labels))


class Judge:
    """Watches a take's ticks and frames, and gives its verdict."""

    def __init__(self, joint_names: Sequence[str], period_s: float, files: Mapping[str, str | bytes]) -> None:
        """`files` are the episode's attachments."""
        rig = json.loads(files.get("rig.json", "{}"))
        self._period_s = period_s
        self._is_shift = SHIFT_FILE in files
        self._spans = Spans()
        drives = {side: rig.get(side) or {} for side in ("left", "right")} | {"head": {"wrist": rig.get("head")}}
        if rig.get("mapping", {}).get("mirror"):
            drives["left"], drives["right"] = drives["right"], drives["left"]
        self._robots = {side: {part["robot"] for part in parts.values() if part} for side, parts in drives.items()}
        """By the operator's side, the robots that it drives."""
        hands = {parts["fingers"]["robot"] for parts in drives.values() if parts.get("fingers")}
        motors = gripper_joints(files).values()
        hands -= {motor.partition("/")[0] for motor in motors}  # A gripper's robot may be the whole arm.
        fingers = [name in motors or name.partition("/")[0] in hands for name in joint_names]
        self._masked = {name for name, robot in rig.get("robots", {}).items() if "mask=" in (robot.get("device") or "")}
        """The robots whose drivers keep some motors still on purpose, and report any other that dies."""
        if rig.get("body"):  # Its joints are meant to differ from their reference.
            self._masked = {name.partition("/")[0] for name in joint_names}
        self._motion = Joints(joint_names, fingers, files) if joint_names else Hands()
        if not joint_names:  # Each hand stands for the robot that it would drive.
            self._robots = {side: {side} for side in ("left", "right")}
        self._holds = Holds(self._spans, needs_clutch=bool(joint_names))
        self._cleanliness = Cleanliness(fingers, period_s)
        self._rejected = Rejected()
        self.curves = TakeCurves([not finger and not rig.get("body") for finger in fingers])
        self._scene_task = recorded_layout(files, "the episode")
        self.played = False
        """Whether the motion came from a recording."""
        self._ticks = Cadence(LOOP, period_s, self._spans)
        self._cameras = {
            name: Cadence(f"camera {name}", 1.0 / settings.get("fps", CameraSettings().fps), self._spans)
            for name, settings in rig.get("cameras", {}).items()
        }
        self._newest: dict[str, tuple[int, float]] = {}
        """For each camera, its last frame's number, and when that arrived."""
        self._first_ns: int | None = None
        self._at_s = 0.0
        self.end_s = 0.0
        """When the last tick that it has judged ends."""
        self._quit = False

    @staticmethod
    def of(episode: Episode) -> "Judge":
        """Return a judge for a stored episode, which has seen nothing yet."""
        try:
            return Judge(episode.joint_names, episode.period_s, episode.files)
        except (ValueError, TypeError, KeyError, AttributeError, ZeroDivisionError):
            raise InputError(episode.path, "the description of its rig is damaged", "Use a copy.") from None

    def see(self, item: TickRecord | Frame) -> None:
        """Take ticks and frames in the order in which they are written."""
        if isinstance(item, Frame):
            self._see_frame(item)
            return
        if any(event.action is Action.QUIT for event in item.events):
            self._quit = True  # The stop that follows is part of quitting.
        if not self._quit:
            self._see_tick(item)
        self._cleanliness.see(self._at_s, item)

    def tick_counts(self) -> TickCounts:
        """Count the ticks so far, and those that are clean."""
        return self._cleanliness.count(self._spare_sides())

    def verdict(self, ending: Ending) -> Verdict:
        """Judge what has been seen, as a take that ended in this way."""
        if self._is_shift and self._first_ns is not None:
            return self._shift_verdict()
        end_s = self.end_s
        spans = self._with_dead_motors(self._spans_of_used_sides() + self._silent_cameras())
        counted = [span for span in spans if span.counts]
        if self._first_ns is not None:
            for idle in self._motion.stillness.idles(end_s):
                counted += _blame(idle, [span for span in spans if span.halts])
        kept = _without_repeats(counted)
        kept = sorted([*kept, *self._unclean(kept, cut=ending.cut)], key=lambda span: span.at_s)
        findings = [*map(_finding, kept), *denials(ending, self._scene_task, end_s, played=self.played)]
        if ending.cut or self._first_ns is None:
            detail = "the run was ended in mid-take" if self._quit else "the recording stops before the take does"
            findings.append(_finding(Span(Cause.CUT_FILE, "", detail, end_s, end_s)))
        return Verdict(tuple(findings))

    def spoiled(self) -> Finding | None:
        """Return the first thing that makes this take a redo however it goes on, if there is one yet.

        That leaves out what later ticks may excuse: a share that can still fall, and a side that has yet to move.
        """
        if self._is_shift:
            return None
        used = self._motion.used
        unused = {side for side, robots in self._robots.items() if robots and not robots & used}
        unused |= {robot for side in unused for robot in self._robots[side]}
        spans = [x for x in self._spans.all if x.counts and (x.side not in unused or x.cause is Cause.STUCK_ARM)]
        spans += [span for span in self._silent_cameras() if span.until_s - span.at_s > IDLE_S]
        halts = [span for span in self._spans_of_used_sides() if span.halts]
        for idle in self._motion.stillness.found:
            spans += _blame(idle, halts)
        first = min([*spans, *self._cleanliness.stretches], key=lambda span: span.at_s, default=None)
        return None if first is None else Finding(first.cause.value, first.at_s, first.at_s, first.detail)

    def _shift_verdict(self) -> Verdict:
        """Cutting leaves out a shift's rests and dropouts, and a kill loses only its end. So little else spoils one."""
        spans = [span for span in self._silent_cameras() if 2 * span.at_s < span.until_s]
        if not self._motion.used:
            spans.append(Span(Cause.IDLING, "", "no hand moved in the whole shift", 0.0, self.end_s))
        return Verdict(tuple(map(_finding, spans)))

    def _spans_of_used_sides(self) -> list[Span]:
        """An arm that cannot get to its target may never move, and is not spare for that."""
        spare = self._spare_sides()
        spare |= {robot for side in spare for robot in self._robots[side]}
        spans = [*self._spans.all, *self._rejected.spans()]
        return [span for span in spans if span.side not in spare or span.cause is Cause.STUCK_ARM]

    def _with_dead_motors(self, spans: list[Span]) -> list[Span]:
        """Add the dead motors, each in the place of the stuck arm that it explains."""
        faults = [span for span in spans if span.cause is Cause.ROBOT_FAULT]  # Frozen feedback looks like dead motors.
        for dead in self._motion.dead(self.end_s):
            if dead.subject in self._masked or any(_begins_in(dead, fault) for fault in faults):
                continue
            if dead.halts:
                spans = [span for span in spans if not (span.cause is Cause.STUCK_ARM and _begins_in(span, dead))]
            spans = [*spans, dead]
        return spans

    def _spare_sides(self) -> set[str]:
        """Return the sides whose robots never moved, in a take in which others did."""
        used = self._motion.used
        return {side for side, robots in self._robots.items() if used and robots and not robots & used}

    def _unclean(self, found: list[Span], *, cut: bool) -> list[Span]:
        """Return the whole take if it is mostly not clean, or else any such stretches, unless `found` says why."""
        halts = [span for span in found if span.halts or span.cause is Cause.NOT_FOLLOWED]
        counts = self.tick_counts()
        if counts.mostly_unclean and not cut:
            unclean_s = (counts.total - counts.clean) * self._period_s
            if sum(span.until_s - span.at_s for span in halts) < unclean_s / 2:
                return [Span(Cause.NOT_CLEAN, "", counts.text, 0.0, self.end_s)]
        return [
            stretch
            for stretch in self._cleanliness.stretches
            if not any(span.at_s < stretch.until_s and stretch.at_s < span.until_s for span in halts)
        ]

    def _see_tick(self, tick: TickRecord) -> None:
        if self._first_ns is None:
            self._first_ns = tick.now_ns
        at_s = (tick.now_ns - self._first_ns) / 1e9
        self._at_s = at_s
        self.end_s = at_s + self._period_s
        self._ticks.see(at_s)
        self._holds.see(at_s, self.end_s, tick)
        self._rejected.see(at_s, tick)
        self.curves.see(at_s, tick)
        self.played = self.played or tick.authority is Authority.REPLAY
        self._motion.see(at_s, tick, excused=_awaits_approval(tick))
        for limb in tick.limbs:
            if limb.notes:
                self._see_notes(limb)
        balance = tick.measured.balance
        if balance is not None:
            if Reason.FALLEN in balance.notes:
                self._note(Cause.FALL, "", gist(Reason.FALLEN), halts=True)
            if balance.failure:
                self._note(Cause.POLICY_FAULT, "", f"the learned controller {balance.failure}")
        for device in tick.measured.devices:
            if device.dead_joints:
                detail = f"{device.robot} reports {', '.join(device.dead_joints)}"
                self._note(Cause.DEAD_MOTOR, device.robot, detail, side=device.robot)
            if device.fault:
                detail = f"{device.robot}: {device.detail.rstrip('.') or gist(device.fault)}"
                self._note(Cause.ROBOT_FAULT, "", detail, side=device.robot, halts=True)
            elif tick.now_ns - device.measured_ns > 1e9 * OLD_READING_S:
                self._note(Cause.ROBOT_FAULT, "", f"{device.robot}: {gist(Reason.NO_FEEDBACK)}", side=device.robot)

    def _see_notes(self, limb: LimbRecord) -> None:
        why = _why_stuck(limb)
        if why:
            self._note(Cause.STUCK_ARM, limb.side, f"{limb.side}: {why}", side=limb.side, min_s=LASTING_S, halts=True)
        for note in limb.notes:
            if note in _UNFOLLOWED:
                self._note(Cause.NOT_FOLLOWED, note, gist(note), side=limb.side, min_s=LASTING_S)
        if Reason.SKEW in limb.notes:
            self._note(Cause.SKEW, "", gist(Reason.SKEW), side=limb.side, min_s=LASTING_S)
        if Reason.HAND_LOST in limb.notes:
            detail = limb.details.get(Reason.HAND_LOST, limb.side).partition(". ")[0]
            self._note(Cause.ROBOT_FAULT, "", f"{detail}: its fingers were held", side=limb.side, halts=True)

    def _note(
        self, cause: Cause, subject: str, detail: str, *, side: str = "", min_s: float = 0.0, halts: bool = False
    ) -> None:
        self._spans.note(Span(cause, subject, detail, self._at_s, self.end_s, side=side, halts=halts), min_s)

    def _see_frame(self, frame: Frame) -> None:
        cadence = self._cameras.get(frame.camera)
        if self._first_ns is None or self._quit or cadence is None:
            return
        captured_s = (frame.captured_ns - self._first_ns) / 1e9
        number = frame.number % 2**32
        previous, _ = self._newest.get(frame.camera, (number, 0.0))
        cadence.see(captured_s, skipped=number - 1 - previous)
        self._newest[frame.camera] = (number, self._at_s)
        late_s = self._at_s - captured_s
        if abs(late_s) > LATE_FRAME_S:
            detail = f"camera {frame.camera} is {abs(late_s):.1f} s {'behind' if late_s > 0 else 'ahead of'} the robot"
            span = Span(Cause.SKEW, frame.camera, detail, self._at_s, self._at_s + cadence.period_s)
            self._spans.note(span, LASTING_S)

    def _silent_cameras(self) -> list[Span]:
        spans = []
        for name, cadence in self._cameras.items():
            number, heard_s = self._newest.get(name, (None, 0.0))
            if self.end_s - heard_s > cadence.period_s + LATE_FRAME_S:
                detail = f"camera {name} {'sent no frames' if number is None else 'stopped'}"
                spans.append(Span(Cause.DROPPED_FRAMES, name, detail, heard_s, self.end_s))
        return spans


def denials(ending: Ending, scene_task: TaskLayout | None, end_s: float, *, played: bool) -> list[Finding]:
    """Return the one finding that depends on a take's labels, if they claim a success that the physics denies."""
    if scene_task is None or not ending.is_denied(scene_task, played=played):
        return []
    detail = f"it is labelled a success, but the simulation says no to {scene_task.description!r}"
    return [_finding(Span(Cause.NOT_DONE, "", detail, end_s, end_s))]


def _finding(span: Span) -> Finding:
    return Finding(span.cause.value, round(span.at_s, 3), round(span.until_s, 3), span.detail)


def _awaits_approval(tick: TickRecord) -> bool:
    """Return whether a policy is meant to be waiting for a person."""
    if tick.policy is None:
        return False
    if tick.authority is Authority.SUPERVISED and tick.policy.cause is Reason.PAUSED:
        return True
    return tick.policy.cause is Reason.AWAITING_APPROVAL


def _without_repeats(spans: list[Span]) -> list[Span]:
    """Return spans in order of time, less those that begin within another of the same cause and subject."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: span.at_s):
        alike = [other for other in kept if other.cause == span.cause and other.subject == span.subject]
        if not any(_begins_in(span, other) for other in alike):
            kept.append(span)
    return kept


def _why_stuck(limb: LimbRecord) -> str:
    """Return what keeps an arm from its target in this tick, if anything does.

    An arm that is swinging, or being braked, is off its target because of that, so those reasons come first.
    """
    if Reason.RECONFIGURING in limb.notes:
        return "it had to change its posture"
    if Reason.COLLISION in limb.notes:
        return "it is kept from a collision"
    if (limb.ik_error_m or 0.0) <= STUCK_M and (limb.ik_error_rad or 0.0) <= STUCK_RAD:
        return ""
    if Reason.OBSTACLE in limb.notes:
        return "something is in its way"
    if Reason.OUT_OF_REACH in limb.notes:
        return f"{limb.stuck_joint} is out of travel" if limb.stuck_joint else "its target is out of reach"
    return ""


def _blame(idle: Span, halts: list[Span]) -> list[Span]:
    """Return what kept the robot still, and any part of the idling that is long enough without that."""
    blamed: list[Span] = []
    from_s = idle.at_s
    until_s = idle.until_s
    for span in sorted(halts, key=lambda span: span.at_s):
        overlap_s = min(span.until_s, until_s) - max(span.at_s, idle.at_s)
        needed_s = 0.0 if span.counts else 0.5 * (until_s - idle.at_s)
        if overlap_s > needed_s:
            if span.at_s - from_s >= IDLE_S:
                blamed.append(Span(Cause.IDLING, "", idle.detail, from_s, span.at_s))
            blamed.append(span)
            from_s = max(from_s, span.until_s)
    if not blamed or until_s - from_s >= IDLE_S:
        blamed.append(Span(Cause.IDLING, "", idle.detail, from_s, until_s))
    return blamed


def _begins_in(span: Span, other: Span) -> bool:
    return other.at_s - TOGETHER_S <= span.at_s <= other.until_s
