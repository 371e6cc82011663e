"""`kinecho report`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def report(path: Path, /, *, as_json: Annotated[bool, Parameter(name="--json")] = False) -> int:
    """Give each episode's duration, outcome, share of clean ticks and median IK error, and the same by quarter.

    Parameters
    ----------
    path
        An episode, or a folder of them.
    as_json
        Print JSON alone.
    """
    from kinecho.app.tables import print_report
    from kinecho.app.terminal import plain
    from kinecho.episodes.report import report

    figures = report(path)
    if as_json:
        print(json.dumps(figures, indent=1))
    else:
        print_report(figures)
    for skipped in figures["unreadable"]:
        print(f"kinecho: {plain(skipped['error'])}", file=sys.stderr)
    return 2 if figures["unreadable"] else 0
