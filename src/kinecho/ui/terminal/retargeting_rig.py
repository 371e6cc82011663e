"""What `kinecho retarget --rig` prints."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any

from rich.progress import MofNCompleteColumn

from kinecho.base.console import plain
from kinecho.base.errors import InputError
from kinecho.batch.jobs.job import Progress
from kinecho.batch.shifts.run import RigObserver, RigResult
from kinecho.batch.shifts.station import Station
from kinecho.batch.twins import Twin
from kinecho.ui.terminal.progress import progress_bar
from kinecho.ui.terminal.yields import duration, yield_lines

_MOST_LISTED = 5


class RigPrinter(RigObserver):
    """A run's observer for a terminal."""

    def say(self, text: str) -> None:
        print(plain(text), flush=True)

    def complain(self, error: InputError) -> None:
        print(f"kinecho: {plain(error)}", file=sys.stderr, flush=True)

    @contextmanager
    def progress(self, what: str, count: int) -> Iterator[Progress]:
        with progress_bar(MofNCompleteColumn()) as bar:
            row = bar.add_task(what, total=count, visible=count > 0)
            yield lambda share: bar.update(row, completed=round(share * count))

    def replayed(self, source: object, twin: Twin) -> None:
        earlier = "" if twin.made else ", already done"
        self.say(f"{source} -> {twin.path} ({twin.outcome}{earlier}). {twin.verdict}")

    def placed(self, station: Station, task: str) -> None:
        if station.posture is not None:  # Fingers alone are not placed.
            self.say(station.placement.describe())
        if station.resting:
            self.say(f"Both hands do not fit, and the {station.resting} one only trails the other, so that arm rests.")
        if station.does_task:
            self.say(f"The work is the rig's task, {task!r}, so the physics judges each cycle.")
        elif task:
            self.say(f"The work is not the rig's task, {task!r}: {station.note}. No success is judged.")

    def planned(self, recording: dict[str, Any]) -> None:
        if not recording["cycles"]:
            return
        episodes = recording["episodes"]
        usable = [row for row in episodes if not row["cause"]]
        counts = f"cycles: {recording['cycles']}, episodes: {len(episodes)}, usable: {len(usable)}"
        if earlier := sum(row["already_done"] for row in episodes):
            counts += f", already done: {earlier}"
        self.say(f"{recording['source']}: {duration(recording['usable_s'])} kept ({counts}).")
        for line in [*_quality(usable), *_losses(recording)]:
            self.say(f"  {line}")

    def summarise(self, result: RigResult) -> None:
        """Print the yield of all the recordings that were planned."""
        for line in yield_lines(result.total) if result.recordings else ():
            self.say(line)


class RigJson(RigPrinter):
    """Prints one JSON object at the end, and everything else as errors are."""

    def say(self, text: str) -> None:
        print(plain(text), file=sys.stderr, flush=True)

    def summarise(self, result: RigResult) -> None:
        """Print the whole result."""
        print(json.dumps(result.as_json(), indent=1))


def _quality(usable: list[dict[str, Any]]) -> Iterator[str]:
    if not usable:
        return
    slowdown = sum(row["slowdown"] * (row["end_s"] - row["start_s"]) for row in usable)
    slowdown /= sum(row["end_s"] - row["start_s"] for row in usable)
    errors_mm = [row["ik_error_mm_median"] for row in usable if row["ik_error_mm_median"] is not None]
    error = f", with a median IK error of {median(errors_mm):.2f} mm" if errors_mm else ""
    yield f"The robot takes {slowdown:.2f} times as long{error}."
    if bridged := [row for row in usable if row["bridged_s"]]:
        longest_s = max(row["bridged_s"] for row in bridged)
        yield f"Episodes that were planned across a dropout, of up to {longest_s:.2f} s: {len(bridged)}."


def _losses(recording: dict[str, Any]) -> Iterator[str]:
    explained = [span for span in recording["lost"] if span["detail"]]
    for span in explained[:_MOST_LISTED]:
        cause = span["cause"].replace("_", " ")
        yield f"Lost from {span['start_s']:.1f} to {span['end_s']:.1f} s ({cause}): {span['detail'].rstrip('.')}."
    if len(explained) > _MOST_LISTED:
        yield f"And {len(explained) - _MOST_LISTED} more, which --json lists."
    if recording["sizes"] and recording["usable_s"]:
        yield f"It was cut, and not scaled: {recording['sizes']}."
