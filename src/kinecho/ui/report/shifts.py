"""The report's section on recordings that were retargeted: usable minutes per hour worked, and where the rest went."""

from pathlib import Path
from typing import Any

from kinecho.episodes.analysis.findings import cause_words
from kinecho.ui.report.charts import Swatches, strip
from kinecho.ui.report.figures import duration, share
from kinecho.ui.report.markup import Content, key, table, tag

_NOTE = (
    "Times are the person's, before any slowing. A stretch is usable if its episode is kept. "
    "Each bar is one recording, from its start to its end."
)


def time_worked(worked: dict[str, Any] | None, painted: Swatches) -> list[Content]:
    """Return the section for a report's `worked`. It is empty if no episode was planned from a recording."""
    if worked is None:
        return []
    usable = f"{duration(worked['usable_s'])} of {duration(worked['worked_s'])}"
    seconds = {"kept": worked["usable_s"]} | worked["lost_s"]
    entries = {cause: f"{duration(its_s)} ({share(its_s, worked['worked_s'])})" for cause, its_s in seconds.items()}
    rows = [_row(recording, painted) for recording in worked["recordings"]]
    return [
        tag(
            "p", tag("b", f"{worked['usable_min_per_hour']:.1f} usable minutes per hour worked"), f": {usable}. {_NOTE}"
        ),
        table(("Recording", "Usable", "Per hour", ""), rows, "yield"),
        key((f"{cause_words(cause)} {text}", tag("i", **painted[cause])) for cause, text in entries.items()),
    ]


def _row(recording: dict[str, Any], painted: Swatches) -> tuple[Content, ...]:
    spans = recording["spans"]
    first_s = spans[0]["start_s"] if spans else 0.0
    parts = [
        (span["start_s"] - first_s, span["end_s"] - first_s, painted[span["cause"] or "kept"], _tip(span))
        for span in sorted(spans, key=lambda span: bool(span["cause"]))  # Brief losses are drawn over their neighbours.
    ]
    return (
        Path(recording["source"]).name,
        f"{duration(recording['usable_s'])} of {duration(recording['worked_s'])}",
        f"{recording['usable_min_per_hour']:.1f}\xa0min",
        strip(parts, recording["worked_s"]),
    )


def _tip(span: dict[str, Any]) -> str:
    what = ", ".join(filter(None, (span["episode"], cause_words(span["cause"]), span["detail"])))
    return f"{span['start_s']:.1f} to {span['end_s']:.1f} s: {what}"
