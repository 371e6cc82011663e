"""What a body method declares, and its frame-by-frame form. `methods.py` lists the methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.kinematics.collisions import Collisions
from kinecho.retarget.body.contacts import Contacts
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.passes import FrameSolver, Progress, Style
from kinecho.retarget.body.person import Person
from kinecho.retarget.body.touches import Touch
from kinecho.retarget.objects import MovingObject
from kinecho.retarget.terrain import Terrain


class Solution(NamedTuple):
    """A whole clip, retargeted."""

    rows: Array
    """One `q` of the floating humanoid a frame."""
    missing: int
    """How many frames had to be bridged."""
    terrain: Terrain | None
    """What it stands on, given or inferred."""


class ClipSolver(Protocol):
    """Retargets whole clips onto one humanoid."""

    def solve(self, footing: Footing, touches: list[Touch], held: MovingObject | None, progress: Progress) -> Solution:
        """Follow the footing's person. A method may ignore the touches and the object, and holds only the feet."""


class Live:
    """A method's frame-by-frame form, which never reads ahead."""

    STATE = (("follower", "_solver"), ("contacts", "_contacts"))

    def __init__(self, solver: FrameSolver) -> None:
        self._solver = solver
        self.reset()

    def reset(self) -> None:
        """Forget the motion so far."""
        self._solver.reset()
        self._contacts = Contacts()

    def advance(self, person: Person, progress: Progress = lambda _: None) -> Array:
        """Return one `q` a frame, or NaN where there is none."""
        return self._solver.solve(person, self._contacts.read(person), progress)


@dataclass(frozen=True, slots=True, kw_only=True)
class BodyMethod:
    """One way to turn a person's motion into a humanoid's, and what it can do."""

    name: str
    solver: Callable[[FloatingHumanoid, Collisions], ClipSolver]
    """Makes the solver for whole clips, given the pairs of shapes that the next two fields ask for."""
    avoids_floor: bool
    avoids_collisions: bool
    """Whether it keeps the robot's links apart."""
    live_style: Style | None
    """How its live form solves each frame. None if it needs a whole clip."""

    def clip_solver(self, floating: FloatingHumanoid) -> ClipSolver:
        """Return a new solver for whole clips."""
        return self.solver(floating, self._collisions(floating))

    def require_live(self) -> Style:
        """Return `live_style`, or raise an `InputError` if the method has no live form."""
        if self.live_style is None:
            raise InputError("live", f"the {self.name} method solves a whole clip at once", "Use the default method.")
        return self.live_style

    def live_form(self, floating: FloatingHumanoid) -> Live:
        """Return a new frame-by-frame form, or raise an `InputError` if the method has none."""
        return Live(FrameSolver(floating, self._collisions(floating), self.require_live()))

    def _collisions(self, floating: FloatingHumanoid) -> Collisions:
        return floating.collisions(floor=self.avoids_floor, links=self.avoids_collisions)
