"""An episode's file, opened for the viewer. Only what is looked at is read, so a long take opens as a short one."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.control.records import TickRecord
from kinecho.episodes.analysis.findings import cause_words
from kinecho.episodes.analysis.summary import Summary, stored_summary, summarise
from kinecho.episodes.analysis.verdict import Verdict
from kinecho.episodes.labels import Labels, labels_of, recorded_labels
from kinecho.episodes.mesh_folders import recorded_mesh_folders
from kinecho.episodes.person import read_samples
from kinecho.episodes.reader import Episode
from kinecho.episodes.seeking import Contents
from kinecho.human.samples import Side
from kinecho.rig.recorded import recorded_setup
from kinecho.ui.drawing.looks import with_meshes
from kinecho.ui.viewer.clip import About, Moment, Photo, Point
from kinecho.ui.viewer.panels import Act, Card, Panel, Span, label_card, relabel
from kinecho.ui.viewer.scenes.episode import EpisodeScene, mode_lines
from kinecho.ui.viewer.scenes.feet import sliding_feet
from kinecho.ui.viewer.scenes.operator import Operator
from kinecho.ui.viewer.scenes.robot import Style

_HELD_S = 0.2
"""A hand stays in sight for this long after its last sample."""
_TICKS_TO_FIT = 20
_CHECK_AFTER_S = 1.0
"""Reading the whole file for damage waits this long, so that the first picture has the processor to itself."""


class _Closed(Exception):
    """Ends the work on a take that nobody looks at any more."""


class TakeClip:
    """The `Clip` of an episode. One that stores no summary is judged while it plays."""

    def __init__(self, path: Path, mesh_folders: Sequence[Path] = ()) -> None:
        """Meshes that have moved are looked for in `mesh_folders`."""
        self.path = path
        self.episode = episode = Episode(path)
        self._contents = Contents(episode)
        self.setup = setup = recorded_setup(episode)
        self.t = self._contents.ticks.t
        self._summary = stored_summary(episode)
        self._judged_s = 0.0
        self._damage: InputError | None = None
        self._operator = None if setup.rig.config.robots else Operator(setup)

        rows = np.linspace(0, len(self.t) - 1, _TICKS_TO_FIT, dtype=int).tolist()
        recorded = recorded_mesh_folders(episode)
        robots = {
            name: with_meshes(replace(model.description, folder=recorded.get(name)), mesh_folders)
            for name, model in setup.rig.robots.items()
        }
        hands = [points for row in rows for points in self.hands(row).values()]
        self._scene = EpisodeScene(setup.rig, robots, [self.tick(row) for row in rows], hands)
        self.looks = self._scene.looks
        self.panels = {name: panel for name, make in PANELS.items() if (panel := make(self)) is not None}
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._read_through, name="take", daemon=True)
        self._reader.start()

    def labels(self) -> Labels:
        """Return its labels as they now are. A damaged file of labels is bad input."""
        return labels_of(self.episode)

    def about(self) -> About:
        notes = list(self.looks.notes)
        try:
            labels = self.labels()
        except InputError as error:
            labels = recorded_labels(self.episode)
            notes.insert(0, str(error))
        cards = {name: panel.card() for name, panel in self.panels.items()}
        is_busy = self._reader.is_alive() or any(card.is_busy for card in cards.values())
        about = About(subtitle=describe(labels), standing="judging", notes=notes, cards=cards, is_busy=is_busy)
        about = replace(about, has_robot=self._operator is None)
        summary = self._summary
        if self._damage is not None:
            return replace(about, standing="broken", remark=str(self._damage))
        if summary is None:
            return replace(about, remark=f"Reading the take: {self._judged_s / max(self.t[-1], 1.0):.0%}.")
        verdict = summary.verdict(self.episode, labels, self.setup.rig.task_layout)
        texts = [f"{cause_words(finding.cause)} ({finding.detail})" for finding in verdict.findings]
        return replace(
            about,
            standing="keep" if verdict.keep else "redo",
            remark=_remark(verdict, labels, summary),
            causes=[Point(text, finding.at_s) for text, finding in zip(texts, verdict.findings, strict=True)],
            curves=summary.curves,
            spans=[Span(x.at_s, x.until_s, text, "bad") for text, x in zip(texts, verdict.findings, strict=True)],
        )

    def moment(self, row: int, *, collision: bool) -> Moment:
        record = self.tick(row)
        troubles = self._scene.troubles(record)
        if row and self.setup.rig.base.floating:
            q_before = self.tick(row - 1).measured.q
            if feet := sliding_feet(self.setup.rig, q_before, record.measured.q, self.t[row] - self.t[row - 1]):
                troubles["sliding"] = feet
        picture = self._scene.picture(record, self.hands(row).values(), Style(collision, troubles))
        return Moment(picture, troubles, mode_lines(record), self._photos(self.t[row]))

    def close(self) -> None:
        self._closing.set()

    def tick(self, row: int) -> TickRecord:
        """Read one tick from the file."""
        return self.episode.decode_tick(self._contents.ticks.fetch(row))

    def hands(self, row: int) -> dict[Side, Array]:
        """Return the points of the operator's hands at a tick, for a take without a robot."""
        if self._operator is None:
            return {}
        rows = range(int(np.searchsorted(self.t, self.t[row] - _HELD_S)), row + 1)
        stored = [self.episode.parse_tick(self._contents.ticks.fetch(each)) for each in rows]
        return self._operator.hands(read_samples(self.episode, stored, 0), first_tick=0, last_tick=len(rows))

    def _photos(self, now_s: float) -> list[Photo]:
        """Return each camera's last picture that was captured by then, or else its first."""
        photos = []
        for camera, topic in self._contents.cameras.items():
            row = max(int(np.searchsorted(topic.t, now_s, "right")) - 1, 0)
            frame = self.episode.decode_frame(camera, topic.fetch(row))
            photos.append(Photo(camera, row, frame.jpeg, float(abs(now_s - topic.t[row]))))
        return photos

    def _read_through(self) -> None:
        """Judge a take that stores no summary. Of one that does, make sure that it is still as it was recorded."""
        try:
            with suppress(_Closed):
                if self._summary is None:
                    self._summary = summarise(Episode(self.path), self._note_progress)
                elif not self._closing.wait(_CHECK_AFTER_S):
                    for _ in Episode(self.path).entries(cameras=()):
                        self._note_progress(0.0)
        except InputError as error:
            self._damage = error

    def _note_progress(self, judged_s: float) -> None:
        self._judged_s = judged_s
        if self._closing.is_set():
            raise _Closed


