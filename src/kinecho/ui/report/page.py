"""The report's page. It has no scripts, and asks for nothing from outside itself."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np

from kinecho.episodes.analysis.findings import Cause
from kinecho.episodes.analysis.report import Row, Survey, author, loss
from kinecho.ui.report.charts import strip
from kinecho.ui.report.graphs import coverage, errors_and_ages, learning_curves
from kinecho.ui.report.markup import Content, key, table, tag
from kinecho.ui.terminal.report import remarks, short_names, verdict_text

VERSION = 1
SIGNATURE = b'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="kinecho'
WORST = 8
_KEPT = "#3f9d6b"
_OTHER = "#94a0b4"
_COLOURS = {
    Cause.TRACKING_LOST: "#d64550",
    Cause.CLUTCH_PAUSE: "#f0a030",
    Cause.STUCK_ARM: "#8e5bd0",
    Cause.IDLING: "#e3cf45",
    Cause.DROPPED_FRAMES: "#2f6fdb",
    Cause.SKEW: "#4fc3e0",
    Cause.DEAD_MOTOR: "#8c5a3c",
    Cause.ROBOT_FAULT: "#e873b4",
    Cause.POLICY_FAULT: "#a9a0f5",
    Cause.FALL: "#5c1a70",
    Cause.NOT_FOLLOWED: "#1f7f86",
    Cause.NOT_CLEAN: "#e2622b",
    Cause.NOT_DONE: "#7d7a1c",
    Cause.STOPPED: "#8f1f2e",
    Cause.CUT_FILE: "#4a5568",
    "aborted": "#c3cad6",
}
_KEPT_NOTE = (
    "The kept takes are those that an export takes by default: the successes whose verdict is keep, once each, or the "
    "unlabelled ones where none is labelled. Others count under their first cause, or else under why they are left out."
)
_KINDS = {
    "teleoperated": "A person, live",
    "scripted": "A script, in emulated gloves",
    "replayed": "A recording, replayed or retargeted",
    "generated": "Planned from another take, for a new placement of the objects",
    "supervised": "A policy, with each stage approved",
    "partial": "A policy for some joints, the operator for others",
    "assisted": "A person took over, or the scene was reset",
    "autonomous": "A policy alone",
}


def render(survey: Survey, report: dict[str, Any], title: str) -> bytes:
    """Return the page for a survey and its report."""
    rows = [row | {"name": name} for row, name in zip(report["episodes"], short_names(report["episodes"]), strict=True)]
    problems = [x["error"] for x in report["unreadable"]] + [x["warning"] for x in report["warnings"]]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="generator", content=f"kinecho report {VERSION}"),
        tag("meta", http_equiv="Content-Security-Policy", content="default-src 'none'; style-src 'unsafe-inline'"),
        tag("meta", name="viewport", content="width=device-width"),
        tag("title", f"{title}: kinecho report"),
        tag("style", files(__package__).joinpath("style.css").read_text()),
    )
    sections: dict[str, Sequence[Content]] = {
        "Problems with the files": [tag("ul", *(tag("li", text) for text in problems))] if problems else [],
        "Yield by operator and cause": _yield(report),
        "Success by who was in control": [_kinds(report, rows)],
        "Learning curve": learning_curves(rows),
        "IK error and ages": errors_and_ages(survey),
        "Workspace coverage": coverage(survey),
        "Worst takes": _worst(rows),
    }
    body = tag("body", tag("h1", title), tag("p", _about(rows)), _tiles(report["total"], rows))
    body.extend([tag("section", tag("h2", name), *content) for name, content in sections.items() if content])
    body.append(tag("section", tag("details", tag("summary", "Every take"), _takes(rows))))
    page = tostring(tag("html", head, body, lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{page}\n".encode(errors="backslashreplace")


def _about(rows: list[Row]) -> str:
    days = sorted({row["started"][:10] for row in rows if row["started"]})
    parts = [" to ".join(dict.fromkeys(days[:1] + days[-1:]))]
    for name in ("rig", "robot", "task"):
        values = list(dict.fromkeys(row[name] for row in rows if row[name]))
        parts.append(", ".join(values) if len(values) <= 3 else f"{len(values)} {name}s")
    scripted = sum(row["scripted"] for row in rows)
    if scripted:
        parts.append(f"{scripted} scripted, not made by a person")
    return " · ".join(filter(None, parts))


def _tiles(total: Row, rows: list[Row]) -> Element:
    kept_s = sum(row["duration_s"] for row in rows if not loss(row))
    tiles = {
        "takes": str(total["episodes"]),
        f"yield: {total['kept']} kept": _share(total["kept"], total["episodes"]),
        f"kept, of {_time(total['duration_s'])}": _time(kept_s),
        "clean ticks": f"{total['clean_tick_pct']:.1f}%",
        "median IK error": _mm(total["ik_error_mm_median"]),
    }
    return tag("div", *(tag("div", tag("b", value), name) for name, value in tiles.items()), kind="tiles")


def _yield(report: dict[str, Any]) -> list[Content]:
    order = list(report["total"]["losses"])
    rows = []
    for name, part in report["operators"].items():
        counts = {"kept": part["kept"]} | {why: part["losses"].get(why, 0) for why in order}
        segments = []
        start = 0
        for why, count in counts.items():
            if count:
                segments.append((start, start + count, _colour(why), f"{_words(why)}: {count}"))
            start += count
        kept = f"{part['kept']} of {part['episodes']}"
        losses = ", ".join(f"{count} {_words(why)}" for why, count in part["losses"].items()) or "-"
        rows.append((name, kept, _share(part["kept"], part["episodes"]), strip(segments, part["episodes"]), losses))
    totals = {"kept": report["total"]["kept"]} | report["total"]["losses"]
    return [
        tag("p", _KEPT_NOTE),
        table(("Operator", "Kept", "Yield", "", "Lost to"), rows, "yield"),
        key((f"{_words(why)} {count}", _colour(why)) for why, count in totals.items()),
    ]


def _kinds(report: dict[str, Any], rows: list[Row]) -> Element:
    lines = []
    for kind, part in report["kinds"].items():
        count = part["episodes"]
        if not count:
            continue
        stages = [row["stages"] for row in rows if row["kind"] == kind]
        names = dict.fromkeys(name for done in stages for name in done)
        stages_done = ", ".join(f"{name} {sum(done.get(name, False) for done in stages)}" for name in names) or "-"
        successes = (f"{part['successes']} of {count}", _share(part["successes"], count))
        helps = (str(part["interventions"]), str(part["scene_resets"]))
        lines.append((kind.capitalize(), _KINDS[kind], *successes, stages_done, *helps))
    return table(("Kind", "Control", "Successes", "Rate", "Stages done", "Interventions", "Resets"), lines)


def _worst(rows: list[Row]) -> list[Content]:
    def badness(row: Row) -> tuple[float, ...]:
        spoilt = sum(x["until_s"] - x["at_s"] for x in row["findings"]) / (row["duration_s"] or np.inf)
        return row["verdict"] == "redo", spoilt, bool(loss(row)), -row["clean_tick_pct"], row["ik_error_mm_p99"] or 0.0

    lines = []
    for row in sorted(rows, key=badness, reverse=True)[:WORST]:
        parts = [(x["at_s"], x["until_s"], _colour(x["cause"]), _words(x["cause"])) for x in row["findings"]]
        figures = _time(row["duration_s"]), f"{row['clean_tick_pct']:.1f}%", _mm(row["ik_error_mm_p99"])
        lines.append(
            (row["name"], author(row), strip(parts, row["duration_s"]), verdict_text(row), row["outcome"], *figures)
        )
    titles = "Episode", "Operator", "When", "Verdict", "Outcome", "Duration", "Clean ticks", "IK error, p99"
    return [
        tag("p", "Those to redo come first, by the share of the take that is spoilt."),
        table(titles, lines, "worst"),
    ]


def _takes(rows: list[Row]) -> Element:
    def line(row: Row) -> tuple[str, ...]:
        verdict = ": ".join(filter(None, (row["verdict"], _words(row["cause"] or ""))))
        figures = _time(row["duration_s"]), f"{row['clean_tick_pct']:.1f}%", _mm(row["ik_error_mm_median"])
        notes = ", ".join(remarks(row)).replace("corrected", f"corrected {' and '.join(row['corrected'])}")
        return row["name"], author(row), row["task"] or "", row["outcome"], verdict, *figures, notes

    titles = "Episode", "Operator", "Task", "Outcome", "Verdict", "Duration", "Clean ticks", "IK error", "Notes"
    return table(titles, map(line, rows))


def _colour(why: str) -> str:
    return _KEPT if why == "kept" else _COLOURS.get(why, _OTHER)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _share(count: int, whole: int) -> str:
    return f"{count / whole:.0%}" if whole else "-"


def _time(seconds: float) -> str:
    return f"{seconds:.1f}\xa0s" if seconds < 120 else f"{seconds / 60:.1f}\xa0min"


def _mm(error_mm: float | None) -> str:
    return "-" if error_mm is None else f"{error_mm:.{3 if error_mm < 1 else 1}f}\xa0mm"
