"""Finding LeRobot's environment. It needs a newer Python than kinecho does, and so it may have one of its own."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from kinecho.base.errors import InputError
from kinecho.base.lerobot_environment import FOLDER, PYTHON_VARIABLE

_PROBE = "import sys, importlib.util as u; print(*(name for name in sys.argv[1:] if not u.find_spec(name)))"
_CURE = "Run `make lerobot` in kinecho's source folder, or name such an environment's Python with --python."


class Needs(NamedTuple):
    """The packages that one kind of training imports, and how to get them."""

    name: str
    packages: tuple[str, ...]
    cure: str


ACT = Needs("LeRobot", ("kinecho", "lerobot", "onnxscript", "onnxruntime", "pyarrow", "av"), _CURE)
PPO = Needs(
    "Stable-Baselines3",
    ("kinecho", "gymnasium", "stable_baselines3"),
    "Run `pip install 'kinecho[learn]'`, or name the Python of an environment that has that extra with --python.",
)
TRACKER = PPO._replace(packages=(*PPO.packages, "onnx"))


def find_python(given: Path | None, needs: Needs = ACT) -> Path | None:
    """Return the Python that can train, or None if this one can."""
    name, packages, cure = needs
    if given is None and all(map(find_spec, packages)):
        return None
    built = (folder / FOLDER / "bin/python" for folder in (Path(sys.prefix).parent, Path.cwd()))
    python = given or next((path for path in built if path.exists()), None)
    if python is None:
        raise InputError("train", f"it needs {name}, which is neither installed here nor in {FOLDER}", cure)
    try:
        probe = subprocess.run([python, "-c", _PROBE, *packages], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise InputError(python, "this is not a Python that runs", cure) from None
    if probe.stdout.strip():
        raise InputError(python, f"its environment lacks {', '.join(probe.stdout.split())}", cure)
    return python


def run_in(python: Path, arguments: list[str]) -> int:
    """Run a kinecho command there. Ctrl-C reaches it too, and it is left to tidy up."""
    environment = {key: value for key, value in os.environ.items() if key != PYTHON_VARIABLE}
    with subprocess.Popen([python, "-m", "kinecho", *arguments], env=environment) as child:
        try:
            code = child.wait()
        except KeyboardInterrupt:
            child.wait()
            raise
    return code if code >= 0 else 128 - code
