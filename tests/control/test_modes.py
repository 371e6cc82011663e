"""The state machine alone, against a table written out by hand."""

from itertools import product

import pytest

from kinecho.control.modes import Mode, Modes
from kinecho.control.reasons import Reason

MS = 1_000_000
QUIET = {"stop": False, "reset": False, "pressed": False, "fault": Reason.NONE, "blocker": Reason.NONE}
WAYS = {
    Mode.PAUSED: [],
    Mode.FOLLOWING: [{"pressed": True}],
    Mode.HOLDING: [{"pressed": True}, {"fault": Reason.JUMP}],
    Mode.STOPPED: [{"stop": True}],
}
# From a mode, the first row whose inputs are all there applies: the new mode, its cause, and the refusal.
TABLE = [
    (None, {"stop"}, Mode.STOPPED, Reason.STOPPED, Reason.NONE),
    (Mode.STOPPED, {"reset"}, Mode.PAUSED, Reason.PAUSED, Reason.NONE),
    (Mode.STOPPED, {"pressed"}, Mode.STOPPED, Reason.STOPPED, Reason.STOPPED),
    (Mode.STOPPED, set(), Mode.STOPPED, Reason.STOPPED, Reason.NONE),
    (Mode.FOLLOWING, {"fault"}, Mode.HOLDING, Reason.STALE, Reason.NONE),
    (Mode.FOLLOWING, {"pressed"}, Mode.PAUSED, Reason.PAUSED, Reason.NONE),
    (Mode.FOLLOWING, set(), Mode.FOLLOWING, Reason.NONE, Reason.NONE),
    (Mode.PAUSED, {"pressed", "fault"}, Mode.PAUSED, Reason.PAUSED, Reason.STALE),
    (Mode.HOLDING, {"pressed", "fault"}, Mode.HOLDING, Reason.JUMP, Reason.STALE),
    (Mode.PAUSED, {"pressed", "blocker"}, Mode.PAUSED, Reason.PAUSED, Reason.BRAKING),
    (Mode.HOLDING, {"pressed", "blocker"}, Mode.HOLDING, Reason.JUMP, Reason.BRAKING),
    (None, {"pressed"}, Mode.FOLLOWING, Reason.NONE, Reason.NONE),
    (Mode.PAUSED, set(), Mode.PAUSED, Reason.PAUSED, Reason.NONE),
    (Mode.HOLDING, set(), Mode.HOLDING, Reason.JUMP, Reason.NONE),
]


def modes_in(mode):
    modes = Modes(0.2)
    for inputs in WAYS[mode]:
        modes.advance(0, **QUIET | inputs)
    assert modes.mode is mode
    return modes


@pytest.mark.parametrize("mode", Mode)
def test_every_mode_answers_every_set_of_inputs_as_the_table_says(mode):
    for values in product(*[(False, True)] * 3, (Reason.NONE, Reason.STALE), (Reason.NONE, Reason.BRAKING)):
        inputs, modes = dict(zip(QUIET, values, strict=True)), modes_in(mode)
        given = {name for name, value in inputs.items() if value}
        expected = next(row[2:] for row in TABLE if row[0] in (None, mode) and row[1] <= given)
        refusal = modes.advance(1000 * MS, **inputs)
        assert (modes.mode, modes.cause, refusal) == expected, given


@pytest.mark.parametrize(("ns", "refusal"), [(200 * MS - 1, Reason.BOUNCE), (200 * MS, Reason.NONE)])
def test_a_press_counts_only_a_debounce_time_after_the_last(ns, refusal):
    start_ns, press = 5000 * MS, QUIET | {"pressed": True}
    engaged, refused = Modes(0.2), Modes(0.2)
    engaged.advance(start_ns, **press)
    assert engaged.advance(start_ns + ns // 2, **press) is Reason.BOUNCE  # Chatter does not put a freeze off.
    assert engaged.advance(start_ns + ns, **press) is refusal and (engaged.mode is Mode.FOLLOWING) == bool(refusal)
    refused.advance(start_ns, **press | {"blocker": Reason.BRAKING})
    refused.advance(start_ns + ns // 2, **QUIET)
    assert refused.advance(start_ns + ns, **press) is refusal and (refused.mode is Mode.PAUSED) == bool(refusal)


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize(("end", "ended"), [(Modes.pause, Mode.PAUSED), (Modes.hold, Mode.HOLDING)])
def test_pausing_or_holding_from_outside_ends_following_and_changes_no_other_mode(mode, end, ended):
    modes = modes_in(mode)
    before = modes.mode, modes.cause
    end(modes, Reason.TAKEN_OVER)
    assert (modes.mode, modes.cause) == ((ended, Reason.TAKEN_OVER) if mode is Mode.FOLLOWING else before)
