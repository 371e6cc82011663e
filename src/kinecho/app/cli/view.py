"""`kinecho view`."""

from contextlib import closing, suppress
from pathlib import Path

from kinecho.app.cli.options import PAGE_PORT, Port


def view(motion: Path, /, *, robot: str | None = None, port: Port = PAGE_PORT) -> int:
    """Play a motion in the browser, the robot with the person or its target, until Ctrl-C.

    Parameters
    ----------
    motion
        A file that `kinecho retarget` wrote.
    robot
        The robot to show, for a motion that does not carry its own.
    port
        The page's port, on loopback.
    """
    from kinecho.app.viewer import Viewer

    with closing(Viewer(motion, robot, port)) as viewer:
        print(f"Watch at {viewer.address}", flush=True)
        with suppress(KeyboardInterrupt):
            viewer.play()
    return 0
