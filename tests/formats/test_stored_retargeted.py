"""A folder of version 1 that a wrist track was retargeted into: its episode, its station, its yield and its ledger."""

import shutil
from pathlib import Path

import pytest

import kinecho
from kinecho.batch.making.jobs import EpisodeFolder
from kinecho.batch.shifts.station import read_stations

FOLDER = Path(__file__).parent / "v1/retargeted"


def test_its_episode_still_knows_its_source_and_its_station(tmp_path):
    episode = kinecho.read_episode(FOLDER / "episode_00001.mcap")
    (station,) = read_stations(FOLDER)
    assert Path(episode.provenance.source).name == "wipe.csv" and episode.source_t[[0, -1]].tolist() == [0.0, 1.55]
    assert station.placement.T_base_room.flat() == pytest.approx(episode.provenance.T_world_room.flat())
    assert kinecho.report(FOLDER)["worked"]["usable_s"] == 1.55
    with EpisodeFolder(shutil.copytree(FOLDER, tmp_path / "copy"), "retarget") as folder:
        assert [path.name for path in folder.episodes_of(episode.provenance.source_id)] == ["episode_00001.mcap"]


@pytest.mark.slow
def test_its_episode_still_replays():
    assert kinecho.replay(FOLDER / "episode_00001.mcap").identical
