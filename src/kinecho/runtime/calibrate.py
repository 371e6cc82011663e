"""Running the calibration wizard on a source."""

from collections.abc import Callable, Iterable

from kinecho.control.interfaces import Source
from kinecho.control.reasons import Reason
from kinecho.human.samples import Action, Event, Flag
from kinecho.human.wizard import Outcome, Wizard

SILENCE_NS = 10_000_000_000


def run_wizard(
    wizard: Wizard,
    source: Source,
    ticks: Iterable[int],
    say: Callable[[str], None],
    keys: Callable[[], list[Event]] = list,
) -> Outcome:
    """Say each prompt and each warning once. Give up after ten seconds with no usable sample."""
    prompt, warned, heard_ns, trouble = "", set[str](), None, ""
    for now_ns in ticks:
        samples, events = source.poll(now_ns)
        heard_ns = now_ns if heard_ns is None else heard_ns
        for sample in samples:
            if wizard.feed(sample):
                heard_ns = now_ns
        warnings = [f"{s.side}: {Reason(flag).text}" for s in samples for flag in s.flags if flag is not Flag.FROZEN]
        for trouble in filter(None, (*warnings, source.status)):
            if trouble not in warned:
                warned.add(trouble)
                say(trouble)
        for event in (*events, *keys()):
            if event.action in (Action.QUIT, Action.STOP):
                return Outcome(problems=["The calibration was cancelled."])
            if event.action in (Action.CLUTCH, Action.TAKE) and event.side != "head":
                wizard.press(event.side)
        if wizard.outcome is not None:
            return wizard.outcome
        if now_ns - heard_ns > SILENCE_NS:
            break
        if wizard.prompt != prompt:
            say(prompt := wizard.prompt)
    return Outcome(
        problems=[f"No usable sample came from the glove for {SILENCE_NS // 10**9} seconds. {trouble}".strip()]
    )
