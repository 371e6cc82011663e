"""Retargeting a whole body's clip onto a humanoid."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from kinecho.balance.body import FreeBody
from kinecho.base.errors import InputError
from kinecho.batch.jobs.job import Job, JobResult, Options, Progress, blaming, judged, missing_lines
from kinecho.batch.jobs.maps import Maps
from kinecho.batch.jobs.physics import physics_stage
from kinecho.batch.jobs.request import Physics, Request
from kinecho.batch.jobs.source import Source
from kinecho.human.body.clip import BodyClip, describe_body
from kinecho.human.body.skeleton_map import BodyMap
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.kinematics.model import Model
from kinecho.retarget.body.methods import METHODS
from kinecho.retarget.body.quality import body_quality
from kinecho.retarget.body.retargeter import BodyRetargeter
from kinecho.retarget.body.terrain_axes import in_clips_world
from kinecho.retarget.formats.formats import FORMATS, OURS
from kinecho.retarget.formats.writer import Writer
from kinecho.retarget.motion import Motion
from kinecho.retarget.object_files import read_object
from kinecho.robots.catalog import load_robot
from kinecho.robots.humanoid.recognise import Humanoid, is_humanoid
from kinecho.sim.scenery.terrain_files import read_terrain

_SLOWEST_SOLVE_HZ = 20.0
"""Footfalls are lost below this, so a lower rate is picked from a solve at a multiple of it."""
_FIGURE_LINES = (
    {
        "skate_cm_s": "skating {:.2f} cm/s",
        "penetration_cm": "penetration {:.2f} cm",
        "floating_pct": "floating {:.1f}%",
        "self_collision_pct": "self-collision {:.1f}%",
        "overspeed_pct": "over speed {:.1f}%",
    },
    {
        "limb_deg": "limb error {:.1f} degrees",
        "keypoint_cm": "wrists and ankles {:.1f} cm",
        "jerk_mrad": "jerk {:.0f} mrad",
        "loop_gap_mm": "closed chains within {:.2f} mm",
    },
    {
        "hand_slide_cm_s": "hands sliding {:.1f} cm/s",
        "body_slide_cm_s": "other contacts sliding {:.1f} cm/s",
        "contact_gap_cm": "contacts hovering {:.1f} cm",
        "hands_apart_cm": "hands that meet {:.1f} cm apart",
    },
    {
        "object_gap_cm": "hands {:.1f} cm from their holds on the object",
        "object_depth_cm": "the robot {:.1f} cm inside it",
    },
)


@dataclass(frozen=True, kw_only=True)
class HumanoidOptions(Options):
    """The options of every job that moves a humanoid."""

    robot: str
    map_file: Path | None = None
    body_model: Path | None = None
    format: str = OURS

    @property
    def output_fps(self) -> float | None:
        """The rate of the file. With None, it has one row an input frame."""
        return self.fps or FORMATS[self.format].fps

    def maps(self) -> Maps:
        """Read the file that `--map` names, if any."""
        return Maps.load(self.map_file) if self.map_file else Maps()

    def writer(self, model: Model) -> Writer | None:
        """Return the writer of another project's format, or None for kinecho's own."""
        if FORMATS[self.format].write is None:
            return None
        assert self.output_fps is not None
        return Writer(self.format, model, self.output_fps)


@dataclass(frozen=True, kw_only=True)
class BodyOptions(HumanoidOptions):
    """The options for a whole body's clip."""

    terrain: Path | None = None
    scale_terrain: bool = False
    object: Path | None = None
    object_poses: Path | None = None
    physics: Physics | None = None
    policy: Path | None = None
    policy_manifest: Path | None = None


class HumanoidJob(Job):
    """A job whose motions can be written in other projects' formats."""

    _writer: Writer | None

    def save(self, motion: Motion, path: Path) -> None:
        if self._writer is None:
            motion.save(path)
        else:
            self._writer.save(motion, path)


