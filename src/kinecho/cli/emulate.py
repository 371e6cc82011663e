"""`kinecho emulate`."""

from contextlib import suppress
from typing import Annotated

from cyclopts import App, Parameter

from kinecho.base.errors import InputError, suggest
from kinecho.cli import emulate_bridges, emulate_inputs, emulate_robots, emulate_servo_arms, emulate_shift

app = App(name="emulate", help="Stand in for a device, speaking its real protocol on loopback.")
_COMMANDS = (
    emulate_robots.nero,
    emulate_robots.revo2,
    emulate_robots.g1,
    *emulate_servo_arms.COMMANDS,
    *emulate_bridges.COMMANDS,
    emulate_robots.rig,
    *emulate_inputs.COMMANDS,
    emulate_shift.shift,
)
for _command in _COMMANDS:
    app.command(_command)


@app.default
def installed(scheme: str = "", /, *flags: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> int:
    """Run the emulator of an input that another package adds.

    Parameters
    ----------
    scheme
        Of an input that another package adds, if it brings an emulator.
    flags
        That emulator's own.
    """
    if not scheme:
        app.help_print([])
        return 0
    from kinecho.rig.devices import find_input, installed_schemes

    emulate = find_input(f"{scheme}://").emulate if scheme in installed_schemes() else None
    if emulate is None:
        cure = suggest(scheme, sorted(command.__name__ for command in _COMMANDS))
        raise InputError(f"emulate {scheme}", "there is no such emulator", cure)
    command = App(
        name=f"kinecho emulate {scheme}",
        default_command=emulate,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    with suppress(KeyboardInterrupt):
        command(list(flags), exit_on_error=False)
    return 0
