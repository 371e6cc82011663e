"""What the demo says it is doing, and why. The page and the terminal both show it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from kinecho.control.modes import Mode
from kinecho.control.records import TickRecord
from kinecho.episodes.recorder import Saved
from kinecho.teleop.loop import Loop


class Story(NamedTuple):
    """What is going on and why, for somebody who only watches."""

    heading: str
    text: str
    tone: Literal["plain", "good", "bad"] = "plain"


CALIBRATING = Story(
    "First, the operator calibrates its gloves",
    "Six short moves tell kinecho which way is forward. An open hand and a fist tell it how far each finger bends.",
)
PREPARING = Story("Getting the robot ready", "This takes a moment, and longer the first time, when kinecho compiles.")
_ENGAGING = Story("Engaging", "The robot keeps still until the operator presses a button. From then on, it follows.")
_STOPPED = Story(
    "You stopped the robot", "It has braked, and stays so. Press Reset, and the operator carries on.", "bad"
)
_FOLLOWING = "The robot follows the operator's hands. Every command is checked against its limits, and for collisions."
_RECORDING = "Each tick is being recorded, as a demonstration for a robot to learn from."
YOUR_TURN = "Your turn: press Take over, and drive it with your mouse and keys."


def introduction(task: str) -> Story:
    """Say what is about to happen."""
    return Story(
        f"The task: {_as_clause(task)}",
        "A script plays the operator, and the robot is simulated. Everything between them is what drives a real robot.",
    )


def commentary(loop: Loop, record: TickRecord, doing: str, episodes: int, invitation: str) -> Story:
    """Say what is going on in this tick. `doing` is the scripted operator's own word for it, during a take."""
    assert loop.recorder is not None
    saved = list(loop.recorder.saved)
    if len(saved) >= episodes:
        return _ending(saved, invitation)
    if any(limb.mode is Mode.STOPPED for limb in record.limbs):
        return _STOPPED
    for limb in record.limbs:
        if limb.mode is Mode.HOLDING:
            return Story("The robot is holding", f"{limb.explain(limb.cause)} The operator will engage again.")
    if loop.takes.running and doing:
        which = f" ({loop.takes.count} of {episodes})" if episodes > 1 else ""
        return Story(f"{doing}{which}", _RECORDING if any(loop.robot.task_stages().values()) else _FOLLOWING)
    if not loop.takes.count:
        return _ENGAGING
    if loop.takes.running or len(saved) < loop.takes.count:
        return Story("Recording a take", "The operator starts and ends each with a button, and kinecho judges it.")
    return Story(_result(saved[-1]), f"{_verdict(saved[-1])} The scene is laid out afresh for the next.")


def _ending(saved: Sequence[Saved], invitation: str) -> Story:
    last = saved[-1]
    count = f"{sum(map(_is_kept, saved))} of {len(saved)} takes are kept. " if len(saved) > 1 else ""
    return Story(_result(last), f"{_verdict(last)} {count}{invitation}", "good" if _is_kept(last) else "bad")


def _result(take: Saved) -> str:
    done = "The task is done" if take.task_done else "The task was not done"
    return f"{done}. Verdict: {'keep' if _is_kept(take) else 'redo'}"


def _verdict(take: Saved) -> str:
    return f"{take.path.name} is fit to learn from." if _is_kept(take) else take.text


def _is_kept(take: Saved) -> bool:
    return take.outcome == "success" and take.verdict.keep


def _as_clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
