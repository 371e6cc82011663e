"""How far a fit can be trusted, as figures for a verdict."""

from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.base.curves import runs
from kinecho.human.body.clip import Finding
from kinecho.human.video.fit import LEAST_RISE_M, Fit
from kinecho.human.video.landmarks import LIMB_JOINTS, LIMBS, SOLES, bones_of
from kinecho.human.video.scenes import SEEN
from kinecho.human.video.terms import SOLE_HEIGHTS_M, model_bones
from kinecho.human.video.triangulation import misses
from kinecho.human.video.view import View
from kinecho.spatial.vectors import dot, norm, unit


def longest_run(t: Array, flags: Flags) -> tuple[float, float]:
    """Return how long the longest flagged stretch lasts, and when it begins."""
    first, last = max(runs(flags), key=lambda run: run[1] - run[0], default=(0, -1))
    return float((last + 1 - first) * (t[1] - t[0])), float(t[first])


def share_of(t: Array, flags: Flags) -> Finding:
    """Return the percentage of times that are flagged, and when the longest stretch of them begins."""
    return Finding(100.0 * float(flags.mean()), longest_run(t, flags)[1])


def hidden_limbs(t: Array, views: list[View]) -> Finding:
    """Return the percentage of the limbs' joints that no camera sees, over all frames."""
    hidden = np.max([view.visible.mean(axis=1) for view in views], axis=0)[:, LIMB_JOINTS] < SEEN
    return _mean_and_worst(t, 100.0 * hidden.mean(axis=1))


def one_view_doubts(t: Array, view: View, fit: Fit) -> dict[str, Finding]:
    """Nothing measures a depth here, so the model's two looks are held against the fit, which they should match."""
    off_floor_m = np.abs(fit.body.heights[:, SOLES] - SOLE_HEIGHTS_M)
    return {
        "unsure_deg": _mean_and_worst(t, _from_guesses_deg(view, fit)),
        "unplanted_s": Finding(*longest_run(t, ~(fit.contacts & (off_floor_m < LEAST_RISE_M)).any(axis=1))),
    }


def views_apart(t: Array, views: dict[Path, View], fit: Fit) -> Finding:
    """Return how far the worst camera's rays miss the fitted joints, in centimetres."""
    points = fit.body.points
    findings = []
    for path, view in views.items():
        gaps_cm = 100.0 * (misses(view, points) * norm(points - view.camera.place))[:, LIMB_JOINTS].mean(axis=1)
        findings.append(_mean_and_worst(t[view.present], gaps_cm[view.present])._replace(subject=path.name))
    return max(findings)


def unlike_views(t: Array, views: dict[Path, View], fit: Fit) -> Finding:
    """Return how far the fitted limbs are from the model's own guesses, in the view where they are nearest.

    Rays may meet well under a wrong calibration, and give a body that is stretched or turned inside out.
    """
    return min(_mean_and_worst(t[view.present], _from_guesses_deg(view, fit)[view.present]) for view in views.values())


def _from_guesses_deg(view: View, fit: Fit) -> Array:
    guessed, _ = model_bones(view, fit.body.zoom[0])
    cosines = dot(guessed, unit(bones_of(fit.body.points))[:, None])[..., LIMBS]
    return np.asarray(np.degrees(np.arccos(cosines.clip(-1.0, 1.0))).mean(axis=(1, 2)))


def _mean_and_worst(t: Array, values: Array) -> Finding:
    return Finding(float(values.mean()), float(t[values.argmax()]))
