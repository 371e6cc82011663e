"""A driver on a thread of its own. The loop leaves the newest command, takes the newest state, and never waits."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.threads import HelperThread
from kinecho.control.clock import NEVER
from kinecho.control.interfaces import DeviceState
from kinecho.control.reasons import Reason
from kinecho.devices.robots.driver import Driver, Feedback
from kinecho.devices.transport.claims import Claims, RivalError
from kinecho.devices.transport.ports import refuse_if_in_use

RETRY_S = 0.5
NEAR_RAD = 0.02
"""Control is taken only of a robot that is this near its command, so that it never leaps there."""
_ABSENT_NS = 1_000_000_000
"""A robot that was silent for this long may have been restarted or moved."""
_ARMING_NS = 10_000_000_000


class Reading(NamedTuple):
    """A robot's newest joints, fingertip forces and state."""

    q: Array
    forces_n: Array | None
    state: DeviceState


class DriverThread:
    """Runs one driver. Commands reach the robot only after `arm`, and any trouble calls for `arm` again."""

    def __init__(self, robot: str, build: Callable[[], Driver]) -> None:
        driver = build()
        self._build = build
        self.address = driver.address
        self._period_ns = round(1e9 * driver.period_s)
        self.caution = driver.caution
        self.answer_s = driver.answer_s
        self.range_slack_rad = driver.range_slack_rad
        self._unopened = driver
        self._claims: Claims | None = None
        wire = os.path.realpath(driver.target) if driver.target.startswith("/") else driver.target
        choices = [value for key, value in driver.options.items() if key not in driver.TUNING]
        self.endpoint = type(driver), wire, choices
        """The same for any two addresses that reach the same robot."""
        self._driven = np.isin(driver.joint_names, driver.driven)
        self.reading = Reading(np.full(len(self._driven), np.nan), None, DeviceState(robot, fault=Reason.DISARMED))
        self.error: Exception | None = None
        """What the driver raised, until the robot reports again."""
        self.is_asleep = False
        """Whether the robot will report only once it is powered, which takes `arm`."""
        self._command = self.reading.q
        self._count = 0
        """How many commands have been posted."""
        self._written = 0
        """How many had been posted when the driver was last given one."""
        self._steady = False
        """Whether the newest command is the same as the one before."""
        self._armed = False
        self._asked_ns = self._started_ns = self._written_ns = NEVER
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._thread = HelperThread(target=self._run, name=robot, daemon=True)

    def claim(self, claims: Claims) -> None:
        """Raise `RivalError` if another program has the robot. Otherwise keep it in `claims`. Nothing is opened."""
        self._claims = claims
        self._renew_claim()
        if self._unopened.device_file is not None:
            refuse_if_in_use(self._place, self._unopened.device_file)

    def open(self) -> None:
        """Begin to connect, in the background."""
        self._thread.start()

    def arm(self) -> None:
        """A person allows it to take control, once the robot is healthy and at its command, in the next seconds."""
        self._asked_ns = time.monotonic_ns()

    def post(self, q: Array) -> None:
        """Leave the newest command for the driver. It never waits."""
        steady = q.tolist() == self._command.tolist()  # First, so that no call comes between the three stores.
        self._command = q
        self._count += 1
        self._steady = steady
        self._wake.set()

    def close(self) -> None:
        """Begin to let go. `join` waits for that."""
        self._closing.set()
        self._wake.set()

    def join(self) -> None:
        """Wait for the driver to close."""
        if self._thread.is_alive():
            self._thread.join(10.0)

    @property
    def _place(self) -> str:
        return f"{self.reading.state.robot}, at {self.address}"

    def _renew_claim(self) -> None:
        """An adapter that is plugged in again may have another name behind the same link."""
        if self._claims is not None:
            self._claims.take(self.reading.state.robot, self._place, self._unopened.claims)

    def _run(self) -> None:
        while not self._closing.is_set() and not isinstance(self.error, RivalError):
            try:
                self._renew_claim()
                with closing(self._build()) as driver:
                    try:
                        driver.connect()
                        self.caution = driver.caution
                        self._serve(driver)
                    except Exception as error:  # Tell the loop first, since closing may take a while.
                        self._fail(error)
                if not self._closing.is_set():
                    self._renew_claim()
            except Exception as error:  # Someone else's driver may raise anything, anywhere.
                self._fail(error)
            self._closing.wait(RETRY_S)

    def _fail(self, error: Exception) -> None:
        if isinstance(self.error, RivalError):  # It is final, whatever goes wrong in closing.
            return
        self._armed = False
        self._asked_ns = NEVER
        self.error = error
        detail = error.cause if isinstance(error, InputError) else str(error) or type(error).__name__
        state = replace(self.reading.state, fault=Reason.DRIVER_ERROR, detail=detail[:200])
        self.reading = self.reading._replace(state=state)
        self.is_asleep = False

    def _serve(self, driver: Driver) -> None:
        feedback = None
        while not self._closing.is_set():
            self._wake.wait(driver.poll_s)
            self._wake.clear()
            if self._armed:
                self._write(driver)
            newest = driver.read()
            if newest is not None:
                feedback = newest
                self._publish(feedback)
            self.is_asleep = driver.is_asleep
            if self.is_asleep:
                self._rouse(driver)
            elif feedback is not None:
                self._review(driver, feedback)
        if self._armed:
            driver.hold(self._command)

    def _rouse(self, driver: Driver) -> None:
        """Power a sleeping robot if a person allowed it. It gets no command, since its pose is unknown."""
        self._armed = False
        if time.monotonic_ns() - self._asked_ns < _ARMING_NS:
            self._asked_ns = NEVER
            driver.wake()

    def _write(self, driver: Driver) -> None:
        """Only the very next step of a motion is streamed. After a gap, or with nothing new, the robot is held."""
        steps = self._count - self._written
        command = self._command
        if steps or time.monotonic_ns() - self._written_ns > 2.5 * self._period_ns:
            if 1 <= steps <= 2 and not self._steady:
                driver.write(command)
            else:
                driver.hold(command)
            self._written += steps
            self._written_ns = time.monotonic_ns()

    def _publish(self, feedback: Feedback) -> None:
        q = np.array(feedback.q, float)
        state = self.reading.state
        now_ns = time.monotonic_ns()
        forces = None if feedback.forces_n is None else np.array(feedback.forces_n, float)
        if q.shape != self._driven.shape or not np.isfinite(q).all() or (forces is not None and forces.shape != (5,)):
            raise ValueError(f"it must report {len(self._driven)} finite joints, and five forces or none")
        if forces is not None:
            forces[np.isinf(forces)] = np.nan
        fault = Reason.NONE if self._armed else Reason.DISARMED
        if feedback.fault:
            fault = Reason.ROBOT_FAULT
        measured_ns = now_ns if feedback.measured_ns is None else min(int(feedback.measured_ns), now_ns)
        fresh = state.count + 1, self._written_ns, fault, str(feedback.fault), tuple(feedback.dead_joints)
        self.reading = Reading(q, forces, DeviceState(state.robot, measured_ns, *fresh))
        self.error = None

    def _review(self, driver: Driver, feedback: Feedback) -> None:
        """Arm or disarm, once the command is steady. A robot in trouble still gets the commands that brake it."""
        now_ns = time.monotonic_ns()
        q, _, state = self.reading
        if not self._steady:
            return
        if feedback.fault or now_ns - max(state.measured_ns, self._started_ns) > _ABSENT_NS:
            self._armed = False
            self._asked_ns = NEVER
        elif self._armed:
            self._asked_ns = NEVER
        elif now_ns - self._asked_ns < _ARMING_NS and (np.abs(self._command - q)[self._driven] <= NEAR_RAD).all():
            self.reading = self.reading._replace(state=replace(state, fault=Reason.ARMING))  # It may take seconds.
            driver.start(q)
            self._armed = True
            self._written = self._count
            self._started_ns = time.monotonic_ns()
