"""`kinecho retarget`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

_Rate = Annotated[float, Parameter(validator=validators.Number(gte=2, lte=2000))]


def retarget(
    *inputs: Path,
    robot: str | None = None,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    method: str | None = None,
    live: bool = False,
    fps: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lte=2000))] = None,
    input_fps: _Rate = 30.0,
    side: Literal["left", "right"] | None = None,
    map_file: Annotated[Path | None, Parameter(name="--map")] = None,
    save_map: Path | None = None,
    overrides: Annotated[tuple[str, ...], Parameter(name="--set", show_default=False)] = (),
) -> int:
    """Turn hand clips into a robot hand's motion, and print how well it went.

    Parameters
    ----------
    inputs
        Clips (.npz, .npy, CSV or JSON), or folders of them.
    robot
        A built-in hand, such as allegro-right, or any hand's URDF or MJCF file.
    out
        The motion file. With several clips or a folder, a folder.
    method
        pinch (the default), vector, dexpilot, position, curl, gex, or gripper (a gripper's default).
    live
        Go frame by frame, as teleoperation does, never reading ahead.
    fps
        Resample the motion. By default there is one row an input frame.
    input_fps
        The rate of a clip that has no times.
    side
        The person's hand, in place of what the clip says or its shape suggests.
    map_file
        A hand map that corrects what was found, or a dex-retargeting YAML config.
    save_map
        Write what was found to this TOML file, to correct it and pass it to --map.
    overrides
        scale=N fixes the one scale of vector, dexpilot and gex.
    """
    from kinecho.app.retargeting import retarget_all
    from kinecho.runtime.retargeting import Job, plan

    job = Job(robot, method, live, fps, input_fps, side, map_file, Job.scale_from(overrides))
    return retarget_all(job, plan(inputs, out, job, save_map), save_map)
