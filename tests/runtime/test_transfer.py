"""Takes made with no robot, or with another, turned into episodes for a rig."""

import shutil

import numpy as np
import pytest

import kinecho as api
from kinecho.episodes.reader import Episode
from support.recordings import save_clip


def sent(path):
    return np.array([tick.sent for tick in Episode(path).ticks()])


@pytest.fixture
def clip(tmp_path):
    return save_clip(tmp_path / "clip.npz", velocity=(0.02, 0.0, 0.04))


@pytest.fixture
def bare(cli, clip, tmp_path):
    options = "--input", clip, "--fast", "--record", tmp_path / "bare", "--task", "Wave", "--operator", "Ada"
    assert cli("run", "no-robot", *options)[0] == 0
    return tmp_path / "bare/episode_00001.mcap"


def test_gloves_alone_make_a_take_that_holds_the_hands_and_replays(bare):
    ticks = list((episode := Episode(bare)).ticks())
    assert not episode.joint_names and sum(len(tick.samples) for tick in ticks) > 100 and api.replay(bare).identical


def test_such_a_take_moves_a_rig_as_the_same_hands_would_have_live(cli, bare, clip, tmp_path):
    before = bare.read_bytes()
    assert cli("retarget", bare.parent, "--rig", "nero-revo2", "-o", tmp_path / "new")[0] == 0
    assert cli("run", "nero-revo2", "--input", clip, "--fast", "--record", tmp_path / "live")[0] == 0
    new, live = (sent(tmp_path / name / "episode_00001.mcap") for name in ("new", "live"))
    assert np.ptp(live, axis=0).max() > 0.5 and abs(len(new) - len(live)) <= 1
    np.testing.assert_allclose(new[: len(live) - 1], live[:-1], atol=0.02)

    (row,) = api.report(tmp_path / "new")["episodes"]
    assert (row["kind"], row["task"], row["operator"]) == ("replayed", "Wave", "Ada")
    assert row["retargeted_from"].startswith("no-robot: episode_00001.mcap")
    assert api.replay(row["file"]).identical and bare.read_bytes() == before


def test_physics_repeats_a_success_or_denies_it(cli, demo_folder, tmp_path):
    take = demo_folder / "episode_00002.mcap"
    cli("retarget", take, "--rig", "nero-revo2", "-o", tmp_path / "same")
    cli("retarget", take, "--rig", "nero-revo2", "-o", tmp_path / "short", "--set", "mapping.gain=0.5")
    outcomes = [api.report(tmp_path / name)["episodes"][0]["outcome"] for name in ("same", "short")]
    assert outcomes == ["success", "failure"]


def test_a_take_from_one_rig_drives_another(cli, demo_folder, tmp_path):
    assert cli("retarget", demo_folder / "episode_00001.mcap", "--rig", "g1-upper", "-o", tmp_path)[0] == 0
    episode = Episode(path := tmp_path / "episode_00001.mcap")
    assert episode.info["rig"] == "g1-upper" and episode.info["retargeted_from"].startswith("nero-revo2: episode_00001")
    assert np.ptp(sent(path), axis=0).max() > 0.2 and api.replay(path).identical


def test_a_bad_file_is_named_and_the_rest_go_on(cli, bare, tmp_path):
    shutil.move(bare, bare.with_name("episode_00002.mcap"))
    bare.write_text("not an episode")
    code, text = cli("retarget", bare.parent, "--rig", "nero-revo2", "-o", tmp_path / "new")
    assert code == 2 and "episode_00001.mcap: " in text and len(list((tmp_path / "new").glob("*.mcap"))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rig", "nero-revo2", "-o", "bare"], "the old takes are here"),
        (["--rig", "nero-revo2", "--live", "-o", "new"], "Give only -o and --set"),
        (["--robot", "nero", "-o", "new"], "Use --rig RIG"),
    ],
)
def test_bad_options_are_explained(cli, bare, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    code, text = cli("retarget", bare, *options)
    assert code == 2 and message in text
