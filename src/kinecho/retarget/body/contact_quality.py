"""The figures for what a humanoid bears on besides its feet, and for the height that it keeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.base.curves import runs
from kinecho.human.body.clip import BodyClip
from kinecho.human.samples import SIDES
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.pads import Pads, pads_of
from kinecho.retarget.body.person import Person
from kinecho.retarget.body.touches import CONTACT_NAMES, ELBOWS, HANDS, PARTS, contact_flags, find_touches
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import Reviewer
from kinecho.retarget.terrain import Terrain
from kinecho.spatial.resample import resample
from kinecho.spatial.vectors import norm

CONTACT_LIMITS = {
    "hanging_s": (0.6, "the robot stays in the air for {:.1f} s without falling, as if it hung from something"),
    "drift_cm": (40.0, "{:.0f} cm of height was taken out as the tracker's drift"),
    "height_lost_cm": (10.0, "the robot climbs {:.0f} cm less than the person would at its size"),
    "hand_slide_cm_s": (8.0, "hands that bear weight slide at {:.0f} cm/s"),
    "hand_slip_cm": (4.0, "a hand that bears weight slips by {:.0f} cm"),
    "body_slide_cm_s": (12.0, "knees, elbows, a seat or a back that bear weight slide at {:.0f} cm/s"),
    "contact_gap_cm": (6.0, "a hand, knee, elbow, seat or back that bears weight is {:.0f} cm off the ground"),
    "hands_apart_cm": (6.0, "hands that meet on the person are {:.0f} cm apart"),
}
_Timed = tuple[float, float]
"""A figure, and its time."""
_AROUND = np.array([(0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
_SLIP_S = 0.25
"""A slip is how far a hand slides in this long. A mean over a whole clip would hide it."""
_LONG_CONTACT_S = 1.0
"""A contact that lasts this long is also judged by itself, since the good ones of a long clip would hide it."""
_FALL_S = 0.15
_FALLING = 4.0
"""In legs a second squared, a third of gravity. A body falls if it speeds downward by more, that long either way."""
_RISE_S = 1.0
"""A height counts as climbed if it is the median over this long."""


def terrain_notes(motion: Motion) -> list[str]:
    """Return what was guessed about the ground."""
    terrain = motion.terrain
    if terrain is None or not terrain.is_inferred:
        return []
    count = len(terrain.solids)
    solids = f"{count} steps, slopes or seats were" if count > 1 else "A step, slope or seat was"
    return [f"{solids} inferred from where the person bears weight, up to {100.0 * terrain.top_m:.0f} cm high."]


def with_contacts(floating: FloatingHumanoid, clip: BodyClip, motion: Motion) -> Motion:
    """Return the motion, with the contacts of the clip's person if it carries none, as one from elsewhere does."""
    if motion.contacts is not None:
        return motion
    footing = Footing.inferred(Person.of(clip), floating)
    flags = contact_flags(footing, find_touches(footing))
    contacts = resample(clip.t, flags.astype(float), motion.t) > 0.999
    return replace(motion, contact_names=list(CONTACT_NAMES), contacts=contacts)


def judge_drift(reviewer: Reviewer, clip: BodyClip) -> None:
    """Note how much height was taken out of a clip as it was read."""
    drift_cm = 100.0 * np.abs(clip.floor - clip.floor[0])
    at_s = float(clip.t[drift_cm.argmax()])
    if clip.floor.any():
        reviewer.curve("Drift taken out", "cm", CONTACT_LIMITS["drift_cm"][0], clip.t, drift_cm)
    reviewer.figure("drift_cm", 100.0 * float(np.ptp(clip.floor)), at_s)


def judge_height(reviewer: Reviewer, motion: Motion, t: Array, robots: Array, persons: Array) -> None:
    """Note the terrain, and how much of the person's climb is lost. Each gives its lower ankle's (T,) height.

    The person is at the robot's size.
    """
    if motion.terrain is not None:
        name = "inferred_terrain_cm" if motion.terrain.is_inferred else "given_terrain_cm"
        reviewer.figure(name, 100.0 * motion.terrain.top_m, t[robots.argmax()])
    is_known = np.isfinite(persons)
    if np.count_nonzero(is_known) < 2:
        return
    width = min(round(_RISE_S / (t[1] - t[0])) + 1, np.count_nonzero(is_known))
    robots, persons = (median_filter(heights[is_known], width, mode="mirror") for heights in (robots, persons))
    lost_cm = 100.0 * max(np.ptp(persons) - np.ptp(robots), 0.0)
    reviewer.figure("height_lost_cm", lost_cm, t[is_known][(persons - robots).argmax()])


