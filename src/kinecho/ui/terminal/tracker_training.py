"""Training a humanoid's balance controller, with its progress on the terminal."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from kinecho.base.compiled import announcing_compilation
from kinecho.base.console import plain
from kinecho.policies.train.tracker.schedule import Standing
from kinecho.policies.train.tracker.training import train_tracker
from kinecho.ui.terminal.progress import progress_bar

_LINES = 20
_LEAST_ROUNDS = 4
"""A line gives the means over at least this many rounds, since one round's are noisy."""


def report_training(
    motions: Sequence[Path], out: Path, *, robot: str | None, steps: int, seed: int, workers: int, overwrite: bool
) -> None:
    """Train, print a line now and then, and say how to try the result."""
    since: list[Standing] = []

    def report(now: Standing) -> None:
        bar.update(row, completed=now.steps, description=f"Training the {now.learner}")
        if since and since[0].learner != now.learner:
            since.clear()
        since.append(now)
        if len(since) >= _LEAST_ROUNDS and now.steps - since[0].steps >= steps / _LINES:
            print(_line(since), flush=True)
            since.clear()

    with progress_bar() as bar, announcing_compilation(print):
        row = bar.add_task("Preparing", total=steps)
        try:
            train_tracker(
                motions, out, robot=robot, steps=steps, seed=seed, workers=workers, overwrite=overwrite, progress=report
            )
        except KeyboardInterrupt:
            print("Interrupted. Run the same command again to go on.")
            raise
    trial = f"kinecho track MOTION --policy {shlex.quote(str(out))}"
    print(plain(f"Wrote {out}, and its manifest beside it. It has not been judged. Try it: {trial}"))


def _line(rounds: list[Standing]) -> str:
    reward = fmean(each.reward for each in rounds)
    falls = fmean(each.falls_per_minute for each in rounds)
    last = rounds[-1]
    return f"Step {last.steps}, the {last.learner}: reward {reward:.3f}, and {falls:.1f} falls a minute."
