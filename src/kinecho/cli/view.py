"""`kinecho view`."""

import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kinecho.base.collector import starting_up
from kinecho.base.errors import InputError
from kinecho.cli.options import PAGE_PORT, Port


def view(
    path: Path,
    /,
    *,
    robot: str | None = None,
    meshes: Annotated[tuple[Path, ...], Parameter(show_default=False)] = (),
    rerun: bool = False,
    port: Port = PAGE_PORT,
    host: str = "127.0.0.1",
) -> int:
    """Play a motion or an episode in the browser, with its verdict, or list a folder of them. Runs until Ctrl-C.

    Parameters
    ----------
    path
        A file that `kinecho retarget` wrote, an episode (.mcap), or a folder of either.
    robot
        The robot to draw motions with, in place of the one that they carry.
    meshes
        Where a robot's file and its meshes are now, if they have moved. Give it once for each such robot.
    rerun
        Open an episode in Rerun.
    port
        The page's port.
    host
        The address to serve the page on. Beyond 127.0.0.1, the page's address holds a token.
    """
    is_episode = path.suffix.lower() == ".mcap" and not path.is_dir()
    if is_episode and robot is not None:
        raise InputError("--robot", "an episode carries its own robots", "Leave it out.")
    if rerun:
        if not is_episode:
            raise InputError(path, "--rerun opens only episodes", "Name an .mcap file, or leave out --rerun.")
        from kinecho.ui.viewer.rerun_viewer import open_in_rerun

        open_in_rerun(path)
        return 0
    with starting_up():
        from kinecho.ui.viewer.viewer import Viewer

        viewer = Viewer(path, robot, port, host=host, mesh_folders=meshes)
    with closing(viewer):
        print(f"Watch at {viewer.address}", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
    return 0
