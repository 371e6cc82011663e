"""`kinecho train act`, which is the default, and `kinecho train grasp`, `tracker` and `elbow`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from kinecho.base.errors import InputError
from kinecho.base.lerobot_environment import OFFLINE, PYTHON_VARIABLE
from kinecho.cli.options import Overwrite, Seed
from kinecho.policies.train.environment import PPO, TRACKER, find_python, run_in
from kinecho.policies.train.recipe import Recipe
from kinecho.policies.train.tracker.schedule import MAX_STEPS, STEPS

app = App(name="train", help="Train a policy on demonstrations, or what a retargeting method needs.")


@app.default
@app.command
def act(
    dataset: Path,
    /,
    *,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    recipe: Annotated[Recipe | None, Parameter(name="*")] = None,
    python: Annotated[Path | None, Parameter(env_var=PYTHON_VARIABLE)] = None,
    overwrite: Overwrite = False,
) -> int:
    """Train LeRobot's ACT, for `kinecho rollout`. Nothing is downloaded or uploaded.

    Parameters
    ----------
    dataset
        A LeRobot v3 dataset, as `kinecho export` writes.
    out
        The policy, a new folder.
    python
        The Python of an environment with LeRobot and kinecho. By default this one, or that of .venv-lerobot.
    """
    from kinecho.policies.train.place import check_policy_folder

    recipe = recipe or Recipe()
    check_policy_folder(out, dataset, overwrite=overwrite)
    other = find_python(python)
    if other:
        options = [f"--{key.replace('_', '-')}={value}" for key, value in asdict(recipe).items() if value is not None]
        options += ["--overwrite"] if overwrite else []
        return run_in(other, ["train", "act", f"--out={out}", *options, "--", str(dataset)])
    os.environ.update(OFFLINE)
    from kinecho.ui.terminal.training import train_policy

    train_policy(dataset, out, recipe, overwrite=overwrite)
    return 0


@app.command
def grasp(
    episodes: Path,
    /,
    *,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    steps: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10**9))] = 400_000,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=2**31))] = 0,
    workers: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=16))] = 2,
    objects: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=100_000))] = 100,
    python: Annotated[Path | None, Parameter(env_var=PYTHON_VARIABLE)] = None,
    overwrite: Overwrite = False,
) -> int:
    """Train a planner for the wrist on recorded takes, and a policy for the fingers by PPO, in simulation.

    Parameters
    ----------
    episodes
        A folder of takes in which a hand lifts an object, as `kinecho demo` records.
    out
        The policy, a new .npz file, for `kinecho rollout` and `kinecho run --grasp`.
    steps
        Of PPO, each a tenth of a second of simulated time.
    seed
        The same takes, options and computer give the same policy.
    workers
        How many processes simulate. It does not change the result.
    objects
        How many unseen ones it is then tried on, beside the person's retargeted fingers.
    python
        The Python of an environment with the learn extra. By default this one, or that of .venv-lerobot.
    """
    from kinecho.base.outputs import check_new

    if out.suffix.lower() != ".npz":
        raise InputError(out, "a grasping policy is saved as an .npz file", "Name one, as in -o grasp.npz")
    check_new(out, overwrite=overwrite, inputs=[episodes])
    options = {"steps": steps, "seed": seed, "workers": workers, "objects": objects}
    other = find_python(python, PPO)
    if other:
        flags = [f"--{key}={value}" for key, value in options.items()]
        flags += ["--overwrite"] if overwrite else []
        return run_in(other, ["train", "grasp", f"--out={out}", *flags, "--", str(episodes)])
    from kinecho.ui.terminal.grasping import train_grasp

    train_grasp(episodes, out, **options)
    return 0


@app.command
def tracker(
    *motions: Path,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    robot: str | None = None,
    steps: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=MAX_STEPS))] = STEPS,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=2**31))] = 0,
    workers: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=64))] = 2,
    python: Annotated[Path | None, Parameter(env_var=PYTHON_VARIABLE)] = None,
    overwrite: Overwrite = False,
) -> int:
    """Train a humanoid's balance controller, for --policy. If it is interrupted, run it again to go on.

    Parameters
    ----------
    motions
        Files that `kinecho retarget` or `kinecho refine` wrote for one humanoid, or folders of them.
    out
        The controller, a new .onnx file. Its manifest is written beside it.
    robot
        The robot, in place of the one that the motions carry.
    steps
        Of the teacher and the student together, each a fiftieth of a second of simulated time.
    seed
        The same motions, options and computer give the same controller, unless the training is interrupted.
    workers
        How many threads simulate. It does not change the result.
    python
        The Python of an environment with the learn extra. By default this one, or that of .venv-lerobot.
    """
    other = find_python(python, TRACKER)
    if other:
        options = {"out": out, "robot": robot, "steps": steps, "seed": seed, "workers": workers}
        flags = [f"--{key}={value}" for key, value in options.items() if value is not None]
        flags += ["--overwrite"] if overwrite else []
        return run_in(other, ["train", "tracker", *flags, "--", *map(str, motions)])
    from kinecho.ui.terminal.tracker_training import report_training

    report_training(motions, out, robot=robot, steps=steps, seed=seed, workers=workers, overwrite=overwrite)
    return 0


@app.command
def elbow(
    *clips: Path, out: Annotated[Path, Parameter(name=["--out", "-o"])], seed: Seed = 0, overwrite: Overwrite = False
) -> int:
    """Train the network with which `--method human` places an arm's elbow.

    Parameters
    ----------
    clips
        Body clips (.bvh, or AMASS .npz), or folders of them. Both arms are used.
    out
        The weights, an .npz file.
    seed
        The same clips and seed give the same weights.
    """
    from kinecho.ui.terminal.elbow import train_elbow

    train_elbow(clips, out, seed, overwrite=overwrite)
    return 0
