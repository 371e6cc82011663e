"""Writing tables for spreadsheets, in which text stays text."""

import codecs
import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from kinecho.base.files import writing


def write_sheet(path: Path, first: Sequence[str], rows: Callable[[], Iterable[Mapping[str, object]]]) -> None:
    """Write a CSV file. `rows` is gone through twice, first to learn which columns there are after `first`."""
    columns = [*first, *sorted({key for row in rows() for key in row}.difference(first))]
    with writing(path) as file:
        # Without the byte order mark, Excel misreads names that are not ASCII.
        table = csv.writer(codecs.getwriter("utf-8-sig")(file, "backslashreplace"))
        table.writerow(map(_cell, columns))
        table.writerows([_cell(row.get(column, "")) for column in columns] for row in rows())


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, and some split a cell at its tabs."""
    if isinstance(value, str):
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return f"{value:.6g}" if isinstance(value, float) else value
