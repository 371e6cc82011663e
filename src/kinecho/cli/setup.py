"""`kinecho setup`."""

from contextlib import closing
from pathlib import Path

from cyclopts import App

app = App(name="setup", help="Install something that needs an environment of its own, or prepare a new arm's servos.")


@app.command
def mediapipe(*, at: Path | None = None, realsense: bool = False, overwrite: bool = False) -> int:
    """Install MediaPipe from PyPI, to find people in cameras and videos. It takes a minute, and about 500 MB.

    Parameters
    ----------
    at
        Another folder than kinecho's own. Then name its Python in KINECHO_MEDIAPIPE_PYTHON.
    realsense
        Also install Intel's library for its depth cameras.
    overwrite
        Install even into an environment that kinecho did not make, whose packages may be downgraded.
    """
    from kinecho.base.console import plain
    from kinecho.devices.inputs.webcam.environment import set_up, usual_folder

    folder = at or usual_folder()
    print(plain(f"Installing MediaPipe in {folder}."), flush=True)
    set_up(folder, realsense=realsense, overwrite=overwrite)
    print("It is ready.")
    return 0


@app.command
def servos(address: str, /) -> int:
    """Give the six new servos of an SO-100, SO-101 or Koch their ids, as you plug them in one by one. None moves.

    Parameters
    ----------
    address
        The board's port, as feetech:///dev/ttyACM0 or dynamixel:///dev/ttyACM0. It may be a leader's or a follower's.
    """
    from kinecho.base.errors import InputError
    from kinecho.devices.robots.servos.driver import ServoDriver
    from kinecho.rig.hardware import find_driver
    from kinecho.ui.operator.servo_arms import number_servos

    driver = find_driver(address)
    if not issubclass(driver, ServoDriver):
        raise InputError(address, "these are no servos", "Write feetech://PORT or dynamixel://PORT.")
    with closing(driver(address, [], driven=[], side=None, period_s=0.02).open_bus()) as bus:
        number_servos(bus)
    return 0
