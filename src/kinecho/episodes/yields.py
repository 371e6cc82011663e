"""What became of each second of the recordings that a folder's episodes were retargeted from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from kinecho.base.files import MIB, read_json, write_text
from kinecho.base.outputs import Kind, starts_with
from kinecho.base.schema import Document, check_version, validate

VERSION = 1
YIELD_FILE = "yield.json"
KIND = Kind("an account of recordings", lambda path: starts_with(path, b'{"recordings":'))
DELETED = "deleted"
_CURE = "Delete it, and run `kinecho retarget` into its folder again."


class Span(Document):
    """A stretch of a recording, and either the episode that holds it or why there is none."""

    start_s: float
    end_s: float
    episode: str = ""
    """The file's name."""
    cause: str = ""
    """Why it is lost. An episode that failed has one too."""
    detail: str = ""


class Account(Document):
    """One recording. Its spans are in order, and cover it once."""

    source: str
    spans: tuple[Span, ...]


class _Stored(Document):
    recordings: dict[str, Account]
    version: Literal[1]


def read_accounts(folder: Path) -> dict[str, Account]:
    """Return the accounts that a folder keeps, by their recordings' ids."""
    path = folder / YIELD_FILE
    if not path.exists():
        return {}
    data = read_json(path, _CURE, max_bytes=256 * MIB)
    check_version(data, VERSION, path)
    return validate(_Stored, data, path, _CURE).recordings


def write_accounts(folder: Path, accounts: Mapping[str, Account]) -> None:
    """Replace a folder's accounts."""
    stored = _Stored(version=1, recordings=dict(accounts))
    write_text(folder / YIELD_FILE, stored.model_dump_json(exclude_defaults=True) + "\n")


def as_judged(account: Account, losses: Mapping[str, str | None]) -> Account:
    """Return an account as its episodes stand now. `losses` says of each, by name, why it is not kept, or None."""

    def judged(span: Span) -> Span:
        cause = losses.get(span.episode, DELETED) or ""
        return span if bool(cause) == bool(span.cause) else span.model_copy(update={"cause": cause, "detail": ""})

    spans = tuple(judged(span) if span.episode else span for span in account.spans)
    return Account(source=account.source, spans=spans)


def summarise(accounts: Iterable[Account]) -> dict[str, Any]:
    """Return how much of the time worked is usable, and what took the rest. All are the person's seconds."""
    seconds = defaultdict[str, float](float)
    for account in accounts:
        for span in account.spans:
            seconds[span.cause] += span.end_s - span.start_s
    worked_s = sum(seconds.values())
    usable_s = seconds.pop("", 0.0)
    return {
        "worked_s": round(worked_s, 3),
        "usable_s": round(usable_s, 3),
        "usable_min_per_hour": round(60.0 * usable_s / worked_s, 2) if worked_s else 0.0,
        "lost_s": {cause: round(lost_s, 3) for cause, lost_s in sorted(seconds.items(), key=lambda item: -item[1])},
    }
