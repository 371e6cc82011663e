"""Retargeting only the wrists of a clip, under `--method wrist`: onto a humanoid's arms, or a lone hand's base."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinecho.base.errors import InputError
from kinecho.batch.jobs.bodies import HumanoidJob, HumanoidOptions
from kinecho.batch.jobs.hands import hand_lines, read_hand
from kinecho.batch.jobs.job import Job, JobResult, Options, Progress, blaming, judged, missing_lines
from kinecho.batch.jobs.maps import Maps
from kinecho.batch.jobs.request import Request
from kinecho.batch.jobs.source import Source
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.human.samples import Side
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.motion import Motion
from kinecho.retarget.wrists import METHOD, float_hand, follow_wrists, palms_of_body, palms_of_keypoints, wrists_review
from kinecho.robots.catalog import load_robot
from kinecho.robots.gripper.as_hand import recognise_hand_or_gripper
from kinecho.robots.hand.hand_map import HandMap
from kinecho.robots.humanoid.recognise import is_humanoid, recognise_humanoid

_ON_A_RIG = "For an arm: kinecho run RIG --input CLIP --fast --record DIR --set right.fingers.method=wrist"


def wrist_job(request: Request) -> Job:
    """Return the job that suits the request's robot."""
    if request.tip is not None:
        raise InputError("--tip", "a clip does not say where the arm stands, and a rig does", _ON_A_RIG)
    if request.robot is not None and is_humanoid(load_robot(request.robot)):
        return HumanoidWristsJob(request)
    return FloatingHandJob(request)


class HumanoidWristsJob(HumanoidJob):
    """Makes a standing humanoid's arms follow both of a person's wrists."""

    def __init__(self, request: Request) -> None:
        self._options = options = HumanoidOptions.of(request, "a humanoid, which follows both wrists")
        self._maps = options.maps()
        self._robot = FloatingHumanoid(recognise_humanoid(load_robot(options.robot), self._maps.robot))
        self._writer = options.writer(self._robot.humanoid.model)

    def solve(self, source: Source, progress: Progress) -> tuple[Motion, JobResult]:
        if not source.is_body_clip:
            cure = "Give a whole body's clip, or name a robot hand with --robot."
            raise InputError(source.path, "a hand's clip does not say where the shoulder is", cure)
        options = self._options
        clip = read_body_clip(source.path, self._maps.skeleton, options.body_model)
        motion, errors_m = follow_wrists(self._robot, clip, progress)
        median_mm, p95_mm = np.percentile(1e3 * errors_m, (50, 95)).tolist()
        errors = f"hands off their targets by {median_mm:.1f} mm (median) and {p95_mm:.1f} mm (95th percentile)"
        review = wrists_review(motion, errors_m)
        if options.output_fps:
            motion = motion.resampled(options.output_fps)
        outcome = JobResult(
            method=METHOD,
            figures={"median_error_mm": median_mm, "p95_error_mm": p95_mm},
            lines=[*clip.notes, errors],
            robot_lines=[f"{self._robot.model.description.place} stands still, and only its arms move."],
            map=Maps(skeleton=clip.layout, robot=self._robot.humanoid.layout),
            unsure=bool(self._robot.humanoid.doubts),
        )
        return judged(motion, outcome, review)


@dataclass(frozen=True, kw_only=True)
class FloatingHandOptions(Options):
    """The options for a lone hand under the wrist method."""

    robot: str
    side: Side | None = None
    map_file: Path | None = None
    body_model: Path | None = None


class FloatingHandJob(Job):
    """Makes a lone robot hand's base follow one wrist, from a hand's clip or a body's."""

    def __init__(self, request: Request) -> None:
        self._options = options = FloatingHandOptions.of(request, "a lone hand under the wrist method")
        model = load_robot(options.robot)
        hand_map = HandMap.load(options.map_file) if options.map_file else None
        try:
            self._hand = recognise_hand_or_gripper(model, hand_map, options.side)
        except InputError as error:
            raise InputError(error.place, error.cause, f"{error.cure} {_ON_A_RIG}") from None
        if len(model.q0) != len(model.joints):
            raise InputError(options.robot, "it has a free or ball joint", "Remove it: the method moves the base.")

    def solve(self, source: Source, progress: Progress) -> tuple[Motion, JobResult]:
        options = self._options
        hand = self._hand
        if source.is_body_clip:
            body = read_body_clip(source.path, None, options.body_model)
            side = options.side or hand.side
            t = body.t
            palms = palms_of_body(body, side)
            keypoints = body.hands.get(side)
            notes = list(body.notes)
        else:
            clip = read_hand(source, options.input_fps, options.side, progress)
            side = clip.side
            t = clip.t
            palms = palms_of_keypoints(clip.keypoints, side)
            keypoints = clip.keypoints
            notes = list(clip.notes)
            if not clip.wrist_moves:
                notes.append("The clip's wrist is fixed at the origin, so the hand only turns.")
        with blaming(source):
            motion = float_hand(hand, t, palms, live=options.live)
        notes += missing_lines("Frames with no hand", motion, options)
        motion = replace(motion, keypoints=keypoints, texts=motion.texts | {"side": side})
        review = wrists_review(motion)
        if options.fps:
            motion = motion.resampled(options.fps)
        outcome = JobResult(
            method=METHOD,
            lines=[f"The base follows the person's {side} wrist, and the fingers rest.", *notes],
            robot_lines=hand_lines(hand),
            map=hand.layout,
            unsure=bool(hand.doubts),
        )
        return judged(motion, outcome, review)