def judge_hanging(reviewer: Reviewer, floating: FloatingHumanoid, t: Array, rows: Array, is_airborne: Flags) -> None:
    """Note the longest time in which nothing holds the robot up, and yet it does not fall."""
    hangs = [(0.0, t[0])]
    for first, last in runs(is_airborne):
        if t[last] - t[first] < 3.0 * _FALL_S:
            continue
        step_s = t[1] - t[0]
        span = round(_FALL_S / step_s)
        pads = pads_of(floating)
        heights = pads.centres(rows[first : last + 1], pads.balls)[..., 2].mean(axis=1) / floating.leg_m
        falling = (2.0 * heights[span:-span] - heights[: -2 * span] - heights[2 * span :]) / (span * step_s) ** 2
        for start, end in runs(falling < _FALLING):
            hangs.append(((end - start + 2 * span) * step_s, t[first + span + (start + end) // 2]))
    reviewer.figure("hanging_s", *max(hangs))


def judge_touches(reviewer: Reviewer, pads: Pads, motion: Motion, t: Array, rows: Array) -> None:
    """Note how the robot's parts slide and hover while the person's bear weight. `rows` are its `q` at `t`."""
    if motion.contacts is None or len(t) < 2:
        return
    flags = dict(zip(motion.contact_names, resample(motion.t, motion.contacts.astype(float), t).T > 0.999, strict=True))
    never = np.zeros(len(t), bool)
    slides = np.full((len(PARTS), len(t) - 1), np.nan)
    gaps = np.full((len(PARTS), len(t)), np.nan)
    for part, name in enumerate(PARTS):
        is_down = flags.get(name, never)
        is_held = is_down | flags.get(f"{SIDES[part]}_grip", never) if part in HANDS else is_down
        if not (pads.has[part] and is_held.any()):
            continue
        balls = pads.part_balls[part]
        centres = pads.centres(rows, balls)
        slowest = norm(np.diff(centres[..., :2], axis=0)).min(axis=1) / np.diff(t)
        slides[part] = np.where(is_held[1:], 100.0 * slowest, np.nan)
        ground = _ground_under(motion.terrain, centres[is_down], balls["radius"]) if motion.terrain else 0.0
        gaps[part, is_down] = 100.0 * (centres[is_down, :, 2] - balls["radius"] - ground).min(axis=1).clip(0.0)
    _note(reviewer, "hand_slide_cm_s", "Hands sliding", "cm/s", t[1:], slides[: len(HANDS)])
    _judge_slips(reviewer, t, slides[: len(HANDS)])
    _note(reviewer, "body_slide_cm_s", "Body sliding", "cm/s", t[1:], slides[len(HANDS) :])
    long_gaps = _long_contacts(t, np.delete(gaps, ELBOWS, axis=0))  # An elbow is meant to give way to its hand.
    _note(reviewer, "contact_gap_cm", "Contacts hovering", "cm", t, gaps, long_gaps)
    for part in range(len(PARTS)):
        most_cm_s, _ = CONTACT_LIMITS["hand_slide_cm_s" if part in HANDS else "body_slide_cm_s"]
        reviewer.mark("sliding", pads.own_links[part], t[1:], slides[part] > 2.0 * most_cm_s)
    _judge_meeting(reviewer, pads, t, rows, flags.get("hand_to_hand", never))


def _ground_under(terrain: Terrain, centres: Array, radii: Array) -> Array:
    """Return the highest ground under any part of each of (T, balls), since one may rest on an edge."""
    return np.asarray(terrain.heights(centres[:, :, None] + radii[:, None, None] * _AROUND).max(axis=2))


def _judge_slips(reviewer: Reviewer, t: Array, slides_cm_s: Array) -> None:
    if np.isfinite(slides_cm_s).any():
        width = max(round(_SLIP_S / (t[1] - t[0])), 1)
        steps_cm = np.nan_to_num(slides_cm_s) * np.diff(t)
        slips_cm = width * uniform_filter1d(steps_cm, width, mode="constant").max(axis=0)
        reviewer.figure("hand_slip_cm", slips_cm.max(), t[1 + slips_cm.argmax()])


def _judge_meeting(reviewer: Reviewer, pads: Pads, t: Array, rows: Array, do_meet: Flags) -> None:
    if not (do_meet.any() and pads.has[list(HANDS)].all()):
        return
    apart_cm = np.full((1, len(t)), np.nan)
    apart_cm[0, do_meet] = 100.0 * pads.between_hands_m(rows[do_meet])
    _note(reviewer, "hands_apart_cm", "Hands apart", "cm", t, apart_cm, _long_contacts(t, apart_cm))


def _note(
    reviewer: Reviewer, figure: str, curve: str, unit: str, t: Array, values: Array, others: Sequence[_Timed] = ()
) -> None:
    """Note the mean of (parts, T) values, which are NaN where there is no contact, or any of `others` that is worse."""
    known = values[np.isfinite(values)]
    if len(known):
        at_s = reviewer.curve(curve, unit, CONTACT_LIMITS[figure][0], t, np.fmax.reduce(values))
        reviewer.figure(figure, *max([(float(known.mean()), at_s), *others]))


def _long_contacts(t: Array, values: Array) -> list[_Timed]:
    """Return the mean of each long stretch in which a row of (parts, T) values is known, and the time of its peak."""
    return [
        (float(row[first : last + 1].mean()), float(t[first + row[first : last + 1].argmax()]))
        for row in values
        for first, last in runs(np.isfinite(row))
        if t[last] - t[first] >= _LONG_CONTACT_S
    ]
