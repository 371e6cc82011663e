"""The stored labels of version 1. Under this name, they do not apply to `episode.mcap` beside them."""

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
