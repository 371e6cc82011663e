"""The `kinecho` command. Exit codes: 0 done, 1 a check failed, 2 bad input.

Each command imports what it needs when it runs, so that `--help` and `report` do not wait for the solver.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from kinecho.base.errors import InputError
from kinecho.base.robot_names import join_arguments
from kinecho.cli import (
    calibrate,
    damp,
    demo,
    drill,
    emulate,
    export,
    label,
    latency,
    multiply,
    refine,
    release,
    replay,
    report,
    retarget,
    rig,
    rollout,
    run,
    setup,
    track,
    train,
    view,
)

app = App(
    name="kinecho",
    help="Carry a person's motion onto a robot, safely, and record every take.",
    version=lambda: version("kinecho"),
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command(demo.demo)
app.command(calibrate.calibrate)
app.command(run.run)
app.command(retarget.retarget)
app.command(track.track)
app.command(refine.refine)
app.command(view.view)
app.command(report.report)
app.command(label.label)
app.command(replay.replay)
app.command(latency.latency)
app.command(multiply.multiply)
app.command(export.export)
app.command(rollout.rollout)
app.command(drill.drill)
app.command(release.release)
app.command(damp.damp)
app.command(rig.app)
app.command(emulate.app)
app.command(train.app)
app.command(setup.app)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code. Bad input gets one message, and no traceback."""
    if arguments is None:  # The process is the command. Python's last look for garbage would take a fifth of a second.
        atexit.register(gc.freeze)
    words = join_arguments(sys.argv[1:] if arguments is None else arguments)
    try:
        return int(app(words, exit_on_error=False) or 0)
    except CycloptsError:  # It has printed its own message.
        return 2
    except InputError as error:
        from kinecho.base.console import plain

        print(f"kinecho: {plain(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `kinecho report | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.filename is None:
            raise
        print(f"kinecho: {error.filename!r:.100}: {error.strerror}. Check the path.", file=sys.stderr)
        return 2
