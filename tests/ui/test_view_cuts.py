"""The viewer's panel of a shift's cuts."""

import numpy as np
import pytest

from kinecho.batch.recordings import read_work
from kinecho.human.work.cutting import cut
from support.shifts import carry, record_shift, still, strokes
from support.viewing import viewing


@pytest.mark.slow
def test_cuts_are_shown_moved_split_joined_and_undone_as_retargeting_will_see_them(tmp_path):
    path = record_shift(tmp_path, strokes(still(0), *carry(0.5), *carry(4.7), *carry(10), still(14.6), rate_hz=50))
    before = path.read_bytes()
    with viewing(path) as browser:

        def cycles_after(**act):
            if act:
                assert "error" not in browser.ask("act", key="", panel="cuts", act=act)
            spans = browser.settled("about", key="")["cards"]["cuts"]["spans"]
            shown = [span for span in spans if span["movable"]]
            times = [(span["start_s"], span["end_s"]) for span in shown]
            np.testing.assert_allclose(times, [(x.start_s, x.end_s) for x in cut(read_work(path)).cycles], atol=1e-3)
            return shown, np.round(times, 1).tolist()

        shown, found = cycles_after()
        assert browser.ask("about", key="")["standing"] == "keep"
        (a, _), (_, c), last = found
        assert cycles_after(action="move", id=shown[0]["id"], start_s=1.0, end_s=4.0)[1] == [[1, 4], [4, c], last]
        assert "has changed" in browser.ask("act", key="", panel="cuts", act={"action": "move", "id": "0 1"})["error"]
        assert cycles_after(action="split", at_s=6.0)[1] == [[1, 4], [4, 6], [6, c], last]
        assert cycles_after(action="join", at_s=2.0)[1] == [[1, 6], [6, c], last]
        assert cycles_after(action="redo", at_s=12.0)[1] == [[1, 6], [6, c]]
        assert cycles_after(action="clear", at_s=12.0)[1] == [[1, 6], [6, c], last]
        assert cycles_after(action="keep", at_s=0.7)[1][0] == [a, 1]
    assert path.read_bytes() == before
