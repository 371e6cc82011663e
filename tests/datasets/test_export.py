"""What an export holds. The takes are made up, so the truth at any time is known."""

import shlex

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinecho.datasets import lerobot, stats
from kinecho.datasets.clips import cut
from kinecho.datasets.options import ExportOptions
from kinecho.datasets.streams import Stream, Streams
from kinecho.datasets.timing import Timing
from support.bench import RIGHT_HAND
from support.exports import COLOUR, TOP, every, read_columns, read_meta, read_video, save_take, time_shown, wave
from support.recordings import save_clip

LINE_ERROR = 1e-3
"""Of a straight line between two ticks of `wave`, up to 30 ms apart."""


@pytest.fixture
def export(cli, tmp_path):
    def run(*flags, to="lerobot"):
        code, text = cli("export", tmp_path / "takes", "--to", to, "-o", tmp_path / "out", *flags)
        assert code == 0, text
        return tmp_path / "out", text

    return run


@pytest.mark.parametrize(
    "fps", [pytest.param(10, marks=pytest.mark.slow), 30, pytest.param(50, marks=pytest.mark.slow)]
)
def test_rows_follow_real_times_however_uneven_the_ticks_and_frames(export, tmp_path, fps):
    rng = np.random.default_rng(0)
    ticks, frames = (np.r_[0, np.cumsum(rng.uniform(0.5, 1.5, round(3 / step)) * step)] for step in (0.02, 0.04))
    save_take(tmp_path / "takes", *TOP, ticks=ticks, frames=frames, delay_s=0.07)
    out, _ = export("--fps", fps, "--verdict", "any", "--delay", "top=0")
    rows, meta = read_columns(out), read_meta(out)
    t = rows["take_time_s"]
    np.testing.assert_allclose(np.diff(t), 1 / fps)
    np.testing.assert_allclose(rows["observation.state"], wave(t - 0.07), atol=LINE_ERROR)
    np.testing.assert_allclose(rows["action"][:-1], rows["observation.state"][1:], atol=3 * LINE_ERROR)
    np.testing.assert_allclose(meta["action_lead_s"], 0.07 - 1 / fps, atol=0.002)
    np.testing.assert_allclose(rows["observation.environment_state"][:, 0], 0.3 + 0.1 * wave(t)[:, 0], atol=1e-4)
    frames = frames[frames <= ticks[-1]]
    nearest = frames[np.abs(frames - t[:, None]).argmin(axis=1)]
    np.testing.assert_allclose([time_shown(image) for image in read_video(out, 0)], nearest, atol=0.0051)
    np.testing.assert_allclose(rows["frame_time_s.top"], nearest, atol=1e-6)
    np.testing.assert_allclose(rows["tick_time_s"], ticks[np.abs(ticks - t[:, None]).argmin(axis=1)], atol=1e-6)
    assert {meta["authorities"][code] for code in rows["authority"]} == {"teleoperation"}
    assert rows["following"].all() and np.allclose(rows["sample_age_s"], 0.007)


def test_without_compensation_the_action_is_what_was_sent_at_that_time(export, tmp_path):
    save_take(tmp_path / "takes", delay_s=0.07)
    out, _ = export("--no-compensate")
    np.testing.assert_allclose(read_columns(out)["action"], wave(every(0.02)), atol=1e-6)
    assert read_meta(out)["action_lead_s"] == [0.0] * 7


@pytest.mark.slow
def test_given_delays_come_before_measured_ones(export, tmp_path):
    save_take(tmp_path / "takes", *TOP)
    out, _ = export("--delay", "arm=0.1", "--delay", "arm/joint2=0.2", "--delay", "top=0.08")
    np.testing.assert_allclose(read_meta(out)["action_lead_s"], [0.06, 0.16, 0.06, 0.06, 0.06, 0.06, 0.06])
    rows = read_columns(out)
    np.testing.assert_allclose(rows["action"][:, 1], wave(rows["take_time_s"] - 0.16)[:, 1], atol=1e-6)
    np.testing.assert_allclose([time_shown(image) for image in read_video(out, 0)], rows["take_time_s"] + 0.08)


def test_takes_with_other_settings_get_delays_of_their_own(export, tmp_path):
    save_take(tmp_path / "takes", delay_s=0.03)
    save_take(tmp_path / "takes", "robots.arm.sim_delay_s=0.1", delay_s=0.13)
    out, text = export()
    for rows in (read_columns(out, 0), read_columns(out, 1)):
        np.testing.assert_allclose(rows["action"][:-1], rows["observation.state"][1:], atol=3 * LINE_ERROR)
    assert "arm 30 ms" in text and "arm 130 ms" in text


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("flaw", "stream"),
    [
        ({"ticks": every(0.02, without=(1.2, 1.6))}, "ticks"),
        ({"frames": every(0.04, without=(1.2, 1.6))}, "camera top"),
        ({"heard": lambda s: 1.101 if 1.1 < s < 1.59 else s}, "ticks"),
        ({"motion": lambda s: wave(s) * (np.nan if 1.21 < s < 1.57 else 1.0)}, "ticks"),
    ],
)
def test_a_gap_splits_the_episode_and_is_told(export, tmp_path, flaw, stream):
    save_take(tmp_path / "takes", *TOP, **flaw)
    out, text = export("--verdict", "any", "--no-compensate")
    assert f"episode_00001.mcap at 1 gap (in {stream} from 1.20 to 1.60 s), which left 2 episodes" in text
    assert [(x["take"], x["from_s"], x["until_s"]) for x in read_meta(out)["episodes"]] == [(0, 0, 1.2), (0, 1.6, 2.96)]
    assert time_shown(read_video(out, 1)[0]) == 1.6