class BodyJob(HumanoidJob):
    """Makes a humanoid follow a whole body, and judges whether the motion is worth keeping."""

    def __init__(self, request: Request) -> None:
        self._options = options = BodyOptions.of(request, "a whole body's clip")
        self._input_fps = request.input_fps  # With None, each format has its own usual rate.
        self._maps = options.maps()
        self._body = self._retargeter()
        if options.live:  # A method that has no such form refuses now, and not at every clip.
            METHODS[self._body.method].require_live()
        if options.body_model is not None and not options.body_model.is_file():
            raise InputError(options.body_model, "there is no such file", "Give the body model's .npz.")
        self._terrain = read_terrain(options.terrain) if options.terrain else None
        self._object = (
            read_object(options.object, options.object_poses) if options.object and options.object_poses else None
        )
        skeleton = self._maps.skeleton or BodyMap()
        if self._terrain and skeleton.level_floor is None:  # The terrain says what the heights are.
            self._maps = Maps(skeleton=skeleton.model_copy(update={"level_floor": False}), robot=self._maps.robot)
        self._physics = None
        if options.physics:
            free = FreeBody(load_robot(options.robot), self._maps.robot)
            self._physics = physics_stage(options.physics, free, options.policy, options.policy_manifest)
        self._writer = options.writer(self._body.humanoid.model)
        self._robot_lines = _humanoid_lines(self._body.humanoid) + self._format_lines()

    def solve(self, source: Source, progress: Progress) -> tuple[Motion, JobResult]:
        options = self._options
        body = self._body
        fps = options.output_fps
        solve_hz = None if fps is None else fps * math.ceil(_SLOWEST_SOLVE_HZ / fps)
        clip, progress = self.read(source, solve_hz, progress)
        with blaming(source):
            terrain, axes_notes = in_clips_world(self._terrain, clip) if self._terrain else (None, [])
            motion = body.retarget(
                clip,
                live=options.live,
                terrain=terrain,
                scale_terrain=options.scale_terrain,
                object=self._object,
                progress=progress,
            )
        clip = replace(clip, notes=[*clip.notes, *axes_notes])

        quality = body_quality(body.floating, clip, motion)
        figures = quality.figures
        review = quality.review
        summary, *details = describe_body(clip)
        lines = [summary, *clip.notes, *_figure_lines(figures)]
        lines += [note for note in review.notes if note not in (*clip.notes, *body.humanoid.doubts)]
        lines += missing_lines("Frames with no solution", motion, options)
        lines += [f"Over its limit: {check}." for check in review.checks if check.value > check.limit]
        if self._physics is not None:
            played = self._physics(motion, source.path, progress)
            motion = played.motion
            figures = figures | played.figures
            review += played.review
            lines += played.lines

        if self._writer is not None and (motion.terrain or motion.object):
            lines.append("What the format cannot hold is beside the motion, in its .terrain and .object files.")
        if fps is not None and fps != solve_hz:
            motion = motion.resampled(fps)
        outcome = JobResult(
            method=body.method,
            figures=figures,
            lines=lines,
            robot_lines=self._robot_lines,
            skeleton_lines=[line for line in details if line not in clip.notes],
            map=Maps(skeleton=clip.layout, robot=body.humanoid.layout),
            unsure=bool(body.humanoid.doubts),
            conventions=clip.layout.model_dump(include={"up", "unit_m"}),
        )
        return judged(motion, outcome, review)

    def read(self, source: Source, fps: float | None, progress: Progress) -> tuple[BodyClip, Progress]:
        """Return the person's motion, and what hears of the work that is left."""
        options = self._options
        return read_body_clip(source.path, self._maps.skeleton, options.body_model, fps, self._input_fps), progress

    def _retargeter(self) -> BodyRetargeter:
        options = self._options
        try:
            return BodyRetargeter(options.robot, method=options.method, map=self._maps.robot)
        except InputError as error:
            if self._maps.robot is None and not is_humanoid(load_robot(options.robot)):
                cause = f"a whole body's clip needs a humanoid, and {error.cause}"
                raise InputError(error.place, cause, error.cure) from None
            raise

    def _format_lines(self) -> list[str]:
        if self._writer is None:
            return []
        lines = [f"The {self._options.format} format, at {self._options.output_fps:g} frames a second."]
        if self._writer.joint_names != self._body.joint_names:
            lines.append(f"  Its joints are {', '.join(self._writer.joint_names)}.")
        return lines


def _figure_lines(figures: dict[str, float]) -> list[str]:
    lines = []
    for forms in _FIGURE_LINES:
        lines.append(", ".join(form.format(figures[key]) for key, form in forms.items() if key in figures))
    return list(filter(None, lines))


def _humanoid_lines(humanoid: Humanoid) -> list[str]:
    layout = humanoid.layout
    lines = [f"{humanoid.model.description.place} is a humanoid with {len(humanoid.model.joints)} joints."]
    lines += [f"  {line}" for line in layout.lines() if line.partition(":")[0] not in layout.links]
    by_side: dict[str, list[str]] = {"": [], "left": [], "right": []}
    for part, point in layout.links.items():
        side, _, name = part.rpartition("_")
        by_side[side].append(f"{name} {point}")
    lines += [f"  {side or 'trunk'}: {', '.join(parts)}" for side, parts in by_side.items()]
    return lines + [f"Unsure: {doubt}" for doubt in humanoid.doubts]
