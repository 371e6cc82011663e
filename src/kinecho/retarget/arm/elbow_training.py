"""Training the elbow network on motion capture."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.clip import BodyClip
from kinecho.human.formats.body_formats import is_body_clip
from kinecho.human.samples import SIDES, Side
from kinecho.retarget.arm.network import ElbowNetwork

FPS = 30.0
UNITS, DECAY = 16, 3e-4
_ITERATIONS, _CELL, _LEAST_FRAMES, _MOST_FRAMES = 400, 0.2, 20, 50_000
_POINT_WEIGHTS = np.repeat([0.1, 1.0, 1.0], 3)
"""The hip moves the most and matters the least."""


class ArmTake(NamedTuple):
    """One arm through one clip, as a right arm, in the network's frame."""

    wrists: Array
    """(frames, 3)"""
    points: Array
    """(frames, 3, 3): hip, shoulder and elbow."""
    length_m: float


def find_clips(inputs: Sequence[Path]) -> list[Path]:
    """Return each clip once, in an order that does not depend on how they were named."""
    if not inputs:
        raise InputError("train elbow", "no clip was given", "Name one or more clips, or a folder.")
    clips: dict[Path, Path] = {}
    for path in inputs:
        found = [p for p in path.iterdir() if p.name[0] != "." and is_body_clip(p)] if path.is_dir() else [path]
        if not found:
            raise InputError(path, "it holds no body clips", "Give .bvh files, or AMASS .npz.")
        clips |= {clip.resolve(): clip for clip in found}
    return [clips[key] for key in sorted(clips, key=lambda key: (key.name, key))]


def arm_take(clip: BodyClip, side: Side) -> ArmTake:
    """Return one arm's points in the chest's axes, from the shoulder, in arm lengths, and as a right arm."""
    p_world = np.stack([clip.points[f"{side}_{part}"] for part in ("hip", "shoulder", "elbow", "wrist")], axis=1)
    p_chest = (p_world - clip.points["chest"][:, None]) @ clip.turns["chest"]
    length_m = float(np.median(np.linalg.norm(np.diff(p_chest[:, 1:], axis=1), axis=2).sum(axis=1)))
    points = (p_chest - np.median(p_chest[:, 1], axis=0)) * (1.0, 1.0 if side == "right" else -1.0, 1.0) / length_m
    return ArmTake(points[:, 3], points[:, :3], length_m)


def both_arms(clip: BodyClip) -> list[ArmTake]:
    """Return a clip's left and right arms."""
    return [arm_take(clip, side) for side in SIDES]


def train(takes: Sequence[ArmTake], seed: int = 0) -> ElbowNetwork:
    """Fit by L-BFGS on every frame at once. The seed draws the first weights, and thins out a large set."""
    rng = np.random.default_rng(seed)
    wrists, points = np.vstack([take.wrists for take in takes]), np.vstack([take.points for take in takes])
    if len(wrists) < 2 * _LEAST_FRAMES:
        cause = f"they have only {len(wrists) // 2} frames, at {FPS:g} a second"
        raise InputError("the clips", cause, f"Give at least {_LEAST_FRAMES}, and better thousands.")
    shares = np.concatenate([_shares(take.wrists) for take in takes])
    if len(wrists) > _MOST_FRAMES:
        rows = rng.choice(len(wrists), _MOST_FRAMES, p=shares / shares.sum())
        wrists, points, shares = wrists[rows], points[rows], np.ones(_MOST_FRAMES)
    start = np.r_[rng.normal(size=4 * UNITS), np.zeros(9 * (4 + UNITS))]
    data = wrists, points.reshape(-1, 9), shares / shares.sum()
    options = {"maxiter": _ITERATIONS, "ftol": 1e-12, "gtol": 1e-9}
    return unpack(minimize(loss, start, data, "L-BFGS-B", jac=True, options=options).x)


def unpack(weights: Array) -> ElbowNetwork:
    """Return the network whose weights the optimiser holds as one vector."""
    return ElbowNetwork(weights[: 4 * UNITS].reshape(UNITS, 4), weights[4 * UNITS :].reshape(9, 4 + UNITS))


def loss(weights: Array, wrists: Array, points: Array, shares: Array) -> tuple[float, Array]:
    """Return the mean squared error plus the decay of all but the linear map, and its gradient."""
    network = unpack(weights)
    features, bends = network.features(wrists), network.output[:, 4:]
    errors = features @ network.output.T - points
    pulls = errors * _POINT_WEIGHTS * shares[:, None]
    by_hidden = (pulls @ bends * (1.0 - features[:, 4:] ** 2)).T @ features[:, :4] + DECAY * network.hidden
    by_output = pulls.T @ features
    by_output[:, 4:] += DECAY * bends
    cost = np.sum(pulls * errors) + DECAY * (np.sum(network.hidden**2) + np.sum(bends**2))
    return 0.5 * float(cost), np.r_[by_hidden.ravel(), by_output.ravel()]


def errors_m(network: ElbowNetwork, takes: Sequence[ArmTake]) -> Array:
    """Return the mean distance of the predicted hip, shoulder and elbow from the true ones."""
    errors = [take.length_m * np.linalg.norm(network.predict(take.wrists) - take.points, axis=2) for take in takes]
    return np.asarray(np.vstack(errors).mean(axis=0))


def _shares(wrists: Array) -> Array:
    """Each place that a wrist visits counts alike, however long it stays. Hanging arms would swamp the rest."""
    _, cells, counts = np.unique(wrists // _CELL, axis=0, return_inverse=True, return_counts=True)
    return np.asarray(1.0 / counts[cells.ravel()])
