"""Tables for spreadsheets, in which text stays text."""

import codecs
import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from io import StringIO
from itertools import islice
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_text, writing

_MAX_BYTES = 256 * MIB
_HEAD_ROWS = 100
_SEPARATORS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_sheet(path: Path, first: Sequence[str], rows: Callable[[], Iterable[Mapping[str, object]]]) -> None:
    """Write a CSV file. `rows` is gone through twice, first to learn which columns there are after `first`."""
    columns = [*first, *sorted({key for row in rows() for key in row}.difference(first))]
    with writing(path) as file:
        # Without the byte order mark, Excel misreads names that are not ASCII.
        table = csv.writer(codecs.getwriter("utf-8-sig")(file, "backslashreplace"))
        table.writerow(map(_cell, columns))
        table.writerows([_cell(row.get(column, "")) for column in columns] for row in rows())


def read_sheet(path: Path, columns: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yield these columns of each row that `write_sheet` wrote, also after a spreadsheet has saved it again."""
    text = read_text(path, max_bytes=_MAX_BYTES)
    try:
        for separator in _SEPARATORS:
            rows = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
            heads = ([cell.strip().lower() for cell in row] for row in islice(rows, _HEAD_ROWS))
            header = next((names for names in heads if {*names} >= {*columns}), None)
            if header is not None:
                for row in rows:
                    cells = dict(zip(header, row, strict=False))
                    yield {column: _text(cells.get(column, "")) for column in columns}
                return
    except csv.Error as error:
        raise InputError(path, f"this is not a table ({error})", "Save it as CSV.") from None
    raise InputError(path, f"no row names the columns {', '.join(columns)}", "Put its header back.")


def _text(cell: str) -> str:
    """Undo what `_cell` does to text that starts like a formula."""
    bare = cell.strip().removeprefix("'")
    return bare if bare.startswith(_FORMULA_STARTS) else cell.strip()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, and some split a cell at its tabs."""
    if isinstance(value, str):
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value)
        return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
    return f"{value:.6g}" if isinstance(value, float) else value
