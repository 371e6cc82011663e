"""Retargeting files: which input becomes which output, and one clip from file to figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.human.clips import SUFFIXES, read_hand_clip, read_joint_clip
from kinecho.human.samples import Side
from kinecho.retarget.gex import GLOVE_JOINTS
from kinecho.retarget.hand import HandRetargeter
from kinecho.retarget.motion import Motion
from kinecho.retarget.quality import hand_quality
from kinecho.robots.hands import Hand


@dataclass(frozen=True, slots=True)
class Result:
    hand: Hand
    method: str
    motion: Motion
    figures: dict[str, float]
    notes: list[str]


@dataclass(frozen=True)
class Job:
    robot: str | None
    method: str | None
    live: bool
    fps: float | None
    input_fps: float
    side: Side | None
    map_file: Path | None
    scale: float | None
    _retargeters: dict[Side | None, HandRetargeter] = field(default_factory=dict)

    @staticmethod
    def scale_from(overrides: Sequence[str]) -> float | None:
        scale = None
        for key, _, value in (override.partition("=") for override in overrides):
            try:
                scale = float(value if key.strip() == "scale" else "")
            except ValueError:
                raise InputError(
                    f"--set {key}={value}", "this is no setting of retarget", "Use scale=NUMBER."
                ) from None
        return scale

    def retargeter(self, side: Side | None) -> HandRetargeter:
        if side not in self._retargeters:
            made = HandRetargeter(self.robot, method=self.method, side=side, map=self.map_file, scale=self.scale)
            self._retargeters[side] = made
        return self._retargeters[side]

    def run(self, source: Path, target: Path, progress: Callable[[float], None]) -> Result:
        side, notes = None, []
        if self.method == "gex":
            t, frames = read_joint_clip(source, GLOVE_JOINTS, self.input_fps)
        else:
            clip = read_hand_clip(source, self.input_fps, self.side)
            t, frames, side, notes = clip.t, clip.keypoints, clip.side, list(clip.notes)
        retargeter = self.retargeter(side)
        hand = retargeter.hand
        if side not in (None, hand.side) and not hand.is_gripper:
            notes.append(f"The clip's {side} hand is mirrored onto the robot's {hand.side}.")
        try:
            motion = retargeter.retarget(frames, t, live=self.live, progress=progress)
        except InputError as error:
            raise InputError(source, error.cause, error.cure) from None
        steps = t[1:] - t[:-1]
        if len(steps) and (gaps := int((steps > max(3.5 * sorted(steps)[len(steps) // 2], 0.05)).sum())):
            notes.append(f"Gaps in the clip's times: {gaps}. The longest is {steps.max():.2f} s.")
        if motion.missing_frames:
            notes.append(f"Frames with no hand: {motion.missing_frames}, {'held' if self.live else 'bridged'}.")
        figures = hand_quality(hand, motion.keypoints, motion.q)
        if figures.get("follow", 1.0) < 0.0:
            notes.append(
                "Some finger moves against the person's. Check the clip's joint order, and the hand found above."
            )
        (motion.resampled(self.fps) if self.fps else motion).save(target)
        return Result(hand, retargeter.method, motion, figures, notes)


def plan(inputs: Sequence[Path], out: Path, job: Job, save_map: Path | None) -> dict[Path, Path]:
    """Return each clip's output file. No input is ever written over, and no two share an output."""
    if not inputs:
        raise InputError("retarget", "no clip was given", "Name one or more clips, or a folder.")
    clips: list[Path] = []
    for path in inputs:
        found = (
            [p for p in sorted(path.iterdir()) if p.suffix.lower() in SUFFIXES and p.name[0] != "."]
            if path.is_dir()
            else [path]
        )
        if not found:
            raise InputError(path, "it holds no clips", f"Clips end in {', '.join(SUFFIXES)}.")
        clips += found
    into_folder = len(inputs) > 1 or inputs[0].is_dir() or out.is_dir()
    targets = {clip: out / f"{clip.stem}.npz" if into_folder else out for clip in clips}
    taken = {Path(path).resolve(): Path(path) for path in (*targets, job.robot, job.map_file) if path}
    outputs = list(targets.items())
    if save_map is not None and (
        job.map_file is None or save_map.suffix != ".toml" or save_map.resolve() != job.map_file.resolve()
    ):
        outputs.append((Path("--save-map"), save_map))
    for clip, target in outputs:
        if other := taken.get(target.resolve()):
            what = f"the input {other}" if other.resolve() == target.resolve() else f"that of {other}"
            raise InputError(clip, f"its output would replace {what}", "Choose another name for it.")
        taken[target.resolve()] = clip
    return targets
