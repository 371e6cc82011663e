"""Offering the page's own controls to someone who has no tracker."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from kinecho.base.errors import InputError
from kinecho.base.waiting import wait_for
from kinecho.control.modes import Mode
from kinecho.control.records import TickRecord
from kinecho.devices.inputs.combined import devices_of
from kinecho.human.samples import Action, Event
from kinecho.rig.devices import UnusableDeviceError
from kinecho.rig.rig import Rig
from kinecho.teleop.inputs import OpenedInput, calibration_for, open_input
from kinecho.teleop.loop import Loop

if TYPE_CHECKING:
    from kinecho.ui.operator.page import Page

PAGE = "page://"
_PATH = "offer"
_ANSWER_S = 1.0
"""How long a tracker that may start late has to show that it is there."""


def open_or_page(
    stack: ExitStack, names: Sequence[str], rig: Rig, operator: str, say: Callable[[str], None]
) -> OpenedInput:
    """Open a simulated rig's own devices. If they are not there, and cannot be waited for, open the page's controls."""
    with ExitStack() as attempt:
        try:
            opened = attempt.enter_context(open_input(names, rig, operator, say))
            why = _why_not_wait(opened, operator)
        except UnusableDeviceError as error:
            why = str(error)
        if not why:
            stack.enter_context(attempt.pop_all())
            return opened
    say(f"No tracker can be used, so the page has the controls. {why}")
    return stack.enter_context(open_input(PAGE, rig, operator, say))


def _why_not_wait(opened: OpenedInput, operator: str) -> str:
    """Silent gloves with no calibration could never be followed. Gloves that answer are told to calibrate."""
    source = opened.source
    try:
        calibration_for(opened, operator, None)
    except InputError:
        if wait_for(lambda: bool(source.poll(0)[0]), _ANSWER_S):
            raise
        return f"{source.status or f'{opened.name} sends nothing.'} To use it, also add --calibrate."
    return ""


class Offer:
    """A button on the page, until a tracker is heard or a take starts. A press ends the loop, for another to follow."""

    def __init__(self, page: "Page", loop: Loop) -> None:
        self.is_accepted = False
        self.was_stopped = False
        """Whether a stop was latched then. The next loop must start with it."""
        self._page = page
        self._loop = loop
        self._is_open = False
        self._is_pressed = False
        if not any(device.page_sockets for device in devices_of(loop.source)):
            self._is_open = True
            page.add_socket(_PATH, self._serve)
            loop.watchers.append(self._watch)

    def _watch(self, record: TickRecord) -> None:
        if not self._is_open:
            return
        is_in_use = bool(record.samples) or self._loop.takes.running or self._loop.ending
        if self._is_pressed and not is_in_use:
            self.is_accepted = True
            self.was_stopped = any(limb.mode is Mode.STOPPED for limb in record.limbs)
            self._loop.post(Event(Action.QUIT))
        if self._is_pressed or is_in_use:
            self._is_open = False
            self._page.add_socket(_PATH, None)

    async def _serve(self, connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            if await connection.recv() == "page":
                self._is_pressed = True
