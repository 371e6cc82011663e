"""Where the meshes of an episode's robots were. Only drawing uses them, so an episode replays the same without."""

import json
import os
from contextlib import suppress
from pathlib import Path

from kinecho.episodes.reader import Episode
from kinecho.robots.assembly import Assembly

MESH_FOLDERS_FILE = "meshes.json"


def describe_mesh_folders(assembly: Assembly) -> dict[str, str]:
    """Return `MESH_FOLDERS_FILE` with its text, or nothing for robots that have no meshes."""
    descriptions = {name: part.model.description for name, part in assembly.parts.items()}
    folders = {name: _without_user(x.folder) for name, x in descriptions.items() if x.folder and x.mesh_files()}
    return {MESH_FOLDERS_FILE: json.dumps({"version": 1, "folders": folders})} if folders else {}


def recorded_mesh_folders(episode: Episode) -> dict[str, Path]:
    """Return each robot's folder, by its name in the rig. Where none is noted, the path of its file may still hold."""
    folders = {}
    with suppress(ValueError, TypeError, KeyError, AttributeError, RuntimeError):  # What is not found gets stand-ins.
        for name, robot in episode.attached("rig.json")["robots"].items():
            if os.path.isfile(robot["model"]):  # noqa: PTH113  `is_file` raises under a locked folder.
                folders[name] = Path(robot["model"]).resolve().parent
        for name, folder in episode.attached(MESH_FOLDERS_FILE)["folders"].items():
            folders[name] = Path(folder).expanduser()
    return folders


def _without_user(folder: Path) -> str:
    """Episodes get shared, and the path of a home folder names its user."""
    for home in (Path.home(), Path.home().resolve()):
        if folder.is_relative_to(home):
            return Path("~", folder.relative_to(home)).as_posix()
    return str(folder)
