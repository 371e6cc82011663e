"""A scene as XML: what it names, how large it is, and taking things out of it."""

import copy
import xml.etree.ElementTree as ET
from collections.abc import Collection, Iterator, Mapping

from kinecho.base.errors import InputError
from kinecho.kinematics.description import Description
from kinecho.kinematics.formats.elements import parse

THINGS = ("body", "geom", "replicate", "attach", "composite", "flexcomp")
"""The elements that put something into a world."""
_MAX_ATTACHED_DEPTH = 16
_REFERRING = ("tendon", "actuator", "equality", "contact", "deformable")
"""The sections whose elements refer to others by name. Tendons come first, since the others may refer to them."""
_REFERENCES = {"jointinparent": "joint", "sidesite": "site", "refsite": "site", "cranksite": "site"}
_REFERENCES |= {kind + end: kind for kind in ("body", "joint", "geom", "site", "tendon") for end in ("", "1", "2")}
_KINDS = {"freejoint": "joint", "fixed": "tendon", "spatial": "tendon"}


class SceneXml:
    """An MJCF with its includes written in, and the models that it attaches."""

    def __init__(self, description: Description) -> None:
        self.place = description.place
        self.root = parse(description.xml, self.place)
        self.attached = {name: parse(xml, self.place) for name, xml in description.attached.items()}
        self._models: dict[str, ET.Element] = {}
        for asset in (asset for root in self.roots for asset in root.findall("asset/model")):
            model = self.attached[asset.attrib["file"]]
            self._models[asset.get("name") or model.get("model", "")] = model

    @property
    def roots(self) -> list[ET.Element]:
        """Its own top element, and that of each attached model."""
        return [self.root, *self.attached.values()]

    def tops(self, parent: ET.Element | None = None) -> Iterator[ET.Element]:
        """Yield the things that stand in the world, or are children of one body. A frame is looked through."""
        for holder in self.root.findall("worldbody") if parent is None else [parent]:
            for element in holder:
                if element.tag == "frame":
                    yield from self.tops(element)
                elif element.tag in THINGS:
                    yield element

    def walk(self, top: ET.Element, prefix: str = "", depth: int = 0) -> Iterator[tuple[ET.Element, str]]:
        """Yield an element and all within it, attached models too, each with the prefix that its names get."""
        for element in top.iter():
            yield element, prefix
            model = self._model_of(element, depth)
            if model is not None:
                yield from self.walk(model, prefix + element.get("prefix", ""), depth + 1)

    def names(self, top: ET.Element, *kinds: str) -> set[str]:
        """Return the names of the bodies, joints or other `kinds` of element within one."""
        found = ((_KINDS.get(element.tag, element.tag), element.get("name"), pre) for element, pre in self.walk(top))
        return {prefix + name for kind, name, prefix in found if name and kind in kinds}

    def count(self, tag: str, top: ET.Element | None = None, depth: int = 0) -> int:
        """Return how many elements of one kind the world has once every copy is made, without making them."""
        if top is None:
            return sum(self.count(tag, world) for world in self.root.findall("worldbody"))
        model = self._model_of(top, depth)
        if model is not None:
            bodies = [body for body in model.iterfind(".//body[@name]") if body.get("name") == top.get("body")]
            return sum(self.count(tag, part, depth + 1) for part in bodies or model.findall("worldbody"))
        copies = top.get("count", "").strip() if top.tag == "replicate" else ""
        within = sum(self.count(tag, child, depth) for child in top)
        return (top.tag == tag) + within * (int(copies[:12]) if copies.isdecimal() else 1)

    def without(self, things: Collection[ET.Element]) -> "SceneXml":
        """Return a copy that lacks these elements, all that refers to them, and every keyframe and sensor."""
        gone = {kind: set[str]() for kind in _REFERENCES.values()}
        for thing in things:
            for kind, names in gone.items():
                names |= self.names(thing, kind)
        other = copy.copy(self)
        other.root = _copy_without(self.root, set(things))
        other.root[:] = [section for section in other.root if section.tag not in ("keyframe", "sensor")]
        for tag in _REFERRING:
            for section in other.root.findall(tag):
                for element in list(section):
                    if _refers_to(element, gone):
                        section.remove(element)
                        gone["tendon"] |= self.names(element, "tendon")
        for element in other.root.iter():
            if element.tag in ("camera", "light") and element.get("target") in gone["body"]:
                del element.attrib["target"]
                element.set("mode", "fixed")
        return other

    def _model_of(self, element: ET.Element, depth: int) -> ET.Element | None:
        if element.tag != "attach":
            return None
        if depth > _MAX_ATTACHED_DEPTH:
            cause = f"its attached models nest over {_MAX_ATTACHED_DEPTH} deep"
            raise InputError(self.place, cause, "Look for a model that attaches itself.")
        return self._models.get(element.get("model", ""))


def _copy_without(element: ET.Element, things: set[ET.Element]) -> ET.Element:
    copied = ET.Element(element.tag, element.attrib)
    copied.text = element.text
    copied.tail = element.tail
    copied.extend(_copy_without(child, things) for child in element if child not in things)
    return copied


def _refers_to(element: ET.Element, gone: Mapping[str, set[str]]) -> bool:
    stated = (item for part in element.iter() for item in part.items())
    return any(key in _REFERENCES and value in gone[_REFERENCES[key]] for key, value in stated)