class _LabelPanel:
    def __init__(self, take: TakeClip) -> None:
        self._take = take

    def card(self) -> Card:
        try:
            return label_card(self._take.labels())
        except InputError:
            return label_card(None)

    def act(self, act: Act) -> None:
        relabel(self._take.path, act)


def _cuts_panel(take: TakeClip) -> Panel | None:
    if take.episode.joint_names:
        return None
    from kinecho.ui.viewer.cuts import CutsPanel  # Other takes need not wait for its imports.

    return CutsPanel(take.episode)


PANELS: dict[str, Callable[[TakeClip], Panel | None]] = {"cuts": _cuts_panel, "labels": _LabelPanel}
"""What makes each panel of a take, in the page's order. It gives None for a take that the panel is not for."""


def describe(labels: Labels) -> str:
    """Return how a take ended and what it was for, in a few words."""
    return f"{labels.outcome}: {labels.task}" if labels.task else labels.outcome


def not_counted(labels: Labels) -> str:
    """Return why a take with no flaw is left out all the same."""
    return f"It was recorded well, but its outcome is {labels.outcome}, so it does not count as kept."


def _remark(verdict: Verdict, labels: Labels, summary: Summary) -> str:
    if verdict.label is not None:
        return f"As its label says. By itself, it would be a {'redo' if verdict.findings else 'keep'}."
    if verdict.keep and labels.outcome in ("failure", "aborted"):
        return not_counted(labels)
    return f"{summary.clean_pct:.1f}% of its ticks are clean." if verdict.keep else ""
