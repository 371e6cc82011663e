"""Showing the demo as `kinecho demo` does: on the operator's page, until it is over or its viewer takes over."""

import shlex
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from kinecho.base.console import messages
from kinecho.control.records import TickRecord
from kinecho.demo.run import Demo
from kinecho.episodes.analysis.report import report_files, succeeded
from kinecho.human.calibration.wizard import Wizard
from kinecho.human.samples import Action, Event
from kinecho.teleop.loop import Loop
from kinecho.teleop.session import Session
from kinecho.ui.operator import commentary
from kinecho.ui.operator.commentary import Story
from kinecho.ui.terminal.attending import Controls, attend, open_page
from kinecho.ui.terminal.keyboard import KEY_HELP, keyboard
from kinecho.ui.terminal.report import print_report

if TYPE_CHECKING:
    from kinecho.ui.operator.page import Page

SUCCESS_SHARE = 0.9
READ_S = 4.0
"""For a viewer to read the introduction."""
UNATTENDED_S = 120.0
"""With no terminal, the ending stays on an open page for this long at most."""
_POLL_S = 0.05
_LEAVING = frozenset({Action.CLUTCH, Action.FREEZE, Action.QUIT})
"""The clutch takes over, as it does from a policy."""
_WATCHING = _LEAVING | {Action.STOP, Action.RESET}

Say = Callable[[str], None]


def show_demo(demo: Demo, out: Path, controls: Controls | None) -> bool:
    """Let the scripted operator record, and then the viewer if they wish. Return whether the script did well enough."""
    with ExitStack() as stack:
        say = stack.enter_context(messages())
        page = stack.enter_context(open_page(controls, demo.rig, demo.world, f"{demo.rig.config.name}: a demo"))
        viewer = _Viewer(page, say)
        scripted = _perform(demo, out, viewer, say)
        own = _hand_over(demo, out, page, say) if page and viewer.takes_over else []
    report = report_files([*scripted, *own])
    if report["episodes"]:
        print_report(report)
    rows = report["episodes"][: len(scripted)]
    expected = sum(row["outcome"] != "aborted" for row in rows) if viewer.has_left else demo.episodes
    return sum(map(succeeded, rows)) >= SUCCESS_SHARE * expected


class _Viewer:
    """Whoever watches, on the page or in the terminal: what they are told, and what they have asked for."""

    def __init__(self, page: "Page | None", say: Say) -> None:
        self.page = page
        self.has_terminal = False
        self.has_left = False
        self.takes_over = False
        self._say = say
        self._will_not_wait = False
        self._loop: Loop | None = None
        self._ended_s: float | None = None

    def tell(self, story: Story) -> None:
        """Show a story on the page, and print it if it is a new one."""
        if self.page and story != self.page.story:
            self.page.story = story
            self._say(f"{story.heading}. {story.text}")

    def press(self, event: Event) -> None:
        """Take a key or a button, on any thread."""
        if event.action in _LEAVING and not self.has_left:
            self.takes_over = event.action is not Action.QUIT
            self.has_left = True
        elif event.action is Action.TAKE:
            self._will_not_wait = True
        elif event.action in _WATCHING and self._loop is not None:
            self._loop.post(event)

    def arrive(self, page: "Page", task: str) -> None:
        """With a terminal, wait for a browser. With none, nobody may be there to open one."""
        page.wait(self.press, _LEAVING)
        self.tell(commentary.introduction(task))
        self._say(f"Watch at {page.address}")
        if self.has_terminal:
            self._say("The demo starts when you open that page. Press Enter to start without it, or q to quit.")
            self._wait_until(lambda: page.watched or self._will_not_wait)
        if page.watched:
            read_s = time.monotonic() + READ_S
            self._wait_until(lambda: time.monotonic() > read_s)

    def watch(self, page: "Page", demo: Demo, loop: Loop) -> None:
        """Comment on a run, and end it if the viewer leaves. A take that they cut short is discarded."""

        def note(record: TickRecord) -> None:
            if self.has_left and not loop.ending:
                loop.post(Event(Action.ABORT))
                loop.post(Event(Action.QUIT))
            elif not loop.ending:
                invitation = commentary.YOUR_TURN if page.watched else _how_to_drive(demo)
                self.tell(commentary.commentary(loop, record, demo.operator.doing, demo.episodes, invitation))

        self._loop = loop
        loop.watchers.append(note)
        page.watch(loop, self.press, _WATCHING)
        demo.lingers = lambda: self._is_looking(page)

    def _is_looking(self, page: "Page") -> bool:
        self._ended_s = self._ended_s or time.monotonic()
        return page.watched and (self.has_terminal or time.monotonic() - self._ended_s < UNATTENDED_S)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self.has_left):
            time.sleep(_POLL_S)


def _perform(demo: Demo, out: Path, viewer: _Viewer, say: Say) -> list[Path]:
    """Run the scripted part, and return its episodes."""
    page = viewer.page

    def guide(wizard: Wizard) -> None:
        viewer.tell(commentary.CALIBRATING)
        if page:
            page.guide(wizard, viewer.press, _LEAVING)

    with ExitStack() as stack:
        if page:
            viewer.has_terminal = stack.enter_context(keyboard(viewer.press, page.keys))
            viewer.arrive(page, demo.task)
        source = stack.enter_context(demo.open_input())
        outcome = demo.calibrate(source, lambda _: None, guide, is_cancelled=lambda: viewer.has_left)
        if viewer.has_left:
            return []
        if outcome.calibration is None:
            say(f"The calibration failed. {' '.join(outcome.problems)}")
            return []
        if page:
            viewer.tell(commentary.PREPARING)
            page.wait(viewer.press, _LEAVING)
        session = stack.enter_context(demo.session(source, outcome.calibration, out, say))
        if page:
            viewer.watch(page, demo, session.loop)
        session.run(demo.ticks)
    assert session.loop.recorder is not None
    return session.loop.recorder.paths


def _hand_over(demo: Demo, out: Path, page: "Page", say: Say) -> list[Path]:
    """Let the viewer drive a fresh scene with the page's own controls, and return their episodes."""
    page.story = None
    page.title = demo.rig.config.name
    page.say("Your turn. The controls are on their way.")
    with Session(demo.unassisted_rig, input="page://", record=out, task=demo.task, say=say) as session:
        say(f"Your turn. {_how_to_drive(demo)}")
        with attend(session, page, KEY_HELP, say):
            session.run()
    assert session.loop.recorder is not None
    return session.loop.recorder.paths


def _how_to_drive(demo: Demo) -> str:
    return f"To drive it with your mouse and keys at any time: kinecho run {shlex.quote(demo.rig_argument)} --input page://"
