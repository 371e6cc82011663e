"""The operator's page: its words, sounds and buttons, and a 3D view that none of them waits for."""

import json
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from urllib.parse import unquote

from kinecho.base.arrays import Array
from kinecho.base.threads import HelperThread
from kinecho.base.web import LOOPBACK, Handler
from kinecho.control.records import TickRecord
from kinecho.episodes.tally import Tally
from kinecho.human.calibration.wizard import Wizard
from kinecho.human.samples import Action, Event
from kinecho.rig.rig import Rig
from kinecho.sim.world import World
from kinecho.teleop.loop import Loop
from kinecho.ui.drawing.picture import Picture
from kinecho.ui.drawing.picture_socket import PictureSocket
from kinecho.ui.operator.commentary import Story
from kinecho.ui.operator.control_socket import ControlSocket
from kinecho.ui.operator.guide import guide_picture, guide_status
from kinecho.ui.operator.keys import KEYS, REPEAT_S, REPEATED, Keys
from kinecho.ui.operator.log import Log
from kinecho.ui.operator.scene import Scene
from kinecho.ui.operator.status import Json, run_status
from kinecho.ui.operator.task import task_status
from kinecho.ui.server import File, Server, static_files

FRAME_S = 1 / 25
STATUS_S = 1 / 15
_STALE_S = 1.0
_TASK_EVERY = 5
"""Ticks between two looks at the task."""
_EVERY_ACTION = frozenset(Action)

Post = Callable[[Event], None]


@dataclass(frozen=True, slots=True)
class _Run:
    log: Log
    tally: Tally | None


