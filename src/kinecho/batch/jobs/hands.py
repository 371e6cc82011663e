"""Retargeting a hand clip onto a robot hand."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.batch.jobs.job import Job, JobResult, Options, Progress, blaming, judged, missing_lines
from kinecho.batch.jobs.request import Request, parse_settings
from kinecho.batch.jobs.source import Source
from kinecho.devices.inputs.webcam.video import read_hand_video
from kinecho.human.formats.hand_clips import HandClip, read_hand_clip, read_joint_clip
from kinecho.human.samples import FINGERS, Side
from kinecho.retarget.hand.method import Frame
from kinecho.retarget.hand.methods import find_method
from kinecho.retarget.hand.quality import hand_quality
from kinecho.retarget.hand.retargeter import HandRetargeter
from kinecho.retarget.motion import Motion
from kinecho.robots.catalog import load_robot
from kinecho.robots.hand.model import Hand
from kinecho.robots.hand.recognise import find_hands
from kinecho.robots.humanoid.recognise import is_humanoid

_FIGURES = {
    "follow": "follow {:.3f}",
    "jerk_mrad": "jerk {:.0f} mrad",
    "false_pinch_pct": "false pinches {:.1f}%",
    "crossed_pct": "crossed fingers {:.1f}%",
}
_GAP_STEPS = 3.5
_SHORTEST_GAP_S = 0.05


@dataclass(frozen=True, kw_only=True)
class HandOptions(Options):
    """The options for a hand clip."""

    robot: str | None = None
    """A dex-retargeting config in `map_file` may name it instead."""
    side: Side | None = None
    map_file: Path | None = None
    overrides: tuple[str, ...] = ()

    def scale(self) -> float | None:
        """Return the value of `--set scale`, which is the only setting."""
        scale = parse_settings(self.overrides, ["scale"]).get("scale")
        if isinstance(scale, str):
            raise InputError(f"--set scale={scale}", "this is not a number", "Use scale=NUMBER.")
        return scale


class HandJob(Job):
    """Makes a robot hand follow a person's, from a clip, a video or a glove's angles."""

    def __init__(self, request: Request) -> None:
        self._options = options = HandOptions.of(request, "a hand clip")
        self._scale = options.scale()
        self._retargeters: dict[Side | None, HandRetargeter] = {}
        try:
            self._takes = self._retargeter(options.side).takes
        except InputError as error:
            if options.robot is not None and options.map_file is None and _is_handless_humanoid(options.robot):
                cure = f"{error.cure} To move a humanoid, give a whole body's clip: BVH, or an AMASS .npz."
                raise InputError(error.place, error.cause, cure) from None
            raise

    def solve(self, source: Source, progress: Progress) -> tuple[Motion, JobResult]:
        options = self._options
        side: Side | None = None
        notes: list[str] = []
        if self._takes is Frame.GLOVE_ANGLES:
            (count,) = Frame.GLOVE_ANGLES.value
            t, frames = read_joint_clip(source.path, count, options.input_fps)
        else:
            clip = read_hand(source, options.input_fps, options.side, progress)
            t = clip.t
            frames = clip.keypoints
            side = clip.side
            notes += clip.notes
        retargeter = self._retargeter(side)
        hand = retargeter.hand
        if side not in (None, hand.side) and not hand.is_gripper:
            notes.append(f"The clip's {side} hand is mirrored onto the robot's {hand.side}.")
        # A video's keypoints come straight from the detector, so they have yet to be checked.
        retarget = retargeter.retarget if source.is_video else retargeter.retarget_checked
        with blaming(source):
            motion = retarget(frames, t, live=options.live, progress=progress)

        notes += _gap_lines(t)
        notes += missing_lines("Frames with no hand", motion, options)
        quality = hand_quality(hand, motion)
        figures = quality.figures
        if figures.get("follow", 1.0) < 0.0:
            cure = "Check the clip's joint order, and the hand found above."
            notes.append(f"Some finger moves against the person's. {cure}")
        if options.fps:
            motion = motion.resampled(options.fps)
        outcome = JobResult(
            method=retargeter.method,
            figures=figures,
            lines=_figure_lines(figures) + notes,
            robot_lines=hand_lines(hand),
            map=hand.layout,
            unsure=bool(hand.doubts),
        )
        return judged(motion, outcome, quality.review)

    def _retargeter(self, side: Side | None) -> HandRetargeter:
        options = self._options
        if side not in self._retargeters:
            self._retargeters[side] = HandRetargeter(
                options.robot, method=options.method, side=side, map=options.map_file, scale=self._scale
            )
        return self._retargeters[side]


def _is_handless_humanoid(robot: str) -> bool:
    model = load_robot(robot)
    return is_humanoid(model) and not find_hands(model, set(model.joints))


def takes_glove_angles(method: str | None) -> bool:
    """Return whether this names a hand method whose input is a glove's angles."""
    with suppress(InputError):  # It may name a method for arms or bodies.
        return method is not None and find_method(method).takes is Frame.GLOVE_ANGLES
    return False


def read_hand(source: Source, input_fps: float, side: Side | None, progress: Progress) -> HandClip:
    """Read a hand's keypoints from a clip or a video."""
    if source.is_video:
        return read_hand_video(source.path, side, progress=progress)
    return read_hand_clip(source.path, input_fps, side, table=source.table)


def hand_lines(hand: Hand) -> list[str]:
    """Describe what was recognised in a robot hand."""
    layout = hand.layout
    model = hand.model
    kind = "gripper" if hand.is_gripper else f"{hand.side} hand with {len(hand.fingers)} fingers"
    lines = [f"{model.description.place} is a {kind}: {len(hand.joints)} driven joints, {len(model.mimics)} mimic."]
    lines.append(f"  {'palm':7}{layout.palm}, facing {layout.palm_normal}, fingers along {layout.finger_direction}")
    names = ("jaw", "jaw") if hand.is_gripper else FINGERS
    lines += [f"  {name:7}{tip}" for name, tip in zip(names, layout.tips or (), strict=False)]
    gripper = hand.gripper
    if gripper is not None:
        ends = f"shut at {gripper.shut:.3g}, and {1e3 * gripper.width_m(1.0):.0f} mm open at {gripper.open:.3g}"
        lines.append(f"  {'motor':7}{gripper.motor}, {ends}")
    still = [name for name in model.joints if name not in hand.joints]
    if still:
        lines.append(f"  {'still':7}{', '.join(still)}")
    return lines + [f"Unsure: {doubt}" for doubt in hand.doubts]


def _gap_lines(t: Array) -> list[str]:
    steps_s = np.sort(np.diff(t))
    if not len(steps_s):
        return []
    usual_s = steps_s[len(steps_s) // 2]
    gaps = np.count_nonzero(steps_s > max(_GAP_STEPS * usual_s, _SHORTEST_GAP_S))
    return [f"Gaps in the clip's times: {gaps}. The longest is {steps_s[-1]:.2f} s."] if gaps else []


def _figure_lines(figures: dict[str, float]) -> list[str]:
    lines = []
    gaps = [f"{name} {figures[f'{name}_pinch_mm']:.1f}" for name in FINGERS if f"{name}_pinch_mm" in figures]
    if gaps:
        lines.append(f"pinch gap in mm: {', '.join(gaps)}")
    others = [form.format(figures[key]) for key, form in _FIGURES.items() if key in figures]
    if others:
        lines.append(", ".join(others))
    return lines
