"""The table of figures and verdicts."""

import codecs
import csv
from collections.abc import Callable, Iterable
from pathlib import Path

from kinecho.base.files import writing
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
    """`rows` is gone through twice, first to learn which figures there are."""
    columns = [*_COLUMNS, *sorted({key for row in rows() for key in row}.difference(_COLUMNS))]
    with writing(path) as file:
        # Without the byte order mark, Excel misreads names that are not ASCII.
        table = csv.writer(codecs.getwriter("utf-8-sig")(file, "backslashreplace"))
        table.writerow(columns)
        table.writerows([_cell(row.get(column, "")) for column in columns] for row in rows())


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, and some split a cell at its tabs."""
    if isinstance(value, str):
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return f"{value:.6g}" if isinstance(value, float) else value
