"""The calibration wizard, in words and in 3D. The view is the operator's own, from a little above and to the right."""

import math

import numpy as np

from kinecho.human.calibration import gravity
from kinecho.human.calibration.axes import MOVE_M, MOVES
from kinecho.human.calibration.wizard import CalibrationResult, Wizard
from kinecho.spatial import rotations as rot
from kinecho.ui.drawing.picture import Picture, View
from kinecho.ui.operator.hands import draw_glove
from kinecho.ui.operator.status import Json

_VIEW = View((-0.45, -0.26, 0.26), (0.0, 0.0, 0.01), floor=False)
_AXIS = (150, 160, 175)
_NEXT = (20, 90, 235)
_GOOD = (20, 150, 70)
_BAD = (215, 30, 30)
_CENTRE = np.zeros((1, 3))
_GOALS = MOVE_M * np.array(list(MOVES.values()))
_LABELS = {
    name: rot.scale(direction, MOVE_M + (0.09 if name == "forward" else 0.05)) for name, direction in MOVES.items()
}
_HEAD_M = 0.045


def fit_summary(outcome: CalibrationResult) -> str:
    """Return one sentence on how well the moves fitted, if there were enough to fit."""
    if outcome.fit is None:
        return ""
    text = f"The worst move is {math.degrees(outcome.fit.worst_error_rad):.1f} degrees off its axis"
    if outcome.calibration is None or outcome.calibration.down is None:
        return f"{text}."
    return f"{text}, and the Coil is tilted by {math.degrees(gravity.tilt_rad(outcome.calibration.down)):.0f} degrees."


def guide_status(wizard: Wizard) -> Json:
    """Return the wizard's progress as the page shows it."""
    outcome = wizard.outcome
    step = wizard.step
    reached = wizard.reached
    passed = outcome is not None and outcome.calibration is not None
    phase = "calibrating"
    if outcome is not None:
        phase = "calibrated" if passed else "failed"
    distance_cm = None
    if step in MOVES and outcome is None:
        distance_cm = [round(100 * wizard.moved_m), 0 if wizard.returning else round(100 * MOVE_M)]
    lengths = {name: f"{100 * math.hypot(*move):.0f} cm" for name, move in reached.items()}
    findings = list(filter(None, (*outcome.problems, fit_summary(outcome), *outcome.notes))) if outcome else []
    return {
        "phase": phase,
        "prompt": wizard.prompt if outcome is None else findings[0],
        "begun": bool(step),
        "steps": [{"name": name, "text": lengths.get(name, "")} for name in wizard.steps],
        "done": len(wizard.steps) if passed else _steps_done(wizard),
        "distance": distance_cm,
        "findings": findings[1:],
        "trouble": wizard.trouble,
    }


def _steps_done(wizard: Wizard) -> int:
    """A move counts as done once the hand is on its way back."""
    if not wizard.step:
        return 0
    index = wizard.steps.index(wizard.step)
    return index + 1 if wizard.returning else index


def guide_picture(wizard: Wizard) -> Picture:
    """Draw the six directions, the moves made so far, an arrow for the next, and the hand."""
    picture = Picture(_VIEW, labels=_LABELS)
    outcome = wizard.outcome
    step = wizard.step
    hand = wizard.hand
    picture.balls(_CENTRE, 0.02, _NEXT if wizard.returning or step == "centre" else _AXIS, faint=True)
    picture.rods(np.zeros_like(_GOALS), _GOALS, 0.001, _AXIS)
    picture.balls(_GOALS, 0.005, _AXIS)
    ends = np.array(list(wizard.reached.values()))
    if len(ends):
        colour = _BAD if outcome and outcome.fit and outcome.fit.problems else _GOOD
        picture.balls(ends, 0.009, colour)
        picture.rods(np.zeros_like(ends), ends, 0.004 if outcome else 0.002, colour)
    if outcome is None and step in MOVES:
        direction = np.array([MOVES[step]])
        start, end = (MOVE_M * direction, _CENTRE) if wizard.returning else (_CENTRE, MOVE_M * direction)
        neck = end + (start - end) * _HEAD_M / MOVE_M
        picture.rods(start, neck, 0.009, _NEXT)
        picture.rods(neck, end, 0.024, _NEXT, "cone")
        picture.balls(end, 0.02, _NEXT, faint=True)
    if outcome is None and hand is not None:
        draw_glove(picture, hand.side, hand.wrist, hand.sensors)
    return picture
