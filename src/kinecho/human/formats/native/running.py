"""Running one of these programs. A library that crashes or hangs on a damaged file then costs only that file."""

import subprocess
import sys
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.base.files import MIB, read_bytes
from kinecho.human.body.capture import MAX_POSES

MAX_BYTES = 256 * MIB
_LEAST_WAIT_S = 30.0
_WAIT_S_PER_MIB = 10.0
CURE = "Export it again."


def arrays_from(program: str, library: str, extra: str, path: Path) -> dict[str, Any]:
    """Return the arrays that a program in this folder makes of a file. It reports a fault as the text `fault`.

    `extra` is the one of kinecho's that installs the program's `library`.
    """
    with needing(extra, path):
        if find_spec(library) is None:
            raise ModuleNotFoundError(name=library)
    wait_s = _LEAST_WAIT_S + _WAIT_S_PER_MIB * len(read_bytes(path, max_bytes=MAX_BYTES)) / MIB
    command = [sys.executable, "-P", str(Path(__file__).with_name(program)), str(path), str(MAX_POSES)]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=wait_s, check=True)
    except subprocess.TimeoutExpired:
        raise InputError(path, f"{library} has not read it after {wait_s:.0f} s", CURE) from None
    except subprocess.CalledProcessError as error:
        said = error.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it crashed"
        raise InputError(path, f"it is damaged, or of a kind that {library} fails on ({said:.100})", CURE) from None
    arrays = dict(np.load(BytesIO(done.stdout)))
    if "fault" in arrays:
        raise InputError(path, str(arrays["fault"]), CURE)
    return arrays
