"""`kinecho track`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kinecho.cli.options import Overwrite


def track(
    motion: Path,
    /,
    *,
    policy: Path | None = None,
    robot: str | None = None,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    overwrite: Overwrite = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """Follow a humanoid's motion under physics, and say whether the robot really does it. Exits with 1 if not.

    Parameters
    ----------
    motion
        A file that `kinecho retarget` wrote for a humanoid.
    policy
        A learned balance controller: an ONNX file, or its manifest. By default, both feet stay planted.
    robot
        The robot, in place of the one that the motion carries.
    out
        Write what the robot did to this motion file.
    as_json
        Print JSON alone.
    """
    from kinecho.ui.terminal.feasibility import report_feasibility

    is_feasible = report_feasibility(motion, policy, robot, out, overwrite=overwrite, as_json=as_json)
    return 0 if is_feasible else 1
