"""All that a job reads besides its clips, packed to go to a machine with another disk."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.files import MAX_ARRAY_BYTES, read_bytes, write_bytes
from kinecho.base.robot_names import split_arguments
from kinecho.batch.jobs.request import Request
from kinecho.retarget.hand.retargeter import is_dex_config
from kinecho.robots.catalog import builtin_robots, load_robot
from kinecho.robots.files import mesh_files, robot_files
from kinecho.sim.scenery.terrain_files import read_terrain

_USUAL_FPS = 30.0
_DIGESTED = (
    "Options(robot=None, method={0.method!a}, live={0.live!a}, fps={0.fps!a}, input_fps={0.input_fps!a}, "
    "side={0.side!a}, tip={0.tip!a}, map_file=None, overrides={0.overrides!a}, body_model=None, "
    "format={0.format!a}, track={0.physics!a}, policy=None, policy_card=None)"
)
"""How a request goes into the digest. Output folders store digests, so any change here has them all solved again."""


@dataclass(frozen=True, slots=True, kw_only=True)
class JobBundle:
    """A request, with the content of every file that it names."""

    request: Request
    files: dict[Path, bytes]
    """By their paths under the folder that they are unpacked in."""
    places: dict[str, Path]
    """The same paths, for `robot` and for the keys of `Request.files`."""
    robot_folder: str
    mesh_count: int
    version: str
    digest: str
    """It changes with anything that could change a motion, but not with where the files are."""

    @staticmethod
    def pack(request: Request) -> "JobBundle":
        """Read the robot, its meshes and the other files."""
        request = _with_robot(request)
        files: dict[Path, bytes] = {}
        places: dict[str, Path] = {}
        meshes: list[Path] = []
        robot_folder = ""
        xml = ""
        if request.robot is not None:
            description = load_robot(request.robot).description
            xml = description.xml
            if request.robot not in builtin_robots():
                robot_folder = str(description.folder)
                meshes = mesh_files(description)
                # The tree of folders is kept, since meshes are searched for in it.
                places["robot"] = path = _under(Path(split_arguments(request.robot)[0]).expanduser().resolve())
                files = {path.parent / name: text.encode() for name, text in description.attached.items()}
                files[path] = xml.encode()
                files |= {_under(mesh): read_bytes(mesh, max_bytes=MAX_ARRAY_BYTES) for mesh in meshes}
        for name, given in request.files().items():
            is_terrain = name == "terrain"  # It goes as its solids, since a scene may name other files.
            places[name] = Path(name, f"{given.name}.npz" if is_terrain else given.name)
            files[places[name]] = _packed_terrain(given) if is_terrain else read_bytes(given, max_bytes=MAX_ARRAY_BYTES)
        return JobBundle(
            request=request,
            files=files,
            places=places,
            robot_folder=robot_folder,
            mesh_count=len(meshes),
            version=version("kinecho"),
            digest=_digest(request, xml, list(files.values())),
        )

    def unpack(self, folder: Path) -> Request:
        """Write the files under `folder`, and return the request with their new paths."""
        for path, content in self.files.items():
            write_bytes(folder / path, content)
        moved = {name: folder / path for name, path in self.places.items()}
        robot = str(moved["robot"]) if "robot" in moved else self.request.robot
        return replace(self.request.with_files(moved), robot=robot)

    def own_names(self, folder: Path) -> dict[str, str]:
        """Return what the user called each file that was unpacked in `folder`."""
        given = {"robot": self.request.robot, **self.request.files()}
        return {str(folder / path): str(given[name]) for name, path in self.places.items()}


def input_files(request: Request) -> list[Path]:
    """Return every file that a job reads besides its clips: those that the request names, and the robot's."""
    with suppress(InputError):  # The job will say what is wrong with the config.
        request = _with_robot(request)
    return [*request.files().values(), *robot_files(request.robot)]


def _packed_terrain(path: Path) -> bytes:
    content = BytesIO()
    np.savez(content, **read_terrain(path).arrays())
    return content.getvalue()


def _digest(request: Request, xml: str, contents: list[bytes]) -> str:
    options = _DIGESTED.format(replace(request.with_files({}), input_fps=request.input_fps or _USUAL_FPS))
    if request.input_fps == _USUAL_FPS:  # Not every format takes it as its default.
        options += "input_fps"
    if request.places:
        options += ascii((request.table, request.touch))
    if request.scale_terrain:
        options += "scale_terrain"
    checksums = [hashlib.sha256(content).hexdigest() for content in contents]
    return hashlib.sha256(f"({version('kinecho')!a}, {options}, {xml!a}, {checksums!a})".encode()).hexdigest()


def _with_robot(request: Request) -> Request:
    """A dex-retargeting config names its own robot."""
    config = request.map_file
    if request.robot is None and config is not None and is_dex_config(config):
        from kinecho.retarget.hand.dexconfig import DexConfig

        return replace(request, robot=str(DexConfig.load(config).find_robot(config)))
    return request


def _under(path: Path) -> Path:
    """Return a path under `robot/`. No `..` is left in it, so that it cannot lead out of the folder."""
    return Path("robot", *Path(os.path.normpath(path)).parts[1:])
