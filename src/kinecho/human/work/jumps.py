"""Finding where a tracker, and not the hand, has leapt."""

from dataclasses import replace

import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.human.work.motion import BRIEF_GAP_S, HandMotion, Stretch

_NOISE_M = 0.02
_FASTEST_M_S = 5.0
_NOISE_RAD = 0.3
_FASTEST_RAD_S = 20.0
"""A step is a leap if it is longer than the noise, plus what the fastest hand does in that time."""
_LONGEST_EXCURSION_S = 5.0


def without_spikes(hand: HandMotion) -> tuple[HandMotion, list[Stretch]]:
    """Return the hand without its spikes, and the stretches in which it jumped.

    A spike leaps away and is back within a brief gap. A jump that leaps back later spoils all the time between. One
    that never does spoils only its own step.
    """
    wrist = hand.wrist.copy()
    rows = np.flatnonzero(hand.tracked)
    strays = _strays(wrist[rows, :3])
    wrist[rows[strays]] = np.nan
    rows = rows[~strays]
    t = hand.t[rows]
    poses = hand.wrist[rows]
    steps = np.arange(len(t))
    leaps = np.flatnonzero(_is_leap(t, poses, steps[:-1], steps[1:]))
    jumps: list[Stretch] = []
    sound_from = 0
    for index, before in enumerate(leaps.tolist()):
        if before < sound_from:
            continue
        soon = leaps[index + 1 : np.searchsorted(leaps, np.searchsorted(t, t[before] + _LONGEST_EXCURSION_S))]
        back = soon[_undoes(t, poses, before, soon)]
        sound_from = int(back[0]) + 1 if len(back) else before + 1
        wrist[rows[before + 1 : sound_from]] = np.nan
        if not len(back) or t[sound_from] - t[before] > BRIEF_GAP_S + hand.period_s:
            jumps.append((float(t[before]), float(t[sound_from])))
    return replace(hand, wrist=wrist), jumps


def _strays(xyz: Array) -> Flags:
    """Return the single samples that lie well away from both neighbours, which are near each other."""
    strays = np.zeros(len(xyz), np.bool_)
    steps_m = np.linalg.norm(np.diff(xyz, axis=0), axis=1)
    across_m = np.linalg.norm(xyz[2:] - xyz[:-2], axis=1)
    usual_m = np.maximum(np.r_[0.0, steps_m[:-2]], np.r_[steps_m[2:], 0.0]) if len(xyz) > 2 else 0.0
    strays[1:-1] = np.minimum(steps_m[:-1], steps_m[1:]) > _NOISE_M + np.maximum(across_m, 2.0 * usual_m)
    return strays


def _is_leap(t: Array, poses: Array, before: Indices | int, after: Indices) -> Flags:
    seconds = t[after] - t[before]
    metres = np.linalg.norm(poses[after, :3] - poses[before, :3], axis=-1)
    is_far = metres > _NOISE_M + _FASTEST_M_S * seconds
    return np.asarray(is_far | (_angles(poses, before, after) > _NOISE_RAD + _FASTEST_RAD_S * seconds))


def _undoes(t: Array, poses: Array, leap: int, later: Indices) -> Flags:
    """Return which later leaps bring the hand back: at once to where it was, or after a while by the same step."""
    is_soon = t[later] - t[leap] <= BRIEF_GAP_S
    away = poses[leap + 1, :3] - poses[leap, :3]
    left_m = np.linalg.norm(away + poses[later + 1, :3] - poses[later, :3], axis=1)
    turn_rad = _angles(poses, leap, np.array([leap + 1]))
    is_same_turn = np.abs(_angles(poses, later, later + 1) - turn_rad) < _NOISE_RAD
    is_same_step = is_same_turn & (left_m < _NOISE_M + 0.3 * np.linalg.norm(away))
    return np.asarray(is_same_step | (is_soon & ~_is_leap(t, poses, leap, later + 1)))


def _angles(poses: Array, before: Indices | int, after: Indices) -> Array:
    cosines = np.abs((poses[before, 3:] * poses[after, 3:]).sum(axis=-1))
    return np.asarray(2.0 * np.arccos(cosines.clip(max=1.0)))
