"""The panel of a shift's cuts. It shows its cycles and what is left out, and saves each change as labelled ranges."""

import threading

from kinecho.base.errors import InputError
from kinecho.base.outputs import check_writable
from kinecho.episodes.labelling import range_correction
from kinecho.episodes.labels import Labels, labels_of, sidecar_of, store
from kinecho.episodes.reader import Episode
from kinecho.episodes.work import labelled, read_episode_work
from kinecho.human.work import edits
from kinecho.human.work.cutting import cut
from kinecho.human.work.cycles import Cause, Cutting, Cycle, LeftOut
from kinecho.human.work.ranges import Range
from kinecho.human.work.recording import WorkRecording
from kinecho.ui.viewer.panels import Act, Button, Card, Span, Tone

_TITLE = "Cycles"
_BUTTONS = [
    Button("Split here", "split"),
    Button("Join with next", "join"),
    Button("Make a cycle", "keep"),
    Button("Leave out", "redo"),
    Button("Undo here", "clear"),
]
_HELP = "Drag a cycle's end to move it. The buttons act where the playhead is."
_AGAIN = "Try again in a moment."


class CutsPanel:
    """The `Panel` of an episode with no robot. It is cut on a thread, and again whenever its labels change."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._path = episode.path
        self._lock = threading.Lock()
        self._recording: WorkRecording | None = None
        self._cutting: Cutting | None = None
        self._labels: Labels | None = None
        """Those that the cutting honours, or will once its thread has ended."""
        self._error: InputError | None = None
        self._cutter: threading.Thread | None = None

    def card(self) -> Card:
        try:
            is_busy = self._keep_up()
        except InputError:
            return Card(title=_TITLE, text="They are unknown, since the labels cannot be read.")
        cutting = self._cutting
        if self._error or cutting is None:
            return Card(title=_TITLE, text=str(self._error or "Cutting the recording into cycles."), is_busy=is_busy)
        spans = [_cycle_span(number, cycle) for number, cycle in enumerate(cutting.cycles, start=1)]
        spans += map(_left_out_span, cutting.left_out)
        return Card(title=_TITLE, text=_summary(cutting), buttons=_BUTTONS, spans=spans, is_busy=is_busy)

    def act(self, act: Act) -> None:
        if self._keep_up() or self._cutting is None or self._labels is None:
            raise InputError(self._path, "it is still being cut", _AGAIN)
        if self._labels.keep is False:
            raise InputError(self._path, "all of it is labelled redo", "Press Keep or Clear labels first.")
        with self._lock:
            sidecar = range_correction(self._path, _ranges(self._cutting, act), clear=act.action == "clear")
            check_writable(sidecar_of(self._path))
            store(self._path, sidecar)

    def _keep_up(self) -> bool:
        """Start cutting if the labels have changed. Return whether that is under way."""
        with self._lock:
            if self._cutter and self._cutter.is_alive():
                return True
            labels = labels_of(self._episode)
            if labels == self._labels:
                return False
            self._labels = labels
            self._cutter = threading.Thread(target=self._cut, args=(labels,), name="cuts", daemon=True)
            self._cutter.start()
            return True

    def _cut(self, labels: Labels) -> None:
        try:
            self._recording = self._recording or read_episode_work(self._path)
            self._cutting = cut(labelled(self._recording, labels))
            self._error = None
        except InputError as error:
            self._error = error


def _ranges(cutting: Cutting, act: Act) -> list[Range]:
    """Return what an action labels."""
    if act.action == "move":
        cycle = next((cycle for cycle in cutting.cycles if _id(cycle) == act.id), None)
        if cycle is None:
            raise InputError("the page", "that cycle has changed since it was shown", _AGAIN)
        if not act.end_s - act.start_s >= edits.SHORTEST_S:
            raise InputError("the page", "that would leave nothing of the cycle", "To drop it, press Leave out.")
        start_s = _unless_same(act.start_s, cycle.start_s)
        return edits.moved(cutting, cycle, start_s, _unless_same(act.end_s, cycle.end_s))
    parts: list[Cycle | LeftOut] = [*cutting.cycles, *cutting.left_out]
    part = min(parts, key=lambda part: max(part.start_s - act.at_s, act.at_s - part.end_s))
    match act.action, part:
        case "keep" | "redo" | "clear", _:
            keep = {"keep": True, "redo": False, "clear": None}[act.action]
            return [Range(start_s=part.start_s, end_s=part.end_s, keep=keep)]
        case "split" | "join", LeftOut():
            raise InputError("the playhead", "it is in no cycle", "Move it into one.")
        case "split", Cycle():
            if min(act.at_s - part.start_s, part.end_s - act.at_s) < edits.SHORTEST_S:
                raise InputError("the playhead", "it is at the cycle's very end", "Move it farther in.")
            return edits.split(part, act.at_s)
        case "join", Cycle():
            later = [cycle for cycle in cutting.cycles if cycle.start_s >= part.end_s]
            if not later:
                raise InputError("the playhead", "it is in the last cycle", "Move it into the one before.")
            return edits.joined(part, later[0])
    raise InputError("the page", f"{act.action!r:.40} is no way to change a cut", "Reload it.")


def _unless_same(new_s: float, old_s: float) -> float:
    """The page sends both ends of a span, and may have rounded the one that stayed."""
    return old_s if abs(new_s - old_s) < 1e-3 else new_s


def _id(cycle: Cycle) -> str:
    return f"{cycle.start_s:.3f} {cycle.end_s:.3f}"


def _cycle_span(number: int, cycle: Cycle) -> Span:
    remarks = [" and ".join(cycle.sides), "labelled" if cycle.is_labelled else ""]
    remarks.append(f"{cycle.bridged_s:.2f} s bridged" if cycle.bridged_s else "")
    text = f"cycle {number} ({', '.join(filter(None, remarks))})"
    return Span(cycle.start_s, cycle.end_s, text, "good", _id(cycle), movable=True)


def _left_out_span(stretch: LeftOut) -> Span:
    tone: Tone = "plain" if stretch.cause in (Cause.IDLE, Cause.NO_GRASP, Cause.LABELLED) else "bad"
    return Span(stretch.start_s, stretch.end_s, f"{_words(stretch.cause)}: {stretch.cause.text}", tone)


def _summary(cutting: Cutting) -> str:
    cycles = "1 cycle" if len(cutting.cycles) == 1 else f"{len(cutting.cycles)} cycles"
    lost = ", ".join(f"{seconds:.1f} s {_words(cause)}" for cause, seconds in cutting.lost_s().items())
    return f"{cycles}, {cutting.kept_s:.1f} s. Left out: {lost or 'nothing'}. {_HELP}"


def _words(cause: Cause) -> str:
    return cause.replace("_", " ")
