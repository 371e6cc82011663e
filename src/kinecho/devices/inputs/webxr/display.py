"""What the headset is told, twenty times a second."""

from typing import Any

from kinecho.control.operator_feedback import MAX_AGE_NS, OperatorFeedback
from kinecho.control.reasons import Reason
from kinecho.human.samples import TRACKED

_HINTS = {
    Reason.PAUSED: "Squeeze, or thumb to little finger.",
    Reason.STOPPED: "Click a stick, or hold thumb to ring finger.",
}


def describe(feedback: OperatorFeedback | None, now_ns: int, stop_asked_ns: int) -> dict[str, Any]:
    """Return the status that the headset shows.

    A stop counts as confirmed only on the robots' own word, from a tick that came after it was asked for.
    """
    if feedback is None or now_ns - feedback.record.now_ns > MAX_AGE_NS:
        return {"running": False, "parts": [], "touch": {}, "stop": "asked" if stop_asked_ns else ""}
    limbs = sorted(feedback.record.limbs, key=lambda limb: TRACKED.index(limb.side))
    ages_s = [limb.age_s for limb in limbs if limb.age_s is not None and limb.cause in (Reason.NONE, *_HINTS)]
    parts = [
        {
            "name": limb.side,
            "mode": limb.mode,
            "why": _HINTS.get(limb.cause) or limb.advice,
        }
        for limb in limbs
    ]
    was_just_asked = stop_asked_ns > 0 and stop_asked_ns >= feedback.record.now_ns - MAX_AGE_NS
    return {
        "running": True,
        "parts": parts,
        "recording": feedback.recording,
        "touch": feedback.touch,
        "stop": feedback.stop or ("asked" if was_just_asked else ""),
        "command_ms": round(1e3 * max(ages_s)) if ages_s else None,
    }
