"""Refining a humanoid's motion: the search, and the verdict on what it found."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.base.errors import InputError
from kinecho.refining.changes import Change, find_changes
from kinecho.refining.checkpoint import Checkpoint
from kinecho.refining.plant import STEPS, Plant, leg_length_m
from kinecho.refining.replay import Replay, replay
from kinecho.refining.robot_checks import check_robot
from kinecho.refining.search import Search
from kinecho.refining.verdict import judge
from kinecho.retarget.commands import Commands
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import Cause, Review, Reviewer, with_review
from kinecho.retarget.terrain import Terrain
from kinecho.sim.clearance import Clearances
from kinecho.sim.reference import Reference, carried_body, played_motion, reference_of

Progress = Callable[[float], None]
"""Hears what share of the motion is done, from 0 to 1. It goes down when the search backs up."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Refinement:
    """How refining a motion went."""

    motion: Motion | None
    """What the robot does, with the `commands` that make it do so. None if the motion cannot be done."""
    changes: list[Change]
    figures: dict[str, float]
    """Up to the failure, if there is one."""
    review: Review

    @property
    def causes(self) -> list[str]:
        """Why the motion cannot be done, each with its time."""
        return [str(cause) for cause in self.review.causes]

    @property
    def failed_at_s(self) -> float | None:
        """The time of the earliest cause, in the motion's own `t`."""
        return min((cause.at_s for cause in self.review.causes), default=None)

    @property
    def line(self) -> str:
        """The main figures, as one line for a terminal."""
        return (
            f"on average the root is {100.0 * self.figures['root_error_m']:.1f} cm from the motion, "
            f"and the joints {self.figures['joint_error_rad']:.3f} rad"
        )

    def as_json(self) -> dict[str, Any]:
        """Return all but the motion, as `--json` prints it."""
        verdict = {"refined": self.motion is not None, "failed_at_s": self.failed_at_s, "causes": self.causes}
        return {**verdict, **self.figures, "changes": list(map(asdict, self.changes)), "notes": self.review.notes}


def refine(
    motion: Motion | str | Path, robot: str | Path | None = None, *, progress: Progress = lambda _: None
) -> Refinement:
    """Search for motor commands that carry a humanoid's motion out in MuJoCo, on its terrain and within its torques.

    `robot` takes the place of the one that the motion carries. An interrupted search goes on at the next call.
    """
    place = Path("motion" if isinstance(motion, Motion) else motion)
    loaded = motion if isinstance(motion, Motion) else Motion.load(place)
    return Refiner(carried_body(loaded, robot, place)).refine(loaded, place, progress)


class Refiner:
    """Refines motions for one robot."""

    def __init__(self, body: FreeBody) -> None:
        """Raise an `InputError` if the robot's masses or torque limits are missing."""
        check_robot(body, leg_length_m(body))
        self._body = body

    def refine(self, motion: Motion, place: object, progress: Progress) -> Refinement:
        """Search, and judge a fresh replay of what was found. `place` names the motion, for errors."""
        body = self._body
        if motion.object is not None:
            cause = "the robot handles an object, which refining does not simulate"
            raise InputError(place, cause, "Retarget the clip without --object.")
        reference = reference_of(motion, body, place)
        terrain = motion.terrain or Terrain(())
        plant = Plant(body, terrain)
        clearances = Clearances(body, terrain)
        search = Search(plant, reference, clearances)
        checkpoint = Checkpoint(plant, reference)
        _run(search, checkpoint, progress)

        ctrl = np.repeat(search.state.commands[: search.state.settled], STEPS, axis=0)
        ctrl = np.vstack([ctrl, ctrl[-1]])  # So that the motion's last moment, too, comes before a step.
        commands = Commands(plant.mjcf, search.start.qpos, search.start.qvel, ctrl)
        played = replay(commands)
        reached = played.qpos[::STEPS]
        reference = Reference(*(rows[: len(reached)] for rows in reference))
        reviewer = judge(plant, clearances, reference.t, reference.qpos, reached, is_end=not search.failure)
        reviewer.figure("tracked_s", reference.t[-1] - reference.t[0])
        _note_effort(reviewer, played, reference.t[0])
        unmoved = [joint for joint in body.joint_names if joint not in motion.joint_names]
        if unmoved:
            reviewer.note(f"These joints are not in the motion, and were kept near zero: {', '.join(unmoved)}.")
        if checkpoint.trouble:
            reviewer.note(f"An interruption would have lost the search, since {checkpoint.trouble}.")
        review = _with_causes(reviewer.review(), search.failure)

        refined = replace(played_motion(motion, body, reference.t[0] + played.t, played.qpos), commands=commands)
        return Refinement(
            motion=None if review.causes else with_review(refined, review),
            changes=find_changes(body.joint_names, reference.t, reference.qpos, reached),
            figures={name: round(value, 4) for name, value in reviewer.figures.items()},
            review=review,
        )


def _run(search: Search, checkpoint: Checkpoint, progress: Progress) -> None:
    saved = checkpoint.load()
    if saved is not None:
        search.resume(saved)
    while not search.is_over:
        checkpoint.save_if_due(search.state)
        progress(search.state.settled / search.rows)
        search.advance()
    checkpoint.remove()


def _note_effort(reviewer: Reviewer, played: Replay, start_s: float) -> None:
    reviewer.figure("torque_share", played.torque_share.max())
    reviewer.figure("contact_depth_m", played.depth_m.max(), start_s + played.t[played.depth_m.argmax()])


def _with_causes(review: Review, failure: list[Cause]) -> Review:
    """Return the review, with the causes for which the search gave up if it did."""
    return review.model_copy(update={"causes": failure}) if failure else review
