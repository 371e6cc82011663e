"""The report's page. It has no scripts, and asks for nothing from outside itself."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import Element, tostring

from kinecho.episodes.analysis.findings import cause_words
from kinecho.episodes.analysis.report import Row, Survey, author, loss
from kinecho.ui.report.charts import Swatches, strip
from kinecho.ui.report.figures import duration, millimetres, share
from kinecho.ui.report.graphs import coverage, errors_and_ages, learning_curves
from kinecho.ui.report.markup import Content, key, table, tag
from kinecho.ui.report.redo import redo_section, rough_takes
from kinecho.ui.report.shifts import time_worked
from kinecho.ui.report.swatches import swatches
from kinecho.ui.terminal.report import remarks, short_names

VERSION = 1
SIGNATURE = b'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="kinecho'
_KEPT_NOTE = (
    "The kept takes are those that an export takes by default: the successes whose verdict is keep, once each, or the "
    "unlabelled ones where none is labelled. Others count under their first cause, or else under why they are left out."
)
_KINDS = {
    "teleoperated": "A person, live",
    "scripted": "A script, or an emulated device",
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
    causes = [*report["total"]["losses"], *(finding["cause"] for row in rows for finding in row["findings"])]
    painted = swatches([*causes, *(report["worked"]["lost_s"] if report["worked"] else ())])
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
        "Time worked": time_worked(report["worked"], painted),
        "Problems with the files": [tag("ul", *(tag("li", text) for text in problems))] if problems else [],
        "Kept, but worth a look": rough_takes(rows),
        "Yield by operator and cause": _yield(report, painted),
        "Success by who was in control": [_kinds(report, rows)],
        "Learning curve": learning_curves(rows),
        "IK error and ages": errors_and_ages(survey),
        "Workspace coverage": coverage(survey),
    }
    body = tag(
        "body", tag("h1", title), tag("p", _about(rows)), redo_section(rows, painted), _tiles(report["total"], rows)
    )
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
        f"yield: {total['kept']} kept": share(total["kept"], total["episodes"]),
        f"kept, of {duration(total['duration_s'])}": duration(kept_s),
        "clean ticks": f"{total['clean_tick_pct']:.1f}%",
        "median IK error": millimetres(total["ik_error_mm_median"]),
    }
    return tag("div", *(tag("div", tag("b", value), name) for name, value in tiles.items()), kind="tiles")


def _yield(report: dict[str, Any], painted: Swatches) -> list[Content]:
    order = list(report["total"]["losses"])
    rows = []
    for name, part in report["operators"].items():
        counts = {"kept": part["kept"]} | {why: part["losses"].get(why, 0) for why in order}
        segments = []
        start = 0
        for why, count in counts.items():
            if count:
                segments.append((start, start + count, painted[why], f"{cause_words(why)}: {count}"))
            start += count
        kept = f"{part['kept']} of {part['episodes']}"
        losses = ", ".join(f"{count} {cause_words(why)}" for why, count in part["losses"].items()) or "-"
        rows.append((name, kept, share(part["kept"], part["episodes"]), strip(segments, part["episodes"]), losses))
    totals = {"kept": report["total"]["kept"]} | report["total"]["losses"]
    return [
        tag("p", _KEPT_NOTE),
        table(("Operator", "Kept", "Yield", "", "Lost to"), rows, "yield"),
        key((f"{cause_words(why)} {count}", tag("i", **painted[why])) for why, count in totals.items()),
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
        successes = (f"{part['successes']} of {count}", share(part["successes"], count))
        helps = (str(part["interventions"]), str(part["scene_resets"]))
        lines.append((kind.capitalize(), _KINDS[kind], *successes, stages_done, *helps))
    return table(("Kind", "Control", "Successes", "Rate", "Stages done", "Interventions", "Resets"), lines)


def _takes(rows: list[Row]) -> Element:
    def line(row: Row) -> tuple[str, ...]:
        verdict = ": ".join(filter(None, (row["verdict"], cause_words(row["cause"] or ""))))
        figures = duration(row["duration_s"]), f"{row['clean_tick_pct']:.1f}%", millimetres(row["ik_error_mm_median"])
        notes = ", ".join(remarks(row)).replace("corrected", f"corrected {' and '.join(row['corrected'])}")
        return row["name"], author(row), row["task"] or "", row["outcome"], verdict, *figures, notes

    titles = "Episode", "Operator", "Task", "Outcome", "Verdict", "Duration", "Clean ticks", "IK error", "Notes"
    return table(titles, map(line, rows))
