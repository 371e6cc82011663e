"""Options that several commands share."""

from typing import Annotated

from cyclopts import Parameter, validators

Overrides = Annotated[
    tuple[str, ...],
    Parameter(name="--set", help="Override a key of the rig file, as KEY=VALUE. May be repeated.", show_default=False),
]


def _printable(_: object, name: str) -> None:
    if not name.isprintable():
        raise ValueError("Use printable characters.")


Operator = Annotated[str, Parameter(help="Whose calibration it is.", validator=_printable)]
Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))]
Real = Annotated[bool, Parameter(help="Command the real robots that the rig names, in place of the simulation.")]
Yes = Annotated[bool, Parameter(help="With --real, do not ask for confirmation.")]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0))]
DEFAULT_OPERATOR = "default"
PAGE_PORT = 8080
