"""The running take, the last one and the count toward a goal, as the page shows them."""

from typing import Any

from kinecho.episodes.numbering import number_of
from kinecho.episodes.recorder import Saved
from kinecho.episodes.tally import Count, Tally
from kinecho.ui.operator.log import Log

_OUTCOMES = {"aborted": "discarded"}


def takes_status(log: Log, now_ns: int, tally: Tally | None, goal: int | None) -> dict[str, Any]:
    """Return all that the page says of takes. Without a `tally`, nothing is recorded."""
    takes = log.loop.takes
    status = {
        "number": takes.number,
        "started": takes.count,
        "seconds": (now_ns - log.take_started_ns) // 10**9 if takes.running else None,
        "unwritten": takes.trouble,
        "recorded": tally is not None,
        "goal": goal,
    }
    if tally is None:
        return status | {"spoiled": "", "failures": 0, "saved": 0, "kept": 0, "remark": "", "last": None}
    recorder = tally.recorder
    saved = list(recorder.saved)
    count = tally.count(scripted=takes.info.scripted or log.loop.source.emulated)
    is_judged = log.task.get("done") is not None
    return status | {
        "spoiled": recorder.spoiled if takes.running else "",
        "failures": recorder.failures,
        "saved": len(saved),
        "kept": len(count.kept),
        "remark": _remark(count),
        "last": _last(saved[-1], count, is_judged=is_judged) if saved and recorder.last else None,
    }


def _remark(count: Count) -> str:
    if not count.is_complete:
        return "Counting the folder's earlier takes…"
    if count.scripted_left_out:
        return f"Scripted takes do not count beside a person's. The folder has {count.scripted_left_out}."
    return ""


def _last(take: Saved, count: Count, *, is_judged: bool) -> dict[str, Any]:
    done = ""
    if is_judged and take.task_done is not None:
        done = "The task was done. " if take.task_done else "The task was not done. "
    return {
        "kept": take.path.absolute() in count.kept or (take.outcome == "success" and take.verdict.keep),
        "text": f"Take {number_of(take.path)}: {_OUTCOMES.get(take.outcome, take.outcome)}. {done}{take.text}",
    }
