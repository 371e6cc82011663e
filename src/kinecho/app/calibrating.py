"""The calibration as a person goes through it, on the page and in the terminal at once."""

from pathlib import Path

from rich.console import Console
from rich.live import Live

from kinecho.app.keys import Keys
from kinecho.app.page import Page
from kinecho.app.page.guide import fit_summary
from kinecho.app.terminal import keyboard, plain
from kinecho.control.interfaces import Source
from kinecho.human.calibration import Calibration
from kinecho.human.samples import Event
from kinecho.human.wizard import Wizard
from kinecho.runtime.calibrate import run_wizard
from kinecho.runtime.clocks import real_ticks


def calibrate_and_store(wizard: Wizard, source: Source, page: Page, keys: Keys, path: Path) -> Calibration | None:
    """A failure may be tried again for as long as the page is open. It never touches what is stored."""
    pressed, console = list[Event](), Console(markup=False, highlight=False)

    def distance() -> str:
        return f"{100 * wizard.moved_m:5.1f} cm from the centre" if wizard.moved_m and not wizard.outcome else ""

    page.guide(wizard, pressed.append)
    live = Live(get_renderable=distance, console=console, transient=True, refresh_per_second=10)
    with keyboard(pressed.append, keys), live:
        outcome = run_wizard(
            wizard,
            source,
            real_ticks(0.02),
            lambda text: console.print(plain(text), soft_wrap=True),
            lambda: [pressed.pop(0) for _ in range(len(pressed))],
            lambda: page.watched,
        )
    for line in (*outcome.notes, *outcome.problems):
        print(plain(line))
    if outcome.calibration is None:
        print("Nothing was saved.")
        return None
    outcome.calibration.save(path)
    print(f"{fit_summary(outcome)}\nSaved {plain(path)}", flush=True)
    page.notice = " ".join(["The calibration is saved.", fit_summary(outcome), *outcome.notes])
    return outcome.calibration
