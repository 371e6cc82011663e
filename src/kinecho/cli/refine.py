"""`kinecho refine`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kinecho.cli.options import Overwrite


def refine(
    motion: Path,
    /,
    *,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    robot: str | None = None,
    overwrite: Overwrite = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """Find motor commands that carry a humanoid's motion out under physics. Exits with 1 if none are found.

    An interrupted search goes on where it was when you run the command again.

    Parameters
    ----------
    motion
        A file that `kinecho retarget` wrote for a humanoid.
    out
        The motion file to write: what the robot does, with its commands and its MuJoCo model.
    robot
        The robot, in place of the one that the motion carries.
    as_json
        Print JSON alone.
    """
    from kinecho.ui.terminal.refining import report_refinement

    is_refined = report_refinement(motion, robot, out, overwrite=overwrite, as_json=as_json)
    return 0 if is_refined else 1
