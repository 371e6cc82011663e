"""A rig as plain data, so that another process, or a machine with another disk, can build the same one."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.files import MAX_ARRAY_BYTES, read_bytes, write_bytes
from kinecho.base.outputs import checksum
from kinecho.kinematics.collisions import Capsule
from kinecho.kinematics.description import Description
from kinecho.kinematics.model import Model
from kinecho.rig.config import RigConfig
from kinecho.rig.furniture import RecordedFurniture
from kinecho.rig.rig import Rig
from kinecho.robots.files import mesh_files
from kinecho.sim.scenery.furnishing import Furnishing
from kinecho.sim.scenery.stored import furnishings_text


@dataclass(frozen=True, slots=True, kw_only=True)
class PackedRig:
    """A rig's settings and its robots' texts. Meshes stay on the disk, until they are read for a cluster."""

    config: RigConfig
    place: str
    robots: dict[str, Description]
    capsules: dict[str, list[Capsule]]
    """These two go by a robot's `model` key."""
    furnishings: dict[str, Furnishing]

    @staticmethod
    def of(rig: Rig) -> "PackedRig":
        """Pack a rig."""
        keys = {name: rig.config.robots[name].model for name in rig.robots}
        return PackedRig(
            config=rig.config,
            place=rig.place,
            robots={keys[name]: model.description for name, model in rig.robots.items()},
            capsules={keys[name]: capsules for name, capsules in rig.capsules.items()},
            furnishings=rig.furnishings,
        )

    def unpack(self) -> Rig:
        """Build the rig."""
        load = cache(lambda key: Model(self.robots[key]))
        furniture = RecordedFurniture(self.furnishings, self.config, self.place)
        return Rig(self.config, self.place, load, self.capsules, furniture=furniture)

    @property
    def digest(self) -> str:
        """It changes with anything that could change an episode, but not with where the files are."""
        texts = [(robot.xml, robot.attached) for robot in self.robots.values()]
        meshes = [checksum(path) for path in self._meshes()]
        content = [self.config.model_dump_json(), texts, meshes, furnishings_text(self.furnishings)]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    def read_meshes(self) -> dict[Path, bytes]:
        """Return the content of the files that `unpack` reads."""
        return {path: read_bytes(path, max_bytes=MAX_ARRAY_BYTES) for path in self._meshes()}

    def moved(self, meshes: dict[Path, bytes], folder: Path) -> "PackedRig":
        """Write meshes under `folder`, in the tree that they came from, and return the rig that looks there."""
        for path, content in meshes.items():
            write_bytes(_under(folder, path), content)
        robots = {
            key: replace(robot, folder=robot.folder and _under(folder, robot.folder))
            for key, robot in self.robots.items()
        }
        for robot in robots.values():
            if robot.folder:
                robot.folder.mkdir(parents=True, exist_ok=True)
        moved = replace(self, robots=robots)
        if len(moved._meshes()) != len(meshes):
            cure = "Name them by paths relative to the robot's file."
            raise InputError(self.place, "a worker cannot find all of its robots' meshes", cure)
        return moved

    def _meshes(self) -> list[Path]:
        return list(dict.fromkeys(path for robot in self.robots.values() for path in mesh_files(robot)))


def _under(folder: Path, path: Path) -> Path:
    """No `..` is left in the path, so that it cannot lead out of the folder."""
    return folder.joinpath(*Path(os.path.normpath(path)).parts[1:])
