"""What a take stores at its end, and finding a tick or a picture without reading the rest."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinecho
from kinecho.base import curves
from kinecho.control.cameras import Frame
from kinecho.episodes.analysis import summary as summaries
from kinecho.episodes.analysis.summary import stored_summary, summarise
from kinecho.episodes.analysis.verdict import judge
from kinecho.episodes.labels import labels_of
from kinecho.episodes.reader import Episode
from kinecho.episodes.seeking import Contents
from kinecho.sim.tasks.registry import recorded_layout
from support.takes import CAMERA, Take


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Its camera starts late, and the physics says that its task was not done."""
    take = Take(tmp_path_factory.mktemp("take"), *CAMERA, task="Put the cube in the box")
    take.film = lambda n, now_ns: [Frame("top", n, now_ns - 10**6, now_ns, b"%d" % n)] * (n >= 12)
    return take.move(0.6).end("failure", task_done=False).path


def test_the_stored_summary_is_that_of_reading_the_take_through_under_any_labels(path, monkeypatch):
    episode = Episode(path)
    summary = stored_summary(episode)
    assert summary == summarise(Episode(path)) and episode.outcome == "failure"
    for outcome, is_denied in (("success", True), ("failure", False)):
        kinecho.label(path, outcome=outcome)
        verdict = summary.verdict(episode, labels_of(episode), recorded_layout(episode.files, path))
        assert verdict == judge(Episode(path)) and (verdict.findings[-1].cause == "not_done") == is_denied
    errors_m = np.fmax(*(limb.ik_error_m for limb in kinecho.read_episode(path).following.values()))
    assert summary.curves[0].values == pytest.approx(1e3 * errors_m, abs=0.006)
    monkeypatch.setattr(summaries, "_release", lambda: "later")
    assert stored_summary(episode) is None


@pytest.mark.parametrize("cut_bytes", [0, 19_000])
def test_seeking_finds_the_messages_that_reading_through_does(path, tmp_path, cut_bytes):
    content = path.read_bytes()
    (copy := tmp_path / "copy.mcap").write_bytes(content[: len(content) - cut_bytes])
    episode = Episode(copy)
    contents = Contents(episode)
    assert (stored_summary(episode) is None) == bool(cut_bytes)
    for camera, topic in ((None, contents.ticks), ("top", contents.cameras["top"])):
        messages = [entry.message for entry in episode.entries() if entry.camera == camera]
        assert 0 < len(messages) - 5 <= len(topic.t) <= len(messages)  # The last chunk may have lost its index.
        assert [topic.fetch(row) for row in reversed(range(len(topic.t)))] == messages[len(topic.t) - 1 :: -1]
    assert contents.ticks.t[:3] == pytest.approx([0.0, 0.02, 0.04]) and contents.cameras["top"].t[0] == pytest.approx(
        0.239
    )


@pytest.mark.slow
@given(st.lists(st.integers(0, 999).map(float) | st.just(np.nan), min_size=1, max_size=90))
def test_a_thinned_curve_keeps_the_peak_at_its_own_time(values):
    t = np.arange(len(values), dtype=float)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curves, "MAX_POINTS", 4)
        peaks = curves.Peaks("error", "mm", 1.0)
        for at_s, value in zip(t, values, strict=True):
            peaks.add(at_s, value)
        thinned = [peaks.curve(), curves.Curve.of("error", "mm", 1.0, t, np.array(values))]
    expected = None if np.isnan(values).all() else (np.nanargmax(values), np.nanmax(values))
    assert all(curve.peak == expected and len(curve.t) <= 4 for curve in thinned)
