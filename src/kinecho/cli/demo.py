"""`kinecho demo`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from kinecho.cli.options import PAGE_HOST, PAGE_PORT, Host, OnlyAdds, Overrides, Port, Seed


def demo(
    *,
    rig: str = "nero-revo2",
    episodes: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    out: Path = Path("demo-episodes"),
    seed: Seed = 0,
    fast: bool = False,
    grasp: Path | None = None,
    host: Host = PAGE_HOST,
    port: Port = PAGE_PORT,
    overrides: Overrides = (),
    _overwrite: OnlyAdds = False,
) -> int:
    """Watch a scripted operator put a cube in a box, in simulation, and then take over.

    In a terminal, it waits for a browser to open its page. Exits with 1 if more than one take in ten fails.

    Parameters
    ----------
    rig
        A built-in rig, or a rig file. One with a gripper and no task gets a cube and a box within its reach.
        For another built-in task, add --set scene.task=stack-blocks, cube-in-drawer or lift-tray.
    episodes
        How many takes to record.
    out
        The folder for the episodes.
    seed
        Chooses the objects' places, the operator's timing and the gloves' quirks.
    fast
        Run on a simulated clock, without sockets or a page.
    grasp
        A policy from `kinecho train grasp`. It has the fingers, and the operator steers only the wrists.
    port
        The page's port.
    """
    from kinecho.demo.run import Demo
    from kinecho.episodes.recorder import check_folder
    from kinecho.ui.operator.keys import KEYS
    from kinecho.ui.terminal.attending import Controls
    from kinecho.ui.terminal.demo import show_demo

    check_folder(out)
    scripted = Demo(episodes, seed, fast=fast, rig=rig, overrides=overrides, grasp=grasp)
    went_well = show_demo(scripted, out, None if fast else Controls(host, port, KEYS))
    return 0 if went_well else 1
