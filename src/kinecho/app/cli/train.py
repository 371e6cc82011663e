"""`kinecho train act`, which is the default, and `kinecho train elbow`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from kinecho.app.cli.options import Seed
from kinecho.base.errors import InputError
from kinecho.learn.environment import OFFLINE, PYTHON_VARIABLE, find_python, run_in
from kinecho.learn.recipe import Recipe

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
    recipe = recipe or Recipe()
    if os.path.lexists(out):
        raise InputError(out, "it exists already", "Name a new folder, or remove this one.")
    if other := find_python(python):
        options = [f"--{key.replace('_', '-')}={value}" for key, value in asdict(recipe).items() if value is not None]
        return run_in(other, ["train", "act", f"--out={out}", *options, "--", str(dataset)])
    os.environ.update(OFFLINE)
    from kinecho.app.training import train_policy

    train_policy(dataset, out, recipe)
    return 0


@app.command
def elbow(*clips: Path, out: Annotated[Path, Parameter(name=["--out", "-o"])], seed: Seed = 0) -> int:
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
    from rich.console import Console
    from rich.progress import track

    from kinecho.app.terminal import plain
    from kinecho.human.bodies import read_body_clip
    from kinecho.learn.elbow import FPS, both_arms, errors_m, find_clips, train

    paths, console = find_clips(clips), Console(stderr=True)
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise InputError(out, "weights are saved as an .npz file", "Name one, as in -o elbow.npz")
    if out.resolve() in map(Path.resolve, paths):
        raise InputError(out, "the weights would replace this clip", "Choose another name for them.")
    reading = track(paths, "Reading", console=console, transient=True, disable=not console.is_terminal)
    takes = [take for path in reading for take in both_arms(read_body_clip(path, fps=FPS))]
    with console.status("Training"):
        network = train(takes, seed)
    network.save(out)
    hip, shoulder, elbow = 100.0 * errors_m(network, takes)
    print(f"Clips: {len(paths)}, with {sum(len(take.wrists) for take in takes) / 2 / FPS:.0f} s of both arms.")
    print(f"Mean error on those same clips: hip {hip:.1f} cm, shoulder {shoulder:.1f} cm, elbow {elbow:.1f} cm.")
    print(plain(f"Wrote {out}. Use it in `kinecho retarget` with --method human --set weights={out}"))
    return 0
