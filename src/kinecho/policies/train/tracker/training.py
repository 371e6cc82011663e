"""The public way to train a balance controller."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.policies.train.tracker.env import TrackingEnv
from kinecho.policies.train.tracker.head_start import examples_of
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.policies.train.tracker.motions import Motions, motion_files, read_motions
from kinecho.policies.train.tracker.outputs import checked_outputs
from kinecho.policies.train.tracker.references import References
from kinecho.policies.train.tracker.saving import save
from kinecho.policies.train.tracker.schedule import MAX_STEPS, ROBOTS, STEPS, Standing
from kinecho.policies.train.tracker.variations import ROWS, Variations
from kinecho.robots.files import robot_files

_VARIATIONS = (20, 1000)
_PLAYS = 40
"""There are so many variations that each is played about this often, within those bounds."""
_RANGES = {"steps": (1, MAX_STEPS), "seed": (0, 2**31), "workers": (1, 64)}


def train_tracker(
    motions: Sequence[str | Path] | str | Path,
    out: str | Path,
    *,
    robot: str | Path | None = None,
    steps: int = STEPS,
    seed: int = 0,
    workers: int = 2,
    overwrite: bool = False,
    progress: Callable[[Standing], None] = lambda _: None,
) -> None:
    """Train a humanoid's balance controller on motion files, or folders of them, and write it to `out`.

    Its manifest is written beside it. The same call goes on with a training that was interrupted.
    """
    for (name, (least, most)), value in zip(_RANGES.items(), (steps, seed, workers), strict=True):
        if not least <= value <= most:
            raise InputError(name, f"it is {value}", f"Give a number from {least} to {most}.")
    files = motion_files([motions] if isinstance(motions, str | Path) else motions)
    inputs = [*files, *robot_files(None if robot is None else str(robot))]
    outputs = checked_outputs(Path(out), inputs, overwrite=overwrite)
    read = read_motions(files, robot)
    with needing("learn", "train_tracker"):
        import onnx  # noqa: F401  It is needed only at the end, which is too late to learn that it is missing.

        from kinecho.policies.train.tracker.checkpoint import Checkpoint
        from kinecho.policies.train.tracker.ppo import train

    rng = np.random.default_rng(seed)
    model = TrainingModel(read.body, np.vstack(read.qpos)[:, 7:].mean(axis=0))
    given = list(map(model.reduced, read.qpos))
    variations = Variations(model, given, rng)
    count = np.clip(steps // (_PLAYS * ROWS), *_VARIATIONS)
    references = References(model, given, [variations.draw() for _ in range(count)])
    env = TrackingEnv(model, references, ROBOTS, workers, rng)
    checkpoint = Checkpoint(outputs.checkpoint, _fingerprint(read, steps, seed), overwrite=overwrite)
    student = train(env, examples_of(model, references, read.commands), steps, seed, checkpoint, progress)
    checked_outputs(Path(out), inputs, overwrite=overwrite)  # Again, since that took long. The checkpoint stays.
    save(student, model, outputs.weights, outputs.manifest)
    outputs.checkpoint.unlink(missing_ok=True)


def _fingerprint(motions: Motions, steps: int, seed: int) -> str:
    body = motions.body
    digest = hashlib.sha256(f"{steps} {seed} {body.joint_names}".encode())
    for values in (body.model.body_mass, body.model.body_inertia, body.model.body_pos, body.max_torque, *motions.qpos):
        digest.update(values.astype(np.float32).tobytes())
    return digest.hexdigest()
