"""The table of figures and verdicts."""

from collections.abc import Callable, Iterable
from pathlib import Path

from kinecho.base.sheets import write_sheet
from kinecho.runtime.corpus.record import Row
from kinecho.runtime.jobs.options import Outcome

_COLUMNS = ("clip", "output", "verdict", "cause", "method", "frames", "end_s")


def table_row(source: Path, output: Path, outcome: Outcome) -> Row:
    row: Row = {"clip": str(source), "verdict": outcome.verdict}
    if outcome.error is not None:
        return row | {"output": "", "cause": outcome.error}
    row |= {"output": str(output), "cause": "; ".join(outcome.causes or ()), "method": outcome.method}
    return row | {"frames": outcome.frames, "end_s": outcome.end_s} | outcome.figures


def write_table(path: Path, rows: Callable[[], Iterable[Row]]) -> None:
    write_sheet(path, _COLUMNS, rows)
