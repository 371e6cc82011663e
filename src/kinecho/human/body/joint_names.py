"""Which point of a person each named joint is."""

from collections.abc import Sequence

from kinecho.base.tables import words
from kinecho.human.body.skeleton_map import ARM, LEG
from kinecho.human.samples import SIDES

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
NEEDED = tuple(f"{side}_{part}" for side in SIDES for part in (*LEG, *ARM))
_TRUNK = {
    "chest": "upperchest chest4 chest3 chest2 spine4 spine3 chest spine2 spine1 thorax spinemid",
    "spine": "torso abdomen lowerback spine spine0 spine1 chest",
    "neck": "neck neck1 spineshoulder",
    "head": "head",
    "head_top": "headtop headtopend headend",
    "nose": "nose",
}
_SIDED = {
    "hip": "upleg upperleg thigh femur hip",
    "knee": "knee lowerleg shin calf tibia leg",
    "ankle": "ankle foot",
    "toe": "toebase ball toe toes footindex bigtoe foot footend ankleend",
    "shoulder": "upperarm humerus arm shoulder",
    "elbow": "elbow forearm lowerarm radius",
    "wrist": "wrist hand",
    "hand": "hand handend wristend",
    "ear": "ear",
    **{f"{f}{n}": f"hand{f}{n} {f}{n}" + (f" {f}" if n == 1 else "") for f in FINGERS for n in range(1, 5)},
}
"""Each point takes the first of its names that is left. So a `foot` is a toe where there is an `ankle` too."""
_FILLERS = {"pos", "position", "joint", "world", "global", "m", "cm", "mm", "mixamorig"}


def find_points(names: Sequence[str]) -> dict[str, int]:
    """Return the index of each point that is among these names, such as `L_Knee`, `mixamorig:LeftLeg` or `knee.l`."""
    free: dict[tuple[str, str], int] = {}
    for index, name in enumerate(names):
        free.setdefault(_side_and_stem(name), index)
    points = {}
    for side, table in (("", _TRUNK), *((side, _SIDED) for side in SIDES)):
        for point, stems in table.items():
            stem = next((stem for stem in stems.split() if (side, stem) in free), None)
            if stem is not None:
                points[f"{side}_{point}" if side else point] = free.pop((side, stem))
    return points


def _side_and_stem(name: str) -> tuple[str, str]:
    parts = [part.lstrip("0") or "0" for part in words(name.rpartition(":")[2]) if part not in _FILLERS]
    for side in SIDES:
        rest = [part for part in parts if part not in (side, side[0])]
        if len(rest) < len(parts):
            return side, "".join(rest)
    stem = "".join(parts)
    for side in SIDES:  # As in `leftknee` and `lknee`.
        for bare in (stem.removeprefix(side), stem.removeprefix(side[0])):
            if bare != stem and any(bare in stems.split() for stems in _SIDED.values()):
                return side, bare
    return "", stem
