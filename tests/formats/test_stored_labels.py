"""Stored labels. Under these names, they do not apply to the episodes beside them."""

import shutil
from pathlib import Path

import kinecho

V1 = Path(__file__).parent / "v1"


def test_version_1_labels_still_belong_to_their_episode(tmp_path):
    shutil.copy(V1 / "episode.mcap", tmp_path)
    shutil.copy(V1 / "labels.json", tmp_path / "episode.labels.json")
    (row,) = kinecho.report(tmp_path)["episodes"]
    assert (row["outcome"], row["task"], row["operator"], row["verdict"]) == (
        "failure",
        "Wave, slowly",
        "Søren",
        "keep",
    )


def test_version_2_labels_still_have_their_ranges(tmp_path):
    shutil.copy(V1 / "shift.mcap", tmp_path)
    shutil.copy(V1.with_name("v2") / "labels.json", tmp_path / "shift.labels.json")
    (labelled,) = kinecho.label(tmp_path)
    assert [(x.start_s, x.end_s, x.keep, x.outcome, x.task) for x in labelled.labels.ranges] == [
        (0.0, 0.2, False, None, None),
        (0.2, 0.5, True, "success", "Wave"),
    ]