class Page:
    """It shows one thing at a time: a message, a calibration or a run. A thread of its own does all the work."""

    def __init__(
        self,
        rig: Rig,
        world: World,
        port: int,
        title: str,
        *,
        host: str = LOOPBACK,
        keys: Keys = KEYS,
        goal: int | None = None,
        operator: str = "",
    ) -> None:
        self.notice = ""
        """Shown under whatever else is, such as how a calibration went."""
        self.story: Story | None = None
        self.keys = keys
        self.goal = goal
        self.title = title
        self._rig = rig
        self._scene = Scene(rig, world.model)
        self._socket = ControlSocket(keys)
        self._fixed = {"operator": operator, "repeated": REPEATED, "repeat_s": REPEAT_S, "looks": self._scene.notes}
        self._start = world.read()
        self._showing: str | Wizard | _Run = "Starting."
        self._offered: Collection[Action] = ()
        self._offer(self._keep_stop, {Action.STOP})
        self._loop: Loop | None = None
        self._tally: Tally | None = None
        self._was_stopped = False
        self._ticked_s = 0.0
        self._saving = False
        self._added_sockets: list[str] = []

        self._server = Server(port, host)
        self._pictures = {collision: PictureSocket(self._server, self._scene.meshes) for collision in (False, True)}
        """By whether they show the shapes that collide."""
        self._server.files = static_files("kinecho.ui.operator") | static_files("kinecho.ui.drawing", "drawing/")
        self._server.file = self._camera_picture
        self._server.sockets = {
            "control": self._socket.serve,
            "scene": self._pictures[False].serve,
            "scene/collision": self._pictures[True].serve,
        }
        self.address = self._server.address
        self._closing = threading.Event()
        self._ticked = threading.Event()
        self._thread = HelperThread(target=self._run, name="page", daemon=True)
        self._thread.start()

    @property
    def watched(self) -> bool:
        """Whether a browser has it open."""
        return self._socket.watched

    def add_socket(self, path: str, handler: Handler | None) -> None:
        """Serve another websocket under the page's token and origin rules, or with None, stop accepting it."""
        self._added_sockets = [other for other in self._added_sockets if other != path]
        self._server.sockets.pop(path, None)
        if handler is not None:
            self._server.sockets[path] = handler
            self._added_sockets.append(path)

    def say(self, message: str) -> None:
        """Show a message until the loop starts. Meanwhile only a stop can be pressed, and the loop starts with it."""
        self._showing = message
        self._offer(self._keep_stop, {Action.STOP})

    def pose(self, q: Array, message: str) -> None:
        """Show the robots at these joints, for a person to copy."""
        self._start = replace(self._start, q=q)
        self.say(message)

    def wait(self, post: Post, actions: Collection[Action]) -> None:
        """Show the robots at rest under the `story`, with buttons for these actions alone."""
        self._showing = ""
        self._offer(post, actions)

    def guide(
        self, wizard: Wizard, post: Post | None, actions: Collection[Action] = _EVERY_ACTION, *, saving: bool = False
    ) -> None:
        """Show a calibration. While `saving` says that it has yet to be stored, it is never shown as done."""
        self._saving = saving
        self._showing = wizard
        if post is None:
            self._offer(self._keep_stop, {Action.STOP})
        else:
            self._offer(post, actions)

    def watch(self, loop: Loop, post: Post | None = None, actions: Collection[Action] = _EVERY_ACTION) -> None:
        """Show a run from its first tick on. Presses of these `actions` go to `post`, or by default to the loop."""
        if self._tally is not None:
            self._tally.close()
        self._tally = None if loop.recorder is None else Tally(loop.recorder)
        run = _Run(Log(loop, self._rig.config.mapping.mirror), self._tally)
        ticks = 0

        def note(record: TickRecord) -> None:
            nonlocal ticks
            if ticks % _TASK_EVERY == 0 and (self.watched or not ticks):
                run.log.task = task_status(loop.takes.info.task, self._rig.task_layout, loop.robot)
            run.log.waiting.append(record)
            self._ticked_s = time.monotonic()
            if not ticks:  # Only now, so that no press made before the first tick can engage.
                self._showing = run
                self._offer(post or loop.press, actions)
            ticks += 1
            self._ticked.set()

        loop.watchers.append(note)
        self._loop = loop
        if self._was_stopped:
            loop.post(Event(Action.STOP))

    def close(self) -> None:
        """Tell the browsers that it has ended, and stop serving."""
        self._closing.set()
        self._thread.join()
        self._server.close()
        if self._tally is not None:
            self._tally.close()

    def _offer(self, post: Post, actions: Collection[Action]) -> None:
        """Show the buttons for these actions and no others, and hand their presses on."""

        def post_if_offered(event: Event) -> None:
            if event.action in actions:
                post(event)

        self._offered = actions
        self._socket.hand_to(post_if_offered)

    def _keep_stop(self, event: Event) -> None:
        """Take a stop that comes before the loop's first tick."""
        self._was_stopped = True
        if self._loop is not None:
            self._loop.post(event)

    def _camera_picture(self, path: str) -> File | None:
        folder, _, name = path.partition("/")
        frame = self._loop.frames.get(unquote(name)) if folder == "camera" and self._loop else None
        return None if frame is None else ("image/jpeg", frame.jpeg)

    def _run(self) -> None:
        told_s = 0.0
        while not self._closing.wait(0.7 * FRAME_S):
            self._ticked.clear()
            self._ticked.wait(0.5 * FRAME_S)  # Just after a tick, the loop has the least need of the interpreter.
            now_s = time.monotonic()
            showing = self._caught_up()
            if now_s - told_s > STATUS_S and self.watched:
                told_s = now_s
                self._tell(now_s, showing)
            for collision, pictures in self._pictures.items():
                if pictures.wanted:
                    pictures.publish(self._picture(showing, collision=collision))
        showing = self._caught_up()
        for collision, pictures in self._pictures.items():
            pictures.publish(self._picture(showing, collision=collision), last=True)
        self._tell(time.monotonic(), showing, last=True)

    def _caught_up(self) -> str | Wizard | _Run:
        showing = self._showing
        if isinstance(showing, _Run):
            showing.log.catch_up()
        return showing

    def _tell(self, stamp_s: float, showing: str | Wizard | _Run, *, last: bool = False) -> None:
        status = self._status(stamp_s, showing)
        story = self.story
        offered = self._offered
        status |= {
            "title": self.title,
            "story": story and story._asdict(),
            "notice": "Stopped. The run will start that way." if self._starts_stopped else self.notice,
            "actions": sorted(offered),
            "keys": {key: action for key, action in self.keys.items() if action in offered},
            "sockets": self._added_sockets,
            "stamp": stamp_s,
            "ended": last,
        }
        self._server.call_soon(self._socket.publish, json.dumps(self._fixed | status), last)

    @property
    def _starts_stopped(self) -> bool:
        return self._was_stopped and not isinstance(self._showing, _Run)

    def _status(self, stamp_s: float, showing: str | Wizard | _Run) -> Json:
        if isinstance(showing, Wizard):
            saving = self._saving
            status = guide_status(showing)
            if saving and status["phase"] == "calibrated":
                status |= {"phase": "calibrating", "prompt": "Saving the calibration."}
            return status
        if isinstance(showing, _Run) and showing.log.newest:
            status = run_status(self._rig, showing.log, showing.log.newest, showing.tally, self.goal)
            return status | {"stalled": stamp_s - self._ticked_s > _STALE_S}
        return {"phase": "waiting", "prompt": showing if isinstance(showing, str) else ""}

    def _picture(self, showing: str | Wizard | _Run, *, collision: bool) -> Picture:
        if isinstance(showing, Wizard):
            return guide_picture(showing)
        if isinstance(showing, _Run) and showing.log.newest:
            return self._scene.running(showing.log, showing.log.newest, collision=collision)
        return self._scene.still(self._start, collision=collision)
