"""What really happened in a scripted shift. It is kept apart from the recording, to judge what is made of that."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from kinecho.base.files import MIB, read_json
from kinecho.base.schema import Document, check_version, validate
from kinecho.human.samples import Side
from kinecho.human.work.cycles import Cycle
from kinecho.spatial.poses import Pose

VERSION = 1
TOLERANCE_S = 0.5
_CURE = "Make it again with `kinecho emulate shift`."


class TrueCycle(Document):
    """One cube, from when the hand sets out for it until the hand is back."""

    start_s: float
    end_s: float
    side: Side
    grasp_s: float
    """When the fingers have closed on the cube."""
    release_s: float
    """When they start to open."""
    T_room_cube: Pose
    spoiled: Literal["", "fumble", "dropout"] = ""
    """Whether it is the second try after a fumble, or its hand's tracking drops out during it."""

    def is_found_as(self, cycle: Cycle) -> bool:
        """Return whether a cycle starts and ends within `TOLERANCE_S` of this one, and has its hand."""
        is_on_time = max(abs(cycle.start_s - self.start_s), abs(cycle.end_s - self.end_s)) <= TOLERANCE_S
        return is_on_time and self.side in cycle.sides


class Truth(Document):
    """The station, and every cycle that put a cube in the box. Times are the recording's."""

    version: Literal[1] = 1
    T_room_station: Pose
    """On the table's top under the middle of the box, with x away from the person and z up."""
    cube_m: float
    box_inside_m: float
    box_height_m: float
    cycles: tuple[TrueCycle, ...]

    @staticmethod
    def path_for(recording: Path) -> Path:
        """Return where the truth of a saved shift is."""
        return recording.with_suffix(".truth.json")

    @staticmethod
    def load(recording: Path) -> "Truth":
        """Read the truth that lies beside a saved shift."""
        path = Truth.path_for(recording)
        data = read_json(path, _CURE, max_bytes=64 * MIB)
        check_version(data, VERSION, path)
        return validate(Truth, data, path, _CURE)

    def found(self, cycles: Sequence[Cycle]) -> list[tuple[TrueCycle, Cycle]]:
        """Return each true cycle that is among these, with its match. Both are in order of time."""
        pairs = []
        index = 0
        for true in self.cycles:
            while index < len(cycles) and cycles[index].start_s < true.start_s - TOLERANCE_S:
                index += 1
            if index < len(cycles) and true.is_found_as(cycles[index]):
                pairs.append((true, cycles[index]))
        return pairs
