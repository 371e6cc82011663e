"""The table of figures and verdicts."""

import codecs
from pathlib import Path

from kinecho.base.outputs import Kind, Receipt, check_output, starts_with
from kinecho.base.sheets import write_sheet
from kinecho.batch.corpus.record import Record, Row
from kinecho.batch.jobs.job import JobResult

_COLUMNS = ("clip", "output", "verdict", "cause", "method", "frames", "end_s")
_HEADER = codecs.BOM_UTF8 + ",".join(_COLUMNS).encode()
_TABLE = Kind("a table of figures")


def table_row(source: Path, output: Path, outcome: JobResult) -> Row:
    """Return one clip's row, by column."""
    row: Row = {"clip": str(source), "verdict": outcome.verdict}
    if outcome.error is not None:
        return row | {"output": "", "cause": outcome.error}
    row |= {"output": str(output), "cause": "; ".join(map(str, outcome.causes)), "method": outcome.method}
    row["cause_at_s"] = "; ".join(f"{cause.at_s:.2f}" for cause in outcome.causes)
    if outcome.notes:
        row["notes"] = " ".join(outcome.notes)
    for check in outcome.checks:
        row[f"{check.name}_limit"] = check.limit
        row[f"{check.name}_at_s"] = "" if check.at_s is None else check.at_s
    return row | {"frames": outcome.frames, "end_s": outcome.end_s} | outcome.conventions | outcome.figures


def check_table(path: Path, record: Record, *, overwrite: bool) -> None:
    """Refuse to replace a user's own table, or one that they have changed. With no receipt, its header decides."""
    receipts = record.receipts(path)
    kind = _TABLE if receipts else Kind(_TABLE.name, lambda table: starts_with(table, _HEADER))
    check_output(path, kind, overwrite=overwrite, receipts=receipts)


def write_table(path: Path, record: Record) -> None:
    """Write a row for each output in the record."""
    write_sheet(path, _COLUMNS, record.rows)
    record.keep_receipt(path, Receipt.of(path, _TABLE))