def test_a_missed_frame_is_bridged_and_told_and_a_camera_that_dies_ends_the_episode(export, tmp_path):
    save_take(tmp_path / "takes", *TOP, frames=every(0.04, 2.01, without=(1.0, 1.08)))
    out, text = export("--verdict", "any", "--no-compensate")
    assert "Bridged 1 short gap" in text and "80 ms" in text and "in camera top from 2.00 to 2.96 s" in text
    assert [x["until_s"] for x in read_meta(out)["episodes"]] == [2.0]


@given(st.lists(st.floats(0.005, 0.4), min_size=2, max_size=60), st.integers(1, 60), st.floats(-0.3, 0.3))
def test_no_episode_reaches_into_or_across_a_gap(steps, fps, lead_s):
    t = np.cumsum(np.repeat(steps, [1 if step > 0.1 else 8 for step in steps]))
    piece = np.r_[0, np.cumsum(np.diff(t) > 0.100001)][:, None].astype(float)
    objects = np.zeros((len(t), 0, 7))
    streams = Streams(
        ticks=Stream(t, 0.02),
        sent=piece,
        measured=piece,
        objects=objects,
        scene_joints=piece,
        diagnostics={},
        cameras={},
    )
    for clip in cut(streams, Timing(fps, np.array([lead_s]), {}, {}), ExportOptions(to="lerobot")).clips:
        assert np.ptp([clip.columns["action"], clip.columns["observation.state"]]) < 1e-4


@pytest.mark.slow
def test_idling_is_trimmed_on_request_without_a_jump_and_then_costs_no_verdict(cli, export, tmp_path):
    def hesitant(s):
        return wave(np.interp(s, [1, 2, 5, 6], [1, 2, 2, 3]))

    save_take(tmp_path / "takes", *TOP, ticks=every(0.02, 7.0), motion=hesitant)
    code, text = cli("export", tmp_path / "takes", "--to", "lerobot", "-o", tmp_path / "out")
    assert code == 2 and "idling" in text and "--trim-idle" in text
    out, text = export("--trim-idle", "--delay", "top=0")
    rows = read_columns(out)
    t = rows["take_time_s"]
    assert t[0] > 0.7 and t[-1] < 6.3 and not ((t > 2.3) & (t < 4.7)).any() and "Trimmed 3.9 s" in text
    assert ((t > 0.99) & (t < 2.01)).sum() == ((t > 4.99) & (t < 6.01)).sum() == 26
    assert np.abs(np.diff(rows["observation.state"], axis=0)).max() < 0.4 * 3.3 / 25
    np.testing.assert_allclose([time_shown(image) for image in read_video(out, 0)], t, atol=1e-6)


def test_by_default_only_sound_successes_are_exported_after_corrections(cli, export, tmp_path):
    takes = tmp_path / "takes"
    paths = [
        save_take(takes, ticks=every(0.02, 1.0), outcome=outcome)
        for outcome in ("success", "failure", "unlabelled", "failure")
    ]
    paths += [save_take(takes, ticks=every(0.02, 2.1, without=(1.0, 1.5))) for _ in range(2)]
    assert cli("label", paths[3], "--outcome", "success", "--task", "Bow")[0] == 0
    assert cli("label", paths[5], "--keep")[0] == 0

    def exported(*flags):
        return [
            paths.index(tmp_path / take["file"]) for take in read_meta(export("--no-compensate", *flags)[0])["takes"]
        ]

    out, text = export()
    assert "00002.mcap: its outcome is failure. To export it, add --outcome failure." in text
    assert "00005.mcap: its verdict is redo: dropped frames at 1.0" in text
    assert pq.read_table(out / "meta/tasks.parquet")["task"].to_pylist() == ["Wave", "Bow"]
    assert exported() == [0, 3, 5]
    assert exported("--outcome", "failure", "--outcome", "unlabelled") == [1, 2]
    assert exported("--verdict", "redo") == [4]
    assert exported("--outcome", "any", "--verdict", "any") == list(range(6))


def test_unlabelled_takes_are_exported_where_none_has_a_label(export, tmp_path):
    save_take(tmp_path / "takes", outcome="unlabelled", task="")
    assert "(1 unlabelled)" in (text := export()[1]) and "--task TEXT" in text
    assert read_meta(export("--task", "Wave")[0])["takes"][0]["task"] == "Wave"


