"""Gloves or a file as another program's teleoperator: the joint targets that the tick makes, with its clutch."""

import time
from collections.abc import Callable

from kinecho.base.arrays import Array
from kinecho.control.interfaces import RobotState
from kinecho.control.reasons import Reason
from kinecho.human.calibration.stored import Calibration
from kinecho.lerobot.follower import SILENCE_S
from kinecho.rig.setup import Setup
from kinecho.teleop.inputs import OpenedInput
from kinecho.teleop.session import Session


class _Shadow:
    """A `Robot` that is wherever it is told to be. The one that moves has a monitor of its own."""

    kind = "simulated"

    def __init__(self, q: Array) -> None:
        self.q = q

    def read(self) -> RobotState:
        return RobotState(self.q)

    def send(self, q: Array) -> None:
        self.q = q

    def arm(self) -> None:
        """It always takes commands."""

    def reset_task(self) -> None:
        """It has no scene."""

    def task_done(self) -> None:
        """It has no task."""

    def task_stages(self) -> dict[str, bool]:
        return {}


class Leader:
    """A session whose robot is only a shadow, so that its commands can be read as targets for another."""

    def __init__(self, opened: OpenedInput, calibration: Calibration, speed: float, say: Callable[[str], None]) -> None:
        """`speed` is the robot's, so that the targets never run ahead of it and a press of the clutch stops both."""
        self._rig = opened.rig.changed(cameras={}) if opened.rig.config.cameras else opened.rig
        Setup(self._rig, opened.source.spec, calibration).warm_up()
        self._opened = opened
        self._calibration = calibration
        self._speed = speed
        self._say = say
        self._session: Session | None = None
        self._read_s = 0.0
        self._owed_s = 0.0

    def target(self, robot_q: Callable[[], Array]) -> Array:
        """Return the newest targets. They start, disengaged, from where the robot is.

        While nobody reads them a file waits, and gloves are let go, so that the robot never has to catch up.
        """
        unread_s = time.monotonic() - self._read_s
        if self._session is None or (unread_s > SILENCE_S and self._opened.is_live):
            self.close()
            self._session = self._begin(robot_q())
        if not self._opened.is_live:
            self._play(self._session, unread_s if unread_s <= SILENCE_S / 2 else 0.0)
        self._read_s = time.monotonic()
        return self._session.tick.sent

    def close(self) -> None:
        """End the session, and leave the input open."""
        if self._session is not None:
            self._session.close()

    def _begin(self, start: Array) -> Session:
        session = Session(
            self._rig,
            input=self._opened,
            calibration=self._calibration,
            speed=self._speed,
            world=_Shadow(start),
            say=self._say,
        )
        session.loop.takes.say = lambda _: None  # The other program has its own episodes.
        if self._opened.is_live:
            self._say(Reason.PAUSED.text)
        session.step()
        return session

    def _play(self, session: Session, seconds: float) -> None:
        due, self._owed_s = divmod(self._owed_s + seconds, self._rig.period_s)
        for _ in range(int(due)):
            if not session.finished:
                session.step()
