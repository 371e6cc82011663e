"""The person who attends a run: their page, and their keys in the terminal."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kinecho.control.interfaces import SampleStream
from kinecho.devices.inputs.combined import devices_of
from kinecho.rig.rig import Rig
from kinecho.sim.world import World
from kinecho.teleop.inputs import await_pairing
from kinecho.teleop.session import Session
from kinecho.teleop.signals import quit_on_signals
from kinecho.ui.operator.keys import Keys
from kinecho.ui.terminal.keyboard import keyboard

if TYPE_CHECKING:
    from kinecho.ui.operator.page import Page


@dataclass(frozen=True, slots=True)
class Controls:
    """Where the page is served, and what each key does on it and in the terminal."""

    host: str
    port: int
    keys: Keys


@contextmanager
def open_page(
    controls: Controls | None, rig: Rig, world: World, title: str, *, goal: int | None = None, operator: str = ""
) -> Iterator["Page | None"]:
    """Serve the operator's page. A run on a simulated clock has no `controls`, and gets none."""
    if controls is None:
        yield None
        return
    from kinecho.ui.operator.page import Page  # It is slow to import.

    page = Page(rig, world, controls.port, title, host=controls.host, keys=controls.keys, goal=goal, operator=operator)
    with closing(page):
        yield page


@contextmanager
def serving_input(page: "Page", source: SampleStream) -> Iterator[bool]:
    """Have the page serve the sockets of any input that is driven from it. Yield whether there is one."""
    sockets = {path: serve for device in devices_of(source) for path, serve in device.page_sockets.items()}
    for path, serve in sockets.items():
        page.add_socket(path, serve)
    try:
        yield bool(sockets)
    finally:
        for path in sockets:
            page.add_socket(path, None)


def await_operator(stack: ExitStack, page: "Page | None", source: SampleStream, say: Callable[[str], None]) -> None:
    """Wait until each input that a person has to pair is paired. The page's own controls are, once it is open."""
    if page and stack.enter_context(serving_input(page, source)):
        say(f"Open {page.address}")
    await_pairing(source, say)


@contextmanager
def attend(
    session: Session, page: "Page | None", key_help: str, say: Callable[[str], None]
) -> Iterator[Callable[[], bool]]:
    """Join the page, the keys and Ctrl-C to a session. Yield a function that says whether a person is there."""
    with ExitStack() as stack:
        stack.enter_context(quit_on_signals(session.loop.post))
        if page is None:
            yield lambda: False
            return
        stack.enter_context(serving_input(page, session.loop.source))
        page.watch(session.loop)
        say(f"Watch at {page.address}")
        has_keyboard = stack.enter_context(keyboard(session.loop.press, page.keys))
        if has_keyboard:
            say(key_help)
        yield lambda: has_keyboard or page.watched
