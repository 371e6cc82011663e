"""The section that the report leads with: the takes to redo, why, and how to look at one or overrule its verdict."""

from collections import Counter
from xml.etree.ElementTree import Element

from kinecho.episodes.analysis.findings import Cause, cause_words
from kinecho.episodes.analysis.report import Row, author
from kinecho.ui.report.charts import Swatches, strip
from kinecho.ui.report.figures import duration, millimetres
from kinecho.ui.report.markup import Content, table, tag
from kinecho.ui.terminal.report import commands_for, redo_headline, to_redo, verdict_text

FIRST = 6
"""This many takes are shown at once. The rest are a click away."""
ROUGH_PCT = 95.0
"""A kept take with fewer clean ticks than this is worth a look."""
_CURES: dict[str, str] = {
    Cause.TRACKING_LOST: "Keep your hands within the tracker's range and view, and check its link.",
    Cause.CLUTCH_PAUSE: "Find a comfortable posture before the take starts, so that you need not pause in it.",
    Cause.STUCK_ARM: "Keep the work within the arm's reach, and clear of obstacles and of its joints' limits.",
    Cause.IDLING: "Start the take when you are ready to move, and end it as soon as you are done.",
    Cause.DROPPED_FRAMES: "Close other programs, and check the cameras' and the tracker's links.",
    Cause.SKEW: "Look for the stream that lags, with kinecho latency.",
    Cause.DEAD_MOTOR: "Repair the motor, or mask it in the device's address.",
    Cause.ROBOT_FAULT: "Check the robot's power and cable, and any fault that it shows.",
    Cause.POLICY_FAULT: "Give the policy a faster or a quieter computer.",
    Cause.FALL: "Move more gently.",
    Cause.NOT_FOLLOWED: "Move more gently, and keep your feet still if the robot cannot step.",
    Cause.NOT_CLEAN: "Move more slowly, so that the robot can keep up.",
    Cause.NOT_DONE: "Wait until the page says Done before you call a take a success.",
    Cause.STOPPED: "A stop spoils its take. Once it is safe, reset and start another.",
    Cause.CUT_FILE: "End the take before you quit, and check the disk's space.",
}


def redo_section(rows: list[Row], painted: Swatches) -> Element:
    """Return the section. Each row has its `name`."""
    worst = to_redo(rows)
    section = tag("section", tag("h2", redo_headline(rows)), kind="redo" if worst else "redo none")
    if worst:
        section.append(_causes(worst, painted))
        section.append(_takes(worst[:FIRST], painted))
    if len(worst) > FIRST:
        section.append(tag("details", tag("summary", f"{len(worst) - FIRST} more"), _takes(worst[FIRST:], painted)))
    left_out = Counter(row["loss"] for row in rows if row["loss"] and row["verdict"] == "keep")
    if left_out:
        counts = ", ".join(f"{count} {cause_words(why)}" for why, count in left_out.most_common())
        section.append(tag("p", f"Recorded well, but not kept: {counts}."))
    section.append(_how_to((worst or rows)[0]))
    return section


def rough_takes(rows: list[Row]) -> list[Content]:
    """Return a table of the kept takes that have a flaw, if any has."""
    rough = [row for row in rows if row["kept"] and (row["findings"] or row["clean_tick_pct"] < ROUGH_PCT)]

    def line(row: Row) -> tuple[str, ...]:
        main_reason = cause_words(next(iter(row["unclean_ticks"]), ""))
        why = verdict_text(row) if row["findings"] else f"Mainly for {main_reason}."
        return row["name"], author(row), f"{row['clean_tick_pct']:.1f}%", millimetres(row["ik_error_mm_p99"]), why

    if not rough:
        return []
    lines = map(line, sorted(rough, key=lambda row: row["clean_tick_pct"])[:FIRST])
    note = f"In under {ROUGH_PCT:g}% of their ticks did the robot do just what was asked, or a label overruled a redo."
    return [tag("p", note), table(("Episode", "Operator", "Clean ticks", "IK error, p99", "Why"), lines, "rough")]


def _causes(worst: list[Row], painted: Swatches) -> Element:
    """List each cause with how many takes it is the first of, and its cure. It is the key to the strips too."""
    firsts = Counter(row["cause"] for row in worst)
    later = dict.fromkeys(x["cause"] for row in worst for x in row["findings"] if x["cause"] not in firsts)
    items = []
    for cause, count in [*firsts.most_common(), *((cause, 0) for cause in later)]:
        name = f"{cause_words(cause).capitalize()}: {count}" if count else f"Also {cause_words(cause)}"
        cure = _CURES.get(cause, "A label says to redo it.")
        items.append(tag("li", tag("i", **painted[cause]), tag("span", tag("b", f"{name}."), f" {cure}")))
    return tag("ul", *items, kind="causes")


def _takes(worst: list[Row], painted: Swatches) -> Element:
    def item(row: Row) -> Element:
        parts = [(x["at_s"], x["until_s"], painted[x["cause"]], cause_words(x["cause"])) for x in row["findings"]]
        about = tag("small", f"{author(row)} · {row['outcome']} · {duration(row['duration_s'])}")
        what = tag("div", tag("p", verdict_text(row).removeprefix("Redo: ")), strip(parts, row["duration_s"]))
        return tag("li", tag("div", tag("b", row["name"]), about), what, tag("code", commands_for(row)["view"]))

    return tag("ol", *map(item, worst), kind="worst")


def _how_to(row: Row) -> Element:
    commands = commands_for(row)
    meanings = {
        "view": "Watch a take, with its worst moments marked",
        "overrule": "Keep it after all" if row["verdict"] == "redo" else "Reject it after all",
        "outcome": "Correct its outcome",
    }
    entries = [
        part for key, text in meanings.items() for part in (tag("dt", text), tag("dd", tag("code", commands[key])))
    ]
    return tag("div", tag("h3", "To view or relabel a take"), tag("dl", *entries), kind="how")
