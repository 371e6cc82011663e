"""Tables of numbers, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_text

MAX_BYTES = 256 * MIB
_HEAD_ROWS = 50
_BLANKS = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)

_COMMENT = re.compile(r"```|#(?!N/A$|[A-Z/0]+[!?]$)")
"""A spreadsheet's #DIV/0! is no comment."""

_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    """Lower-case column names. Empty if the file starts with its numbers."""
    rows: list[_Row]
    """Each row's line number and cells."""
    empty_lines: list[int]
    """The lines among them that have separators, and nothing else."""

    def numbers(self, columns: Sequence[int]) -> Array:
        """Return those columns as (rows, columns). An empty cell is NaN."""
        values, marks = np.empty((len(self.rows), len(columns))), dict[str, str]()
        width = max(columns) + 1
        for out, (line, cells) in zip(values, self.rows, strict=True):
            if len(cells) < width or (self.header and any(cells[len(self.header) :])):
                cause = f"it has {len(cells)} values, where {len(self.header) or width} are expected"
                raise InputError(f"{self.path}, line {line}", cause, "Complete the row, or remove it.")
            out[:] = [self._number(cells[column], line, column, marks) for column in columns]
        return values

    def _number(self, cell: str, line: int, column: int, marks: dict[str, str]) -> float:
        if not _NUMBER.fullmatch(cell):
            if cell.lower() in _BLANKS:
                return math.nan
            place = f"{self.path}, line {line}, column {column + 1}"
            raise InputError(place, f"{cell!r:.40} is not a number", "Write a plain one, with no unit or grouping.")
        mark = "," if "," in cell else "." if "." in cell else ""
        if mark and mark not in marks:
            marks[mark] = cell
            if len(marks) > 1:
                cause = f"{marks['.']!r} has a point and {marks[',']!r} a comma, so one of them may group thousands"
                raise InputError(f"{self.path}, line {line}", cause, "Use one decimal mark, and no grouping.")
        return float(cell.replace(",", "."))


def read_table(path: Path, is_header: Callable[[list[str]], bool], max_lines: int | None = None) -> Table:
    """Read a table with any separator or decimal mark, skipping titles, comments, empty rows and repeated headers."""
    lines = read_text(path, max_bytes=MAX_BYTES).replace("\N{MINUS SIGN}", "-").rstrip("\x1a").split("\n")
    lines = lines[:max_lines]

    def numeric_cells(separator: str) -> int:
        head = list(islice(_split(lines, separator), 2 * _HEAD_ROWS))
        return sum(bool(_NUMBER.fullmatch(cell)) for _, cells in head for cell in cells)

    try:
        # Cutting "1,5;2,5" at its commas also gives two numbers, so on a tie the comma loses.
        rows = list(_split(lines, max("\t;|, ", key=numeric_cells)))
    except csv.Error as error:
        raise InputError(path, f"this is not a table ({error})", "Save it as CSV.") from None
    header: list[str] = []
    for index, (_, cells) in enumerate(rows[:_HEAD_ROWS]):
        if is_header(names := _names(cells)):
            header, rows = names, [row for row in rows[index + 1 :] if row[1] != cells]
            break
    rows = [row for row in rows if not _COMMENT.match(row[1][0])]
    if header and len(rows) > 1 and not any(map(_NUMBER.fullmatch, rows[0][1])):  # A row of units.
        units = [unit.strip("()[]") for unit in _names(rows.pop(0)[1])] + [""] * len(header)
        header = [name if unit in _BLANKS else f"{name} ({unit})" for name, unit in zip(header, units, strict=False)]
    while not header and rows and 2 * sum(bool(_NUMBER.fullmatch(c)) for c in rows[0][1]) <= sum(map(bool, rows[0][1])):
        rows.pop(0)
    if (
        rows
        and len(labels := [cell for cell in rows[0][1] if cell]) > 3
        and labels == list(map(str, range(len(labels))))
    ):
        rows.pop(0)  # pandas numbers the columns that have no names.
    if not rows:
        raise InputError(path, "it holds no rows of numbers", "Check that it is the right file.")
    among = enumerate(lines[rows[0][0] : rows[-1][0]], start=rows[0][0] + 1)
    return Table(
        path, header, rows, [number for number, line in among if line.strip(" ") and not line.strip(' \t;|,"')]
    )


def _names(cells: list[str]) -> list[str]:
    return [" ".join(cell.lstrip("#").lower().split()) for cell in cells]


def _split(lines: list[str], separator: str) -> Iterator[_Row]:
    reader = csv.reader(
        (line.strip() if separator == " " else line for line in lines), delimiter=separator, skipinitialspace=True
    )
    for row in reader:
        cells = [cell.strip().strip("'\ufeff\u200b") for cell in row]
        if any(cells):
            yield reader.line_num, cells
