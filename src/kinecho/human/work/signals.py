"""The few smoothed curves of a hand's motion by which its work is cut."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array, Flags
from kinecho.human.work.motion import HandMotion, Keypoints
from kinecho.spatial.resample import resample

STEP_S = 0.02
"""Between the rows of every curve."""
_SMOOTHING_S = 0.06
_HAND_M = 0.18
"""From the wrist to the middle fingertip. Every hand's fingers are scaled to this."""
_LEVER_M = 0.1
"""A turn counts as the motion of a point this far from the wrist."""
_STILL_M_S = 0.04
_LONGEST_GUESS_S = 3.0
"""Across a longer gap, the hand is not taken to have been moving."""
_QUICK_S = 0.2
_NOISE_S = 0.09
"""Smoothed noise changes by its own size in about this time."""
_NOISE_MARGIN = 3.5
"""A hand is still under this many times the speed of its noise."""
_MOST_JITTER_SHARE = 0.1
"""Of a hand's brisk speed. One that never rests has no quiet seconds, and its motion must not pass for noise."""


@dataclass(frozen=True, slots=True, eq=False)
class Signals:
    """One hand's curves, with a row every `STEP_S`. Gaps are filled in along lines."""

    position: Array
    """(rows, 3) of the wrist."""
    speed: Array
    """Of the wrist, in m/s."""
    posture: Array
    """(rows, n) the wrist's position, its turn and the fingers' spans, all as metres."""
    activity: Array
    """How fast the posture changes. Under 1, that is only tremor, drift or the tracker's noise."""
    aperture: Array | None
    """From the thumb's tip to the nearer of the index and middle fingertips, in a hand of the usual size."""
    aperture_noise_m: float
    noise_m: float
    """What the smoothing leaves of the noise, in the aperture and in the whole posture."""

    @staticmethod
    def of(hand: HandMotion, t: Array) -> "Signals":
        """Measure a hand, which has at least one tracked sample, at times that are `STEP_S` apart."""
        rows = hand.tracked
        turns = Rotation.from_quat(hand.wrist[rows, 3:], scalar_first=True)
        levers = np.c_[turns.apply((0.0, 0.0, _LEVER_M)), turns.apply((0.0, 0.5 * _LEVER_M, 0.0))]
        parts = [hand.wrist[rows, :3], levers]
        if hand.keypoints is not None:
            parts.append(_spans(hand.keypoints, rows))
        smoothing = _SMOOTHING_S / STEP_S
        parts = [
            gaussian_filter1d(resample(hand.t[rows], part, t), smoothing, axis=0, mode="nearest") for part in parts
        ]
        lost = ~hand.known_at(t)
        velocities = [np.gradient(part, STEP_S, axis=0) for part in parts]
        speeds = np.array([np.linalg.norm(velocity, axis=1) for velocity in velocities])
        jitters_m_s = np.array([_jitter_m_s(velocity, ~lost) for velocity in velocities])
        jitters_m_s = jitters_m_s.clip(max=_MOST_JITTER_SHARE * np.quantile(speeds.max(axis=0), 0.99))
        activity = (speeds / np.maximum(_STILL_M_S, _NOISE_MARGIN * jitters_m_s)[:, None]).max(axis=0)
        noises_m = jitters_m_s * _NOISE_S
        for start_s, end_s in hand.gaps().tolist():
            if end_s - start_s > _LONGEST_GUESS_S:
                activity[np.searchsorted(t, start_s) : np.searchsorted(t, end_s)] = 0.0
        return Signals(
            position=parts[0],
            speed=speeds[0],
            posture=np.hstack(parts),
            activity=activity,
            aperture=None if hand.keypoints is None else parts[-1][:, 0],
            noise_m=float(np.linalg.norm(noises_m)),
            aperture_noise_m=float(noises_m[-1] / np.sqrt(2.0)),
        )

    def travel_m(self, first: int, last: int) -> float:
        """Return the size of the box that holds the hand's postures between two rows."""
        return float(np.linalg.norm(np.ptp(self.posture[first : last + 1], axis=0)))


def runs(flags: Flags) -> list[tuple[int, int]]:
    """Return the first row of each run of True, and the row after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _spans(keypoints: Keypoints, rows: Flags) -> Array:
    """Return (N, 2): from the thumb's tip to the nearer of the first two fingertips, and of the last two."""
    distances = np.linalg.norm(keypoints[:, 8::4] - keypoints[:, 4:5], axis=2)[rows]
    some = keypoints[np.flatnonzero(rows)[:: 1 + len(keypoints) // 1000]]
    length_m = np.median(np.linalg.norm(np.diff(some[:, [0, 9, 10, 11, 12]], axis=1), axis=2).sum(axis=1))
    return np.asarray(distances.reshape(-1, 2, 2).min(axis=2) * (_HAND_M / length_m), float)


def _jitter_m_s(velocity: Array, is_seen: Flags) -> float:
    """Return the speed that is only noise: its quick part, in the quietest tenth of the seconds.

    Trackers smooth their own noise, so the differences between successive samples would show too little of it.
    """
    quick = velocity - gaussian_filter1d(velocity, _QUICK_S / STEP_S, axis=0, mode="nearest")
    rows = round(1.0 / STEP_S)
    whole = len(quick) // rows * rows
    powers = np.square(quick[:whole]).sum(axis=1).reshape(-1, rows).mean(axis=1)
    powers = powers[is_seen[:whole].reshape(-1, rows).all(axis=1)]
    return float(np.sqrt(np.quantile(powers, 0.1))) if len(powers) else 0.0
