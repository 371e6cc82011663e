"""What `kinecho retarget` prints."""

import sys
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from kinecho.app.terminal import plain
from kinecho.base.arrays import announcing_compilation
from kinecho.base.errors import InputError
from kinecho.runtime.jobs.job import Job


def retarget_all(job: Job, targets: dict[Path, Path], save_map: Path | None) -> int:
    """A bad clip is reported, and the others are still done."""
    shown, failures, console = None, 0, Console(stderr=True)
    with announcing_compilation(lambda text: print(text, flush=True)):
        job.prepare(targets)
        for source, target in targets.items():
            try:
                with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
                    task = bar.add_task("Solving", total=1.0)
                    result = job.run(source, target, lambda share, task=task: bar.update(task, completed=share))  # type: ignore[misc]
            except InputError as error:
                print(f"kinecho: {plain(error)}", file=sys.stderr)
                failures += 1
                continue
            lines, shown = [] if result.found == shown else list(result.found), result.found
            if lines and save_map is not None and result.layout is not None:
                result.layout.save(save_map)
                lines.append(f"Saved this to {save_map}. Correct it there, and pass it with --map.")
            elif lines and result.unsure:
                lines.append("To correct it, write it out with --save-map FILE, and pass that with --map.")
            t = result.motion.t
            lines.append(f"{source} -> {target}: {len(t)} frames, {t[-1]:.1f} s, by the {result.method} method.")
            print("\n".join(map(plain, [*lines, *(f"  {line}" for line in result.lines)])), flush=True)
    return 2 if failures else 0
