"""MediaPipe's own environment. The last release that carries its models needs an old numpy and an old protobuf."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kinecho.base.errors import InputError
from kinecho.base.files import write_text
from kinecho.base.home import home_folder

PYTHON_VARIABLE = "KINECHO_MEDIAPIPE_PYTHON"
FOLDER = ".venv-mediapipe"
HAND_WORKER = "_worker.py"
BODY_WORKER = "_body_worker.py"
_MEDIAPIPE = f"mediapipe=={'0.10.18' if platform.machine() == 'aarch64' else '0.10.21'}"
_NEEDED = ("absl-py", "attrs", "flatbuffers", "matplotlib", "numpy<2", "opencv-python-headless<4.12", "protobuf<5")
"""What its hand and pose models use. Its own list would also bring JAX."""
_PYTHONS = ("python3.12", "python3.11", "python3.10")
_READY = "ready"
_BEGUN = "kinecho-mediapipe.txt"
"""Marks the folder as kinecho's from the start, so that an unfinished one can be told from a user's environment."""


def usual_folder() -> Path:
    """Return where `kinecho setup mediapipe` installs by default."""
    return home_folder() / "mediapipe"


def find_python(place: object) -> Path:
    """Return the Python that has MediaPipe, or raise `InputError` with the command that installs it."""
    given = os.environ.get(PYTHON_VARIABLE)
    if given:
        return Path(given)
    for folder in (Path(sys.prefix).parent / FOLDER, usual_folder()):
        if (folder / _READY).exists():
            return _python_in(folder)
    raise InputError(place, "finding people in pictures needs MediaPipe", "Install it: kinecho setup mediapipe")


def set_up(folder: Path, *, realsense: bool, overwrite: bool = False) -> None:
    """Make MediaPipe's environment. Running it again repairs a folder that it left unfinished."""
    if folder.exists() and any(folder.iterdir()) and not any((folder / x).is_file() for x in ("pyvenv.cfg", _BEGUN)):
        raise InputError(folder, "it holds something else", "Name a new folder.")
    if folder.resolve() == Path(sys.prefix).resolve():
        raise InputError(folder, "this is kinecho's own environment", "Name a new folder.")
    is_ours = folder == usual_folder() or any((folder / mark).is_file() for mark in (_READY, _BEGUN))
    if (folder / "pyvenv.cfg").exists() and not (is_ours or overwrite):
        cause = "kinecho did not make this environment, and MediaPipe would downgrade its packages"
        raise InputError(folder, cause, "Name a new folder, or add --overwrite to install there all the same.")
    base = sys.executable if sys.version_info < (3, 13) else next(filter(None, map(shutil.which, _PYTHONS)), None)
    if base is None:
        raise InputError("MediaPipe", "it needs Python 3.10 to 3.12", "Put one on the PATH, as python3.12.")
    pip = _python_in(folder), "-m", "pip", "install", "--quiet"
    extra = ["pyrealsense2"] if realsense else []
    steps: dict[str, tuple[str | Path, ...]] = {
        "making its environment": (base, "-m", "venv", folder),
        "installing what it needs": (*pip, *_NEEDED, *extra),
        "installing it": (*pip, "--no-deps", _MEDIAPIPE),
        "trying it": (_python_in(folder), "-c", "import mediapipe; mediapipe.solutions.hands.Hands().close()"),
    }
    write_text(folder / _BEGUN, "`kinecho setup mediapipe` made this environment.\n")
    (folder / _READY).unlink(missing_ok=True)
    for step, command in steps.items():
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            said = (done.stderr.strip().splitlines() or [""])[-1]
            raise InputError("MediaPipe", f"{step} failed ({said:.300})", "Put that right, and run this again.")
    (folder / _READY).touch()


@contextmanager
def worker(place: object, script: str = HAND_WORKER, **settings: Any) -> Iterator["subprocess.Popen[Any]"]:
    """Yield a process that prints sightings. It has no terminal, so that Ctrl-C is the loop's to handle."""
    command: list[Any] = [find_python(place), "-I", Path(__file__).with_name(script), json.dumps(settings)]
    only_files = {"OPENCV_FFMPEG_CAPTURE_OPTIONS": "protocol_whitelist;file"}  # A playlist may name other hosts.
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | only_files, **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def _python_in(folder: Path) -> Path:
    return folder.absolute() / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
