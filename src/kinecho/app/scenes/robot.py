"""The robot that a motion was made for, and drawing it."""

import json
from pathlib import Path
from typing import TypeVar

import viser

from kinecho.app.stage import Puppet
from kinecho.base.errors import InputError
from kinecho.base.schema import Document, validate
from kinecho.kinematics.description import Description
from kinecho.kinematics.model import Model
from kinecho.retarget.motion import Motion
from kinecho.retarget.playback import qpos_rows
from kinecho.robots.bones import add_bones

_D = TypeVar("_D", bound=Document)
_CURE = "Name one with --robot."


def carried_robot(motion: Motion, path: Path) -> Model:
    texts = motion.texts
    if "robot_xml" not in texts:
        raise InputError(path, "it does not carry its robot", _CURE)
    attached = _parsed(motion, "robot_attached", path)
    if not all(isinstance(xml, str) for xml in attached.values()):
        raise InputError(path, "its robot is damaged", _CURE)
    folder = Path(texts["robot_folder"]) if texts.get("robot_folder") else None
    return Model(Description(str(path), texts["robot_xml"], folder, {k: str(xml) for k, xml in attached.items()}))


def carried_map(kind: type[_D], motion: Motion, key: str, path: Path) -> _D:
    return validate(kind, _parsed(motion, key, path), f"{path}, at {key}", "Name a robot with --robot.")


def _parsed(motion: Motion, key: str, path: Path) -> dict[str, object]:
    try:
        return dict(json.loads(motion.texts.get(key, "{}")))
    except (ValueError, TypeError):
        raise InputError(path, "its robot is damaged", _CURE) from None


class Robot:
    """Its base stays at the origin of the frame that it is drawn in."""

    def __init__(self, model: Model, motion: Motion) -> None:
        add_bones(spec := model.description.spec())
        self.compiled = spec.compile()
        self._qpos = qpos_rows(model, self.compiled, motion)

    def draw(self, server: viser.ViserServer, frame: str) -> None:
        self._puppet = Puppet(server, self.compiled, frame)

    def show(self, row: int) -> None:
        self._puppet.show(self._qpos[row])
