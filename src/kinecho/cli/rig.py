"""`kinecho rig new` and `kinecho rig check`."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from kinecho.cli.options import Overrides, Overwrite

app = App(name="rig", help="Write a rig file, or check one.")


@app.command
def new(
    arm: str,
    hand: str | None = None,
    *,
    out: Annotated[Path, Parameter(name=["--out", "-o"])] = Path("rig.toml"),
    tip: str | None = None,
    side: Literal["left", "right"] | None = None,
    left: str | None = None,
    right: str | None = None,
    gripper: str | None = None,
    shut: float | None = None,
    open_at: Annotated[float | None, Parameter(name="--open")] = None,
    home: Annotated[tuple[float, ...], Parameter(consume_multiple=True, negative="")] = (),
    body: Annotated[bool, Parameter(negative="")] = False,
    map_file: Annotated[Path | None, Parameter(name="--map")] = None,
    overwrite: Overwrite = False,
) -> int:
    """Write a commented rig for the arms and grippers, or the humanoid, in a maker's file, and say what was found.

    Parameters
    ----------
    arm
        A built-in robot, or a URDF, xacro or MJCF file with one arm or two, or with --body a humanoid.
    hand
        The same for a gripper or a hand to mount on it, if it has none of its own.
    out
        The rig file. One that exists is replaced only with --overwrite.
    tip
        The link that follows the wrist, or that carries HAND. By default, the point of grasp or the flange.
    side
        Which of your hands drives it. By default, the side that its maker names, or else the right.
    left
        The last link of the arm for your left hand, if the file leaves the sides unclear.
    right
        The same for your right hand.
    gripper
        The joint of the gripper's motor, if none is found.
    shut
        That joint's value when the gripper is shut, if its shapes do not tell.
    open_at
        Its value when the gripper is open.
    home
        The arm's joints at home, from the base outward, and the left arm's first. By default, a roomy pose is found.
    body
        The robot is a humanoid that stands on its own feet, and follows your whole body, in simulation.
    map_file
        With --body, a map that corrects which part is which, as `kinecho retarget --save-map` writes it.
    """
    from kinecho.base.compiled import announcing_compilation
    from kinecho.base.console import plain
    from kinecho.base.errors import InputError
    from kinecho.base.files import write_text
    from kinecho.base.outputs import check_new
    from kinecho.rig.new.draft import draft_rig
    from kinecho.rig.new.findings import Choices
    from kinecho.rig.new.humanoid import draft_body_rig
    from kinecho.robots.files import robot_files
    from kinecho.robots.humanoid.humanoid_map import HumanoidMap

    check_new(out, overwrite=overwrite, inputs=[*robot_files(arm), *robot_files(hand), *filter(None, [map_file])])
    choices = Choices(tip=tip, side=side, left=left, right=right, gripper=gripper, shut=shut, open=open_at, home=home)
    if body and (hand or choices != Choices()):
        raise InputError("--body", "the whole robot follows", "Leave out the second file, and the flags for arms.")
    if map_file and not body:
        raise InputError("--map", "it describes a humanoid", "Give --body too, or leave it out.")
    known = HumanoidMap.load(map_file) if map_file else None
    with announcing_compilation(print):
        draft = draft_body_rig(arm, out, known) if body else draft_rig(arm, hand, choices, out)
    write_text(out, draft.text)
    next_step = shlex.join(["kinecho", "rig", "check", str(out)])
    print("\n".join(map(plain, [*draft.lines, f"Wrote {out}. Look it over, then run: {next_step}"])))
    return 0


@app.command
def check(rig: str, /, *, as_json: Annotated[bool, Parameter(name="--json")] = False, overrides: Overrides = ()) -> int:
    """Report a rig's reach, clearances, grippers, idle motors, solve time and balance. Exits with 1 on a problem.

    Parameters
    ----------
    rig
        A built-in rig, such as nero-revo2, or a rig file.
    as_json
        Print JSON.
    """
    from kinecho.base.compiled import announcing_compilation
    from kinecho.base.console import plain
    from kinecho.rig.check import check_rig
    from kinecho.rig.rig import Rig
    from kinecho.ui.terminal.checks import rig_check_lines

    with announcing_compilation(lambda text: print(text, file=sys.stderr)):
        found = check_rig(Rig.load(rig, overrides))
    print(json.dumps(found, indent=2) if as_json else "\n".join(map(plain, rig_check_lines(found))))
    return 1 if found["problems"] else 0
