"""The operator's page over a loop in this process. The loop's clock is simulated, so no load can hold the robot."""

import json
import threading
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

from websockets.sync.client import connect

from kinecho.devices.inputs.rokoko.link import SPEC
from kinecho.devices.inputs.webxr.display import describe
from kinecho.episodes.tally import Tally
from kinecho.human.samples import SIDES, Event
from kinecho.rig.simulation import build_world
from kinecho.teleop.wiring import RunOptions, build_loop
from kinecho.ui.operator.log import Log
from kinecho.ui.operator.page import Page
from kinecho.ui.operator.status import run_status
from kinecho.ui.operator.task import task_status
from support.bench import MS, Bench


class Served:
    """Two still hands are its source."""

    spec, status, emulated = SPEC, "", True

    def __init__(self, record=None, overrides=(), watched=True, **options):
        self.bench, self.actions, self.ticking = Bench(*overrides), [], threading.Event()
        self.world = build_world(self.bench.rig, self.bench.rig.home)
        self.page = Page(self.bench.rig, self.world, 0, "a test", **options)
        self.said = []
        options = RunOptions(source_name="test", record=record, say=self.said.append)
        self.loop = build_loop(self.bench.setup, self, self.world, options)
        self.loop.watchers.append(lambda record: self.actions.extend(event.action for event in record.events))
        if watched:
            self.page.watch(self.loop)

    def poll(self, now_ns):
        return [self.bench.sample(side) for side in SIDES], []

    def tell(self, news):
        """It is given what a headset would be."""
        self.news = news

    def step(self):
        self.bench.now_ns += 20 * MS
        return self.loop.step(self.bench.now_ns)

    def socket(self, path="control", **options):
        """Connect as the page itself does, unless told otherwise."""
        url = urlsplit(self.page.address)
        options = {"origin": f"http://{url.netloc}", "proxy": None, "open_timeout": 60, **options}
        return connect(f"ws://{url.netloc}{'' if path.startswith('/') else url.path or '/'}{path}", **options)


class Watched(Served):
    """A run with no thread of its own, and what its operator is told."""

    def __init__(self, record=None):
        super().__init__(record)
        self.page.close()
        self.log = Log(self.loop, mirror=False)
        self.loop.watchers.append(self.log.waiting.append)
        self.tally = Tally(self.loop.recorder) if record else None

    def run(self, ticks, *actions):
        for action in actions:
            self.loop.post(Event(action))
        for _ in range(ticks):
            self.step()
            self.log.catch_up()
        self.log.task = task_status(self.loop.takes.info.task, self.bench.rig.task_layout, self.world)

    def close(self):
        self.tally.close()
        self.loop.recorder.close()

    @property
    def status_shown(self):
        return run_status(self.bench.rig, self.log, self.log.newest, self.tally, None)

    @property
    def takes(self):
        return self.status_shown["takes"]

    @property
    def headset(self):
        return describe(self.news, self.bench.now_ns, 0)

    @property
    def headset_shows_recording(self):
        return self.headset["recording"]


@contextmanager
def serving(**options):
    served, closed = Served(**options), threading.Event()

    def tick():
        while not closed.wait(0.02):
            if served.ticking.is_set():
                served.step()

    with ExitStack() as stack:
        stack.enter_context(closing(served.page))
        if served.loop.recorder:
            stack.callback(served.loop.recorder.close)
        served.step()
        served.ticking.set()
        (thread := threading.Thread(target=tick)).start()
        stack.callback(thread.join)
        stack.callback(closed.set)
        yield served


def status_where(control, condition=bool):
    """Return the first status that meets a condition."""
    for _ in range(1000):
        status = json.loads(control.recv(60))
        if "phase" in status:
            control.send("shown")
            if condition(status):
                return status
    raise AssertionError(f"It never happened: {status}")


def press(control, action, status, waited_s=0.0):
    control.send(json.dumps({"action": action, "stamp": status["stamp"], "waited_s": waited_s}))
