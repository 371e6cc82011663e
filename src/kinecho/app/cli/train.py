"""`kinecho train elbow`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from kinecho.app.cli.options import Seed
from kinecho.base.errors import InputError

app = App(name="train", help="Train what a method needs.")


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
