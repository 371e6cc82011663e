"""How a training's steps are shared between the teacher and the student, and what changes as each learns."""

from typing import Literal, NamedTuple

Learner = Literal["teacher", "student"]
STEPS = 45_000_000
MAX_STEPS = 10**10
ROBOTS = 256
HORIZON = 24
ROUND = ROBOTS * HORIZON
"""The steps between one update of the networks and the next."""
_TEACHER_SHARE = 0.6
_MOST_TEACHER_ROUNDS = 2700
"""In a long training the rest goes to the student, which is the one that must not fall."""


class Settings(NamedTuple):
    """What holds for one round."""

    exploration: float
    """The standard deviation of the actions."""
    push_share: float
    wanted_kl: float | None
    """The learning rate is steered so that an update changes the policy by this much. None leaves it as it is."""
    imitation: float
    """The weight of the student's divergence from the teacher, against 1 for PPO's own loss."""


class Standing(NamedTuple):
    """How a training is going, over its last round, with the noise by which it explores."""

    learner: Learner
    steps: int
    """So far, of both learners."""
    reward: float
    """For one step, from 0 to 1."""
    falls_per_minute: float


def rounds_of(steps: int) -> dict[Learner, int]:
    """Return how many rounds each learner gets."""
    rounds = -(-steps // ROUND)
    taught = min(max(round(_TEACHER_SHARE * rounds), 1), _MOST_TEACHER_ROUNDS)
    return {"teacher": taught, "student": max(rounds - taught, 1)}


def settings_at(learner: Learner, share: float) -> Settings:
    """Return the settings for a learner that has had this share of its rounds.

    At first the student does little but imitate, in the states that it reaches itself, as in DAgger.
    """
    import numpy as np  # Not at the top, since the command line reads this file's defaults.

    def between(shares: tuple[float, ...], values: tuple[float, ...]) -> float:
        return float(np.interp(share, shares, values))

    if learner == "teacher":
        exploration = between((0.0, 0.15, 1.0), (0.7, 0.5, 0.35))
        wanted_kl = between((0.0, 0.5, 1.0), (0.04, 0.025, 0.008))
        return Settings(exploration, between((0.1, 0.6), (0.3, 1.0)), wanted_kl, 0.0)
    imitation = 10.0 ** between((0.1, 0.25, 0.7), (0.0, -1.3, -2.0))
    is_imitating = share < 0.15
    student_kl = None if is_imitating else between((0.5, 1.0), (0.02, 0.003))
    return Settings(between((0.0, 1.0), (0.35, 0.25)), 1.0, student_kl, imitation)
