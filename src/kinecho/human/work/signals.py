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
_MEDIAN_PER_SIGMA = 0.6745


@dataclass(frozen=True, slots=True, eq=False)
class Signals:
    """One hand's curves, with a row every `STEP_S`. Gaps are filled in along lines, and `lost` says where."""

    lost: Flags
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

    @staticmethod
    def of(hand: HandMotion, t: Array) -> "Signals":
        """Measure a hand, which has at least one tracked sample, at times that are `STEP_S` apart."""
        rows = hand.tracked
        turns = Rotation.from_quat(hand.wrist[rows, 3:], scalar_first=True)
        columns = [hand.wrist[rows, :3], turns.apply((0.0, 0.0, _LEVER_M)), turns.apply((0.0, 0.5 * _LEVER_M, 0.0))]
        if hand.keypoints is not None:
            columns.append(_spans(hand.keypoints, rows))
        measured = np.hstack(columns)
        posture = gaussian_filter1d(resample(hand.t[rows], measured, t), _SMOOTHING_S / STEP_S, axis=0, mode="nearest")
        velocity = np.gradient(posture, STEP_S, axis=0)
        noise_m = _noise_m(measured, max(hand.period_s, STEP_S))
        noise_m_s = float(np.linalg.norm(noise_m)) / (np.sqrt(2.0) * _SMOOTHING_S)
        activity = np.linalg.norm(velocity, axis=1) / max(_STILL_M_S, 2.5 * noise_m_s)
        for start_s, end_s in hand.gaps().tolist():
            if end_s - start_s > _LONGEST_GUESS_S:
                activity[np.searchsorted(t, start_s) : np.searchsorted(t, end_s)] = 0.0
        return Signals(
            lost=~hand.known_at(t),
            position=posture[:, :3],
            speed=np.linalg.norm(velocity[:, :3], axis=1),
            posture=posture,
            activity=activity,
            aperture=None if hand.keypoints is None else posture[:, -2],
            aperture_noise_m=float(noise_m[-2]),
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


def _noise_m(measured: Array, period_s: float) -> Array:
    """Return the noise that is left in each column after smoothing. Third differences hold little but the noise."""
    if len(measured) < 4:
        return np.zeros(measured.shape[1])
    sigma_m = np.median(np.abs(np.diff(measured, 3, axis=0)), axis=0) / (_MEDIAN_PER_SIGMA * np.sqrt(20.0))
    return np.asarray(sigma_m * np.sqrt(period_s / (2.0 * np.sqrt(np.pi) * _SMOOTHING_S)))
