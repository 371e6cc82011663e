"""Panels: cards beside a take's picture, with buttons and fields, and with stretches on its timeline.

To add one, write a `Panel`, and list it in `PANELS` in `take.py`. The page needs no change.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, get_args

from kinecho.base.errors import InputError
from kinecho.base.schema import Document
from kinecho.episodes.labelling import label
from kinecho.episodes.labels import Labels
from kinecho.human.work.ranges import Corrected

Tone = Literal["good", "bad", "plain", "sinking", "sliding", "colliding"]


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of the timeline."""

    start_s: float
    end_s: float
    text: str
    tone: Tone = "plain"
    id: str = ""
    movable: bool = False
    """If so, dragging either of its ends does its panel's action `move`."""


@dataclass(frozen=True, slots=True)
class Button:
    """A press does its panel's `action`."""

    text: str
    action: str
    is_pressed: bool = False


@dataclass(frozen=True, slots=True)
class Field:
    """A line of text, or with `choices` a menu. A change does its panel's `action`, with the new `text`."""

    name: str
    action: str
    text: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    """What a panel shows just now."""

    title: str
    text: str = ""
    buttons: list[Button] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    """If it has any, they are a lane of the timeline."""
    is_busy: bool = False
    """Whether the page should ask for it again soon."""


class Act(Document):
    """What a person did in a panel."""

    action: str
    at_s: float = 0.0
    """The moment that was shown."""
    text: str = ""
    """A field's new value."""
    id: str = ""
    start_s: float = 0.0
    end_s: float = 0.0
    """For `move`: the span, and where it now starts and ends."""


class Panel(Protocol):
    """One card's content and behaviour. Its methods may be called from several threads."""

    def card(self) -> Card:
        """Describe it as it now stands. Slow work belongs on a thread, with `is_busy` set meanwhile."""

    def act(self, act: Act) -> None:
        """Do what a person asked. The text of an `InputError` is shown to them."""


def label_card(labels: Labels | None) -> Card:
    """Return the card of a take's labels. With None, they cannot be read."""
    keep = labels.keep if labels else None
    buttons = [Button("Keep", "keep", keep is True), Button("Redo", "redo", keep is False)]
    if labels is None or labels.corrected:
        buttons.append(Button("Clear labels", "clear"))
    if labels is None:
        return Card(title="Labels", buttons=buttons)
    fields = [
        Field("Outcome", "outcome", labels.outcome, get_args(Corrected)),
        Field("Task", "task", labels.task),
        Field("Operator", "operator", labels.operator),
    ]
    text = "Keep and Redo overrule the verdict. Labels are saved beside the take, which never changes."
    return Card(title="Labels", text=text, buttons=buttons, fields=fields)


def relabel(path: Path, act: Act) -> None:
    """Do one of the actions of `label_card`, as `kinecho label` would."""
    match act.action:
        case "keep" | "redo":
            label(path, keep=act.action == "keep")
        case "clear":
            label(path, clear=True)
        case "outcome" | "task" | "operator":
            label(path, **{act.action: act.text})  # type: ignore[arg-type]
        case _:
            raise InputError("the page", f"{act.action!r:.40} is no way to label a take", "Reload it.")
