"""What an export is asked to do."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, StrictBool

from kinecho.base.errors import InputError, suggest
from kinecho.base.schema import Document, validate
from kinecho.datasets.formats import FORMATS, DatasetFormat
from kinecho.datasets.naming import NamesChoice
from kinecho.episodes.selection import Criteria, ScriptedChoice, VerdictChoice

MAX_DELAY_S = 2.0
DEFAULT_CODEC = "h264"
OutcomeChoice = Literal["success", "failure", "aborted", "interrupted", "unlabelled", "any"]
ActionChoice = Literal["joints", "tips", "relative", "relative-tips"]


class ExportOptions(Document):
    """The keywords of `kinecho.export`, checked. A dataset's manifest keeps them under these names."""

    to: str
    fps: Annotated[int, Field(ge=1, le=1000)] | None = None
    outcomes: tuple[OutcomeChoice, ...] = ()
    verdict: VerdictChoice = "keep"
    scripted: ScriptedChoice | None = None
    twins: StrictBool = False
    skip_damaged: StrictBool = False
    compensate: StrictBool = True
    delays_s: dict[str, float] = Field(default_factory=dict)
    trim_idle: StrictBool = False
    max_gap_s: float = Field(default=0.1, gt=0, le=10)
    cameras: tuple[str, ...] | None = None
    task: str = ""
    codec: str = DEFAULT_CODEC
    pad: StrictBool = False
    names: NamesChoice | None = None
    tips: StrictBool = False
    relative: StrictBool = False
    action: ActionChoice = "joints"
    person: StrictBool = False

    @property
    def asks_for_tips(self) -> bool:
        """Whether the tips are to be beside the joints, or in their place."""
        return self.tips or self.action in ("tips", "relative-tips")

    @property
    def asks_for_relative(self) -> bool:
        """Whether relative actions are to be beside the absolute ones, or in their place."""
        return self.relative or self.action in ("relative", "relative-tips")

    @property
    def format(self) -> DatasetFormat:
        """What `to` names."""
        return FORMATS[self.to]

    @property
    def criteria(self) -> Criteria:
        """The part that chooses takes."""
        return Criteria(
            outcomes=self.outcomes,
            verdict=self.verdict,
            scripted=self.scripted,
            twins=self.twins,
            forgive_idling=self.trim_idle,
        )


def check_options(given: Mapping[str, object]) -> ExportOptions:
    """Return a caller's keywords as options, if each is valid and they suit each other and the format."""
    options = validate(ExportOptions, given, "export", "Give a value of that kind. Times are in seconds.")
    if options.to not in FORMATS:
        raise InputError("export, at to", f"there is no format {options.to!r}", suggest(options.to, FORMATS))
    for name, delay_s in options.delays_s.items():
        if abs(delay_s) > MAX_DELAY_S:
            cause = f"{delay_s:g} seconds is more than {MAX_DELAY_S:g}"
            raise InputError(f"the delay of {name}", cause, "If you meant milliseconds, divide by 1000.")
    if options.delays_s and not options.compensate:
        raise _clash("delays_s and compensate=False")
    if options.pad and not options.format.padded_for:
        raise _clash(f"pad and the format {options.to}")
    if options.names == "lerobot" and not options.format.takes_lerobot_names:
        raise _clash(f"LeRobot's names and the format {options.to}")
    if options.action != "joints" and not options.format.has_other_actions:
        cause = "its trainers take `action` for absolute joints, and some make it relative themselves"
        raise InputError(f"action and the format {options.to}", cause, "Leave it out. --tips adds the tips beside it.")
    if options.relative and (trainer := options.format.made_relative_by):
        cause = f"{trainer} makes the absolute actions relative itself, while it trains"
        raise InputError(f"relative and the format {options.to}", cause, f"Leave it out, and ask {trainer} for them.")
    codecs = options.format.codecs
    if codecs and options.codec not in codecs:
        raise InputError("export, at codec", f"{options.to} has no {options.codec!r}", suggest(options.codec, codecs))
    if not codecs and options.codec != DEFAULT_CODEC:
        raise _clash(f"codec and the format {options.to}, which has no video")
    return options


def _clash(both: str) -> InputError:
    return InputError(both, "these do not go together", "Leave one out.")
