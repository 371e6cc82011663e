"""A SpaceMouse's reports as commands. Nothing here reads a clock or a device."""

from collections.abc import Mapping

from kinecho.devices.inputs.input import Reading
from kinecho.devices.inputs.messages import MALFORMED, Drops, MalformedError
from kinecho.devices.inputs.spacemouse import codec
from kinecho.devices.inputs.steering.steering import Command, Steering, dead_zoned
from kinecho.devices.inputs.steering.tool import Tool
from kinecho.human.samples import Flag, Side
from kinecho.spatial import rotations as rot

DEAD_ZONE = 0.08
_CHORD_NS = 120_000_000
"""A button acts only after this long, since the other may be about to join it."""
_NEXT_REPORT_NS = 40_000_000
"""If no report follows a garbled one within this time, the cap is at rest."""


class SpaceMouseLink:
    """The cap steers. The left button closes the grip, the right one opens it, and both together change arm."""

    def __init__(self, tools: Mapping[Side, Tool], drops: Drops, yaw_rad: float = 0.0) -> None:
        """`yaw_rad` is the way that the operator faces, to the left of the world's x."""
        self.steering = Steering(tools, max_age_s=0.0, rest_s=0.0)  # A report counts as new when it arrives.
        self._drops = drops
        self._world_from_desk_wxyz = rot.from_rotvec((0.0, 0.0, yaw_rad))
        self.restart()

    @property
    def is_off_centre(self) -> bool:
        """Whether the cap was last reported outside its dead zone."""
        return self._command(0).moves_arm

    def restart(self) -> None:
        """Begin again with a device that has just been opened. If its cap is off centre, it is about to say so."""
        self._state = codec.State()
        self._pressed_ns = 0
        self._is_chord = False
        self._unknown_until_ns = 0

    def feed(self, report: bytes, now_ns: int) -> None:
        """Take one report."""
        state = self._state
        was_pressed = state.left or state.right
        try:
            is_of_cap = state.update(report) if self._drops.admit(len(report), codec.MAX_BYTES, now_ns) else False
        except MalformedError:
            self._drops.add(MALFORMED)
            self._unknown_until_ns = now_ns + _NEXT_REPORT_NS
            self.steering.reject(Flag.TRUNCATED, now_ns)
            return
        if not was_pressed:
            self._pressed_ns = now_ns
            self._is_chord = False
        if state.left and state.right and not self._is_chord:
            self._is_chord = True
            self.steering.choose_other()
        if is_of_cap:
            self.steering.command(self._command(now_ns), now_ns, now_ns)

    def take(self, now_ns: int) -> Reading:
        """Return all that there is for the tick. A centred cap is silent, so its last report stands."""
        if not self.is_off_centre and now_ns >= self._unknown_until_ns:
            self.steering.command(self._command(now_ns), now_ns, now_ns)
        return Reading(stamped=self.steering.take(now_ns))

    def _command(self, now_ns: int) -> Command:
        state = self._state
        is_gripping = (state.left or state.right) and not self._is_chord and now_ns - self._pressed_ns >= _CHORD_NS
        return Command(
            move=rot.rotate(self._world_from_desk_wxyz, dead_zoned(state.move, DEAD_ZONE)),
            turn=rot.rotate(self._world_from_desk_wxyz, dead_zoned(state.turn, DEAD_ZONE)),
            grip=float(state.left) if is_gripping else None,
        )
