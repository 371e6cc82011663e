"""What `kinecho retarget` prints."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.progress import MofNCompleteColumn

from kinecho.base.console import plain
from kinecho.batch.corpus.plan import Conversion
from kinecho.batch.jobs.job import JobResult, Progress
from kinecho.batch.retargeting import Summary
from kinecho.ui.terminal.progress import progress_bar

_HINT = "To correct it, write it out with --save-map FILE, and pass that with --map."
_VERDICTS = {"keep": "to keep", "reject": "rejected", "done": "done", "failed": "failed"}
"""Earlier releases gave hands and arms `done`, which a folder that they filled still has."""


class RetargetPrinter:
    """A run's `Observer` for a terminal. What was recognised is printed only when it differs from the clip before."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._robot_lines: list[str] = []
        self._skeleton_lines: list[str] = []

    def say(self, text: str) -> None:
        """Print a note, unless it has been printed before."""
        if text not in self._said:
            self._said.add(text)
            print(plain(text), flush=True)

    @contextmanager
    def progress(self, clips: int | None) -> Iterator[Progress]:
        """Show a bar, which for a corpus counts its clips."""
        with progress_bar() if clips is None else progress_bar(MofNCompleteColumn()) as bar:
            if clips is None:
                row = bar.add_task("Solving", total=1.0)
                yield lambda share: bar.update(row, completed=share)
            else:
                row = bar.add_task("Clips", total=clips)
                yield lambda share: bar.update(row, completed=round(share * clips))

    def finished(self, conversion: Conversion, outcome: JobResult, map_note: str | None) -> None:
        """Print one clip's figures, or its error."""
        if outcome.error is not None:
            print(f"kinecho: {plain(outcome.error)}", file=sys.stderr, flush=True)
            return
        is_new_robot = outcome.robot_lines != self._robot_lines
        lines = list(outcome.robot_lines) if is_new_robot else []
        if outcome.skeleton_lines and outcome.skeleton_lines != self._skeleton_lines:
            lines.append(f"The skeleton of {conversion.source}:")
            lines += [f"  {line}" for line in outcome.skeleton_lines]
        self._robot_lines = outcome.robot_lines
        self._skeleton_lines = outcome.skeleton_lines
        if map_note is not None:
            lines.append(map_note)
        elif is_new_robot and outcome.unsure and _HINT not in self._said:
            lines.append(_HINT)
            self._said.add(_HINT)
        length = f"{outcome.frames} frames, {outcome.end_s:.1f} s"
        lines.append(f"{conversion.source} -> {conversion.target}: {length}, by the {outcome.method} method.")
        lines += [f"  {line}" for line in outcome.lines]
        print("\n".join(map(plain, lines)), flush=True)

    def summarise(self, summary: Summary) -> None:
        """Print a corpus's tally. A single clip needs none."""
        if summary.table is None:
            return
        if summary.skipped:
            print(f"Skipped as already done: {summary.skipped}. To solve them again, add --redo.")
        counts = summary.verdicts
        tally = ", ".join(f"{counts[verdict]} {words}" for verdict, words in _VERDICTS.items() if counts[verdict])
        print(plain(f"Clips: {tally}. Their figures are in {summary.table}."), flush=True)


class RetargetJson(RetargetPrinter):
    """An `Observer` that prints one JSON object at the end, and its notes as errors are."""

    def __init__(self) -> None:
        super().__init__()
        self._clips: list[dict[str, Any]] = []

    def say(self, text: str) -> None:
        """Print a note where it does not spoil the JSON."""
        print(plain(text), file=sys.stderr, flush=True)

    def finished(self, conversion: Conversion, outcome: JobResult, map_note: str | None) -> None:
        """Keep one clip's figures, or its error."""
        clip: dict[str, Any] = {"clip": str(conversion.source), "verdict": outcome.verdict}
        if outcome.error is not None:
            self._clips.append(clip | {"error": outcome.error})
            return
        clip |= {"output": str(conversion.target), "method": outcome.method}
        clip |= {"frames": outcome.frames, "end_s": outcome.end_s, "figures": outcome.figures}
        clip["causes"] = [{"cause": cause.text, "at_s": cause.at_s} for cause in outcome.causes]
        self._clips.append(clip | {"notes": outcome.lines})

    def summarise(self, summary: Summary) -> None:
        """Print the clips that this run solved, and the tally of all."""
        table = None if summary.table is None else str(summary.table)
        whole = {"clips": self._clips, "verdicts": summary.verdicts, "skipped": summary.skipped, "table": table}
        print(json.dumps(whole, indent=1))
