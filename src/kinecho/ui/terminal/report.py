"""A report as tables on the terminal."""

import os
import shlex
from pathlib import Path
from statistics import median
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kinecho.base.console import plain
from kinecho.episodes.analysis.findings import Finding
from kinecho.episodes.analysis.verdict import Verdict
from kinecho.ui.terminal.yields import yield_lines

_FIGURES = ("Duration", "Clean", "IK error")
_MAX_NAME = 18
"""A longer one is folded, so that the figures fit in 80 columns."""


def print_report(report: dict[str, Any]) -> None:
    """Print what has to be redone and why, a row for each take, the totals, and how to view and relabel a take."""
    console = Console(highlight=False)
    rows = [row | {"name": name} for row, name in zip(report["episodes"], short_names(report["episodes"]), strict=True)]
    worst = to_redo(rows)
    if rows:
        console.print(f"{redo_headline(rows)}{':' if worst else '.'}")
    for row in worst:
        console.print(Text(plain(f"{row['name']}: {verdict_text(row)}")), soft_wrap=True)
    _print_takes(console, report)
    _print_totals(console, report)
    for line in yield_lines(report["worked"]) if report["worked"] else ():
        console.print(Text(plain(line)), soft_wrap=True)
    if rows:
        commands = commands_for((worst or rows)[0])
        for text in (f"To watch a take: {commands['view']}", f"To overrule its verdict: {commands['overrule']}"):
            console.print(Text(plain(text)), soft_wrap=True)


def _print_takes(console: Console, report: dict[str, Any]) -> None:
    episodes = _table("Episode", "Outcome", "Verdict", *_FIGURES, "Notes")
    names = short_names(report["episodes"])
    episodes.columns[0].no_wrap = all(len(name) <= _MAX_NAME for name in names)
    for name, row in zip(names, report["episodes"], strict=True):
        notes = [row["kind"]] if row["kind"] != "teleoperated" else []
        notes += remarks(row)
        notes += [f"{ticks} {why}" for why, ticks in row["unclean_ticks"].items()][:2]
        cells = name, row["outcome"], row["verdict"], *_figures(row), ", ".join(notes)
        episodes.add_row(*(Text(plain(cell)) for cell in cells))
    console.print(episodes)


def _print_totals(console: Console, report: dict[str, Any]) -> None:
    kinds = {kind.capitalize(): part for kind, part in report["kinds"].items() if part["episodes"]}
    quarters = zip(
        ("First quarter", "Second quarter", "Third quarter", "Last quarter"), report["quarters"], strict=False
    )
    pooled = _table("Collection", "Successes", "Kept", *_FIGURES)
    for name, part in [*quarters, *(kinds.items() if len(kinds) > 1 else ()), ("All", report["total"])]:
        mixed = len(kinds) > 1 and name not in kinds  # Success means something else in each kind.
        successes = "-" if mixed else f"{part['successes']} of {part['episodes']}"
        pooled.add_row(name, successes, f"{part['kept']} of {part['episodes']}", *_figures(part))
    console.print(pooled)
    delays = [row["added_delay_ms"] for row in report["episodes"] if row["added_delay_ms"] is not None]
    if delays:
        console.print(f"Interpolation and filtering put the target {median(delays):.0f} ms behind a moving hand.")


def to_redo(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the takes whose verdict is redo, the most spoilt first. Those that were discarded anyway come last."""

    def urgency(row: dict[str, Any]) -> tuple[bool, float]:
        spoilt_s = sum(finding["until_s"] - finding["at_s"] for finding in row["findings"])
        return row["outcome"] != "aborted", spoilt_s / row["duration_s"] if row["duration_s"] else 0.0

    return sorted((row for row in rows if row["verdict"] == "redo"), key=urgency, reverse=True)


def redo_headline(rows: list[dict[str, Any]]) -> str:
    """Say how many takes have to be redone."""
    count = len(to_redo(rows))
    if not count:
        return "No take has a fault to redo"
    return f"Redo {count} of {len(rows)} takes" if len(rows) > 1 else "Redo this take"


def commands_for(row: dict[str, Any]) -> dict[str, str]:
    """Return the commands that view a take, overrule its verdict and change its outcome, safe to paste in a shell."""
    path = shlex.quote(f"./{row['file']}" if row["file"].startswith("-") else row["file"])
    return {
        "view": f"kinecho view {path}",
        "overrule": f"kinecho label {path} {'--keep' if row['verdict'] == 'redo' else '--redo'}",
        "outcome": f"kinecho label {path} --outcome {'failure' if row['outcome'] == 'success' else 'success'}",
    }


def remarks(row: dict[str, Any]) -> list[str]:
    """Return what a take's outcome, verdict and figures do not show."""
    holds = {
        f"not kept ({row['loss']})": row["verdict"] == "keep" and not row["kept"],
        "scripted": row["scripted"] and row["kind"] != "scripted",
        "corrected": row["corrected"],
        "simulated task not done": row["outcome"] == "success" and row["task_done"] is False,
        "spare side held": row["spare_side_ticks"].keys() - {"paused"},
        "touch unknown": row["unknown_touch_ticks"],
    }
    return [remark for remark, applies in holds.items() if applies]


def short_names(rows: list[dict[str, Any]]) -> list[str]:
    """Name each episode by as much of its path as tells it from the others."""
    paths = [Path(row["file"]).absolute() for row in rows]
    folder = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return [str(path.relative_to(folder)).removesuffix(".mcap") for path in paths]


def verdict_text(row: dict[str, Any]) -> str:
    """Return a take's verdict in words, and say so if a later label has overruled it."""
    verdict = Verdict(tuple(Finding(**finding) for finding in row["findings"]))
    if verdict.keep == (row["verdict"] == "keep"):
        return verdict.text
    return f"{row['verdict'].capitalize()}, by a later label. The verdict was: {verdict.text}"


def _table(*titles: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in titles:
        table.add_column(
            title,
            justify="right" if title in _FIGURES else "left",
            overflow="fold",
            no_wrap=title in (*_FIGURES, "Outcome", "Verdict"),
        )
    return table


def _figures(row: dict[str, Any]) -> tuple[str, str, str]:
    error = row["ik_error_mm_median"]
    return f"{row['duration_s']:.1f} s", f"{row['clean_tick_pct']:.1f}%", "-" if error is None else f"{error:.4f} mm"
