"""A rollout's figures as a table on the terminal."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kinecho.base.console import plain
from kinecho.policies.rollout.score import WHOLE

_HELP = ("interventions", "resets", "approvals")


def print_scores(summary: dict[str, Any]) -> None:
    """Print each stage's success rate with its interval, and what help the policy had."""
    console = Console(highlight=False)
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    columns = ["autonomous"]
    if any(trial["kind"] != "autonomous" for trial in summary["trials"]):
        columns.append("with_any_help")
    for key in columns:
        table.add_column(key.replace("_", " ").capitalize(), justify="right")
        table.add_column("95% interval", justify="right")
    before = ""
    for stage, row in summary["rates"].items():
        name = stage.capitalize() + (f", if {before}" if before and stage != WHOLE else "")
        table.add_row(Text(plain(name)), *(cell for key in columns for cell in _cells(row[key])))
        before = stage
    console.print(table)
    console.print(" ".join(f"{key.capitalize()}: {summary[key]}." for key in _HELP))
    if summary["causes"]:
        console.print(f"No success: {', '.join(f'{count} {why}' for why, count in summary['causes'].items())}.")
    left_out = len(summary["trials"]) - summary["rates"][WHOLE]["autonomous"]["trials"]
    if left_out:
        console.print(f"Not counted, since they were discarded or nothing judged them: {left_out}.")


def _cells(rate: dict[str, Any]) -> tuple[str, str]:
    if not rate["trials"]:
        return "-", "-"
    low, high = rate["interval_95"]
    return (
        f"{rate['successes']} of {rate['trials']} ({rate['successes'] / rate['trials']:.0%})",
        f"{low:.0%} to {high:.0%}",
    )
