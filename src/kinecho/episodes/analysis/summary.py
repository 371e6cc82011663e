"""What a whole take amounts to. The recorder stores it at the take's end, so that a long one opens at once."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Literal

from pydantic import ValidationError

from kinecho.base.curves import Curve
from kinecho.base.schema import Document
from kinecho.episodes import schema
from kinecho.episodes.analysis.ending import Ending
from kinecho.episodes.analysis.findings import Cause, Finding
from kinecho.episodes.analysis.verdict import Judge, Verdict, denials
from kinecho.episodes.labels import Labels
from kinecho.episodes.reader import Episode
from kinecho.sim.tasks.layout import TaskLayout


class Summary(Document):
    """A take's findings and curves, as far as no label changes them."""

    version: Literal[1] = 1
    release: str
    """Of the kinecho that judged it. Another's rules may differ."""
    findings: list[Finding]
    played: bool
    """Whether the motion came from a recording."""
    duration_s: float
    clean_pct: float
    curves: list[Curve]

    @staticmethod
    def of(judge: Judge, *, cut: bool) -> "Summary":
        """Sum up the ticks that a judge has seen."""
        counts = judge.tick_counts()
        return Summary(
            release=_release(),
            findings=list(judge.verdict(Ending(cut=cut)).findings),
            played=judge.played,
            duration_s=judge.end_s,
            clean_pct=100.0 * counts.clean / max(counts.total, 1),
            curves=judge.curves.curves(),
        )

    def verdict(self, episode: Episode, labels: Labels, scene_task: TaskLayout | None) -> Verdict:
        """Return the take's verdict under these labels. The episode's end must have been read."""
        denied = denials(Ending.of(episode, labels), scene_task, self.duration_s, played=self.played)
        findings = sorted([*self.findings, *denied], key=lambda finding: finding.cause == Cause.CUT_FILE)
        return Verdict(tuple(findings), labels.keep)


def stored_summary(episode: Episode) -> Summary | None:
    """Return the summary at a take's end, if this release wrote one there. Only that end is read."""
    try:
        summary = Summary.model_validate_json(episode.read_end().get(schema.SUMMARY_RECORD, {}).get("json", ""))
    except ValidationError:
        return None
    return summary if summary.release == _release() else None


def summarise(episode: Episode, progress: Callable[[float], None] = lambda _: None) -> Summary:
    """Read a take to its end, and sum it up. `progress` hears how many of its seconds have been read."""
    judge = Judge.of(episode)
    for item in episode.stream():
        judge.see(item)
        progress(judge.end_s)
    return Summary.of(judge, cut=episode.outcome == "interrupted")


@cache
def _release() -> str:
    return version("kinecho")