@pytest.mark.slow
def test_statistics_are_those_of_the_whole_dataset(export, tmp_path, monkeypatch):
    monkeypatch.setattr(lerobot, "EPISODES_PER_FILE", 2)
    for k in range(3):
        save_take(tmp_path / "takes", *TOP, ticks=every(0.02, 1.0), motion=lambda s, k=k: wave(s) + k)
    out, _ = export()
    noted, action = read_meta(out, "stats"), read_columns(out)["action"]
    assert noted.keys() == read_meta(out, "info")["features"].keys() and noted["action"]["count"] == [len(action)]
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(noted["action"][name], getattr(action, name)(axis=0))
    np.testing.assert_allclose(noted["action"]["q90"], np.quantile(action, 0.9, axis=0))
    pixels = np.concatenate([read_video(out, k) for k in range(3)]).reshape(-1, 3) / 255
    for name in ("mean", "std"):
        np.testing.assert_allclose(np.ravel(noted["observation.images.top"][name]), getattr(pixels, name)(0), atol=0.02)
    episodes = pq.read_table(out / "meta/episodes").to_pylist()
    assert [row["data/file_index"] for row in episodes] == [0, 0, 1]
    np.testing.assert_allclose(episodes[2]["stats/action/mean"], read_columns(out, 2)["action"].mean(axis=0))


def test_quantiles_stay_true_beyond_the_sample():
    summary, rows = stats.Stats(1), np.arange(20 * stats.MAX_SAMPLE)
    for part in np.array_split(rows, 57):
        summary.add(part)
    for percent in (1, 10, 50, 90, 99):  # Three standard errors of the median.
        assert summary.result()[f"q{percent:02d}"][0] / len(rows) == pytest.approx(percent / 100, abs=0.011)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("robot", ["simulated", "real"])
def test_aloha_files_pair_each_state_with_the_right_action_when_read_as_act_reads_them(export, tmp_path, robot):
    save_take(tmp_path / "takes", *TOP, delay_s=0.07, robot=robot)
    out, _ = export("--delay", "top=0", to="aloha")
    with h5py.File(out / "episode_0.hdf5") as file:
        action, qpos, qvel = (file[name][:] for name in ("action", "observations/qpos", "observations/qvel"))
        t, images = file["kinecho/take_time_s"][:], file["observations/images/top"]
        assert file.attrs["sim"] == (robot == "simulated") and file.attrs["task"] == "Wave"
        assert action.dtype == np.float32 and action.shape == file["observations/effort"].shape == (len(t), 7)
        assert images.dtype == np.uint8 and images.chunks == (1, 32, 96, 3)
        np.testing.assert_allclose([time_shown(image) for image in images], t, atol=0.0201)
        np.testing.assert_allclose(images[0, -4, 40], COLOUR, atol=3)
    rows = np.arange(1, len(t) - 1)
    np.testing.assert_allclose(action[rows - (robot == "real")], qpos[rows + 1], atol=3 * LINE_ERROR)
    np.testing.assert_allclose(qvel[rows], ((wave(t - 0.069) - wave(t - 0.071)) / 0.002)[rows], atol=0.005)


@pytest.mark.slow
def test_aloha_episodes_are_padded_only_on_request(export, tmp_path):
    for seconds in (2.0, 3.0):
        save_take(tmp_path / "takes", *TOP, ticks=every(0.02, seconds))
    assert "add --pad" in export(to="aloha")[1]
    out, _ = export("--pad", "--no-compensate", to="aloha")
    with h5py.File(out / "episode_0.hdf5") as file:
        assert file["kinecho/padding"][:].tolist() == [False] * 100 + [True] * 50
        assert (file["action"][100:] == file["action"][99]).all() and not file["observations/qvel"][100:].any()
        assert time_shown(file["observations/images/top"][149]) == 1.96


@pytest.mark.slow
def test_takes_without_a_robot_are_exported_once_they_are_retargeted_as_the_message_says(cli, export, tmp_path):
    clip, gloves = save_clip(tmp_path / "clip.npz", velocity=(0.0, 0.0, 0.02)), tmp_path / "my gloves"
    assert cli("run", "no-robot", "--input", clip, "--record", gloves, "--fast", "--task", "Grasp")[0] == 0
    code, text = cli("export", gloves, "--to", "lerobot", "-o", tmp_path / "out")
    assert code == 2 and "episode_00001.mcap" in text and not (tmp_path / "out").exists()
    command = shlex.split(text.split("`")[1])
    assert command == ["kinecho", "retarget", str(gloves), "--rig", "RIG", "-o", "OUT"]
    assert cli(*command[1:4], "nero-revo2", "-o", tmp_path / "takes")[0] == 0
    out, text = export()
    (take,), action = read_meta(out)["takes"], read_columns(out)["action"]
    assert take["retargeted_from"].startswith("no-robot: episode_00001.mcap") and take["task"] == "Grasp"
    assert "Retargeted from other takes: 1 take" in text and np.ptp(action[:, RIGHT_HAND], axis=0).max() > 0.3
