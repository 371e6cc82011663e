"""`kinecho drill`."""

import json
import sys
from typing import Annotated

from cyclopts import Parameter, validators

from kinecho.cli.options import Overrides


def drill(
    rig: str,
    /,
    *,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    only: Annotated[tuple[int, ...], Parameter(validator=validators.Number(gte=1, lte=14), show_default=False)] = (),
    steered_by: Annotated[str, Parameter(name="--input", show_default=False)] = "",
    unprotected: bool = False,
    overrides: Overrides = (),
) -> int:
    """Throw fourteen faults at a rig's controller, and give each figure beside its limit. Exits with 1 on a failure.

    No real robot is touched.

    Parameters
    ----------
    rig
        A built-in rig, such as nero-revo2, or a rig file.
    as_json
        Print JSON alone.
    only
        Run just the fault of this number. May be repeated.
    steered_by
        Run faults 1 to 5 through page://, gamepad://, phone:// or spacemouse://, with a stand-in for the device.
    unprotected
        Take out the protection that each scenario is about, to see that it then fails.
    """
    from kinecho.base.compiled import announcing_compilation
    from kinecho.base.console import plain
    from kinecho.drill.scenarios import drill, loosened
    from kinecho.rig.rig import Rig
    from kinecho.ui.terminal.checks import scenario_lines

    rows = []
    with announcing_compilation(lambda text: print(text, file=sys.stderr)):
        loaded = Rig.load(rig, overrides)
        for row in drill(loaded, only, unprotected=unprotected, steered_by=steered_by):
            rows.append(row)
            if not as_json:
                print("\n".join(map(plain, scenario_lines(row))), flush=True)
    passed = sum(row["passed"] for row in rows)
    warnings = loosened(loaded)
    if as_json:
        whole = {"rig": loaded.config.name, "passed": passed == len(rows), "scenarios": rows, "warnings": warnings}
        print(json.dumps(whole, indent=1))
    else:
        for text in warnings:
            print(f"Warning: {text}")
        print(f"{passed} of {len(rows)} passed.")
    return 0 if passed == len(rows) else 1
