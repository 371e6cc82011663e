"""A report as tables on the terminal."""

from pathlib import Path
from statistics import median
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kinecho.app.terminal import plain

_FIGURES = ("Duration", "Clean ticks", "IK error")


def print_report(report: dict[str, Any]) -> None:
    console = Console(highlight=False)
    episodes = _table("Episode", "Outcome", *_FIGURES, "Notes")
    for row in report["episodes"]:
        notes = ["scripted"] * row["scripted"] + [f"{n} {why}" for why, n in list(row["unclean_ticks"].items())[:2]]
        name = Path(row["file"]).stem
        episodes.add_row(*(Text(plain(cell)) for cell in (name, row["outcome"], *_figures(row), ", ".join(notes))))
    console.print(episodes)
    pooled = _table("Collection", "Successes", *_FIGURES)
    names = ["First quarter", "Second quarter", "Third quarter", "Last quarter"]
    for name, part in [*zip(names, report["quarters"], strict=False), ("All", report["total"])]:
        pooled.add_row(name, f"{part['successes']} of {part['episodes']}", *_figures(part))
    console.print(pooled)
    if delays := [row["added_delay_ms"] for row in report["episodes"] if row["added_delay_ms"] is not None]:
        console.print(f"Interpolation and filtering put the target {median(delays):.0f} ms behind a moving hand.")


def _table(*titles: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in titles:
        table.add_column(
            title,
            justify="right" if title in _FIGURES else "left",
            overflow="fold",
            no_wrap=title in (*_FIGURES, "Outcome"),
        )
    return table


def _figures(row: dict[str, Any]) -> tuple[str, str, str]:
    error = row["ik_error_mm_median"]
    return f"{row['duration_s']:.1f} s", f"{row['clean_tick_pct']:.1f}%", "-" if error is None else f"{error:.4f} mm"
