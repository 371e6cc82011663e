"""Whether a recording can be believed. A robot that follows a misread person perfectly still moves wrongly."""

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.human.body.clip import BodyClip
from kinecho.human.body.skeleton_map import ARM, LEG
from kinecho.human.samples import SIDES
from kinecho.retarget.body.measures import RATE_HZ, Tracks
from kinecho.retarget.body.video_quality import VIDEO_LIMITS
from kinecho.retarget.review import Reviewer
from kinecho.spatial.vectors import dot, norm

PERSON_LIMITS = {
    "guesses": (0.0, "{subject}"),
    **VIDEO_LIMITS,
    "leap_cm": (30.0, "the person leaps {:.0f} cm between two frames, as at a cut or a loss of tracking"),
    "stretch_pct": (15.0, "the person's {subject} changes length by {:.0f}%, as with a wrong depth or swapped labels"),
    "lean_deg": (12.0, "the person stands {:.0f} degrees off balance, as in the axes of a tilted camera"),
}
_BONES = {"thigh": LEG[:2], "shin": LEG[1:], "upper arm": ARM[:2], "forearm": ARM[1:]}
_MASS_SHARES = {"hip": 0.18, "shoulder": 0.16, "knee": 0.075, "ankle": 0.04, "elbow": 0.025, "wrist": 0.02}
"""Roughly, of a person's mass, on each side."""
_GRAVITY_M_S2 = 9.81
_LEAST_STANDING_S = 1.5
"""For less than this, a person can be off balance."""
_REACHING_M = 0.4
"""A hand that hangs or swings is nearer than this to its hip."""


def judge_reading(reviewer: Reviewer, clip: BodyClip) -> None:
    """Note what was dropped or guessed as the clip was read."""
    for note in clip.notes:
        reviewer.note(note)
    reviewer.figure("guesses", len(clip.guesses), subject="; ".join(clip.guesses))
    for name, finding in clip.findings.items():
        reviewer.figure(name, *finding)


def judge_person(reviewer: Reviewer, tracks: Tracks) -> None:
    """Note what the person does that nobody can."""
    if len(tracks.t) > 2:
        _judge_leaps(reviewer, tracks)
        _judge_bones(reviewer, tracks)
        _judge_balance(reviewer, tracks)


def _judge_leaps(reviewer: Reviewer, tracks: Tracks) -> None:
    leaps_cm = 100.0 * norm(np.diff(list(tracks.person.values()), 2, axis=1)).mean(axis=0)
    reviewer.figure("leap_cm", np.fmax.reduce(leaps_cm), tracks.t[1 + np.nan_to_num(leaps_cm).argmax()])


def _judge_bones(reviewer: Reviewer, tracks: Tracks) -> None:
    """Note the mean change in the length of the bone that changes most."""
    person = tracks.person
    bones = {
        f"{side} {bone}": norm(person[f"{side}_{start}"] - person[f"{side}_{end}"])
        for side in SIDES
        for bone, (start, end) in _BONES.items()
    }
    lengths = np.array(list(bones.values()))
    is_known = np.isfinite(lengths).all(axis=0)
    if is_known.any():
        lengths = lengths[:, is_known]
        changes = np.abs(lengths / np.median(lengths, axis=1, keepdims=True) - 1.0)
        worst = int(changes.mean(axis=1).argmax())
        at_s = tracks.t[is_known][changes[worst].argmax()]
        reviewer.figure("stretch_pct", 100.0 * changes[worst].mean(), at_s, list(bones)[worst])


def _judge_balance(reviewer: Reviewer, tracks: Tracks) -> None:
    """On average, the line from the feet to the centre of mass points along `gravity + acceleration`.

    The weight may be anywhere between the feet, so it is taken to be where it best holds the person up.
    """
    person = tracks.person
    centre = np.sum([share * person[f"{side}_{part}"] for side in SIDES for part, share in _MASS_SHARES.items()], 0)
    left, right = ((person[f"{side}_ankle"] + person[f"{side}_toe"]) / 2.0 for side in SIDES)
    acceleration = np.gradient(np.gradient(centre, axis=0), axis=0) * RATE_HZ**2
    is_free = tracks.is_on_feet_alone() & ~_may_hold_on(tracks)
    stands = tracks.bears("left_foot", "right_foot") & is_free & np.isfinite(acceleration).all(axis=1)
    if stands.sum() < _LEAST_STANDING_S * RATE_HZ:
        return
    line = np.median((centre - _nearest_between(left, right, centre))[stands], axis=0)
    slope = line[:2] / line[2] - acceleration[stands, :2].mean(axis=0) / _GRAVITY_M_S2
    reviewer.figure("lean_deg", np.degrees(np.arctan(np.hypot(*slope))))


def _nearest_between(a: Array, b: Array, point: Array) -> Array:
    """Return the place between `a` and `b` that is nearest to a point, seen from above."""
    line = (b - a)[:, :2]
    share = dot((point - a)[:, :2], line) / np.maximum(dot(line, line), 1e-9)
    return np.array(a + share.clip(0.0, 1.0)[:, None] * (b - a))


def _may_hold_on(tracks: Tracks) -> Flags:
    """Say when a hand is away from the hips, where there may be a rail or a wall that the clip does not show."""
    person = tracks.person
    return np.array(np.max([norm(person[f"{s}_wrist"] - person[f"{s}_hip"]) for s in SIDES], axis=0) > _REACHING_M)
