"""Takes replayed whole through another rig: those made with a robot, and with --live, those made with none."""

import shutil

import numpy as np
import pytest

import kinecho as api
from kinecho.cli import main
from kinecho.episodes.reader import Episode
from kinecho.policies.train.grasp.takes import read_takes
from support.recordings import save_clip


def sent(path):
    return np.array([tick.sent for tick in Episode(path).ticks()])


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save_clip(tmp_path_factory.mktemp("clip") / "clip.npz", velocity=(0.02, 0.0, 0.04))


@pytest.fixture(scope="module")
def recorded(clip):
    options = (
        "--input",
        str(clip),
        "--fast",
        "--record",
        str(clip.parent / "bare"),
        "--task",
        "Wave",
        "--operator",
        "Ada",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KINECHO_HOME", str(clip.parent / "home"))
        assert main(["run", "no-robot", *options]) == 0
    return clip.parent / "bare"


@pytest.fixture
def bare(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "bare") / "episode_00001.mcap"


@pytest.fixture
def twin(cli, bare, tmp_path):
    retarget(cli, bare, tmp_path / "new")
    return tmp_path / "new/episode_00001.mcap"


def test_gloves_alone_make_a_take_that_holds_the_hands_and_replays(bare):
    ticks = list((episode := Episode(bare)).ticks())
    assert not episode.joint_names and sum(len(tick.samples) for tick in ticks) > 100 and api.replay(bare).identical


@pytest.mark.slow
def test_such_a_take_moves_a_rig_as_the_same_hands_would_have_live(cli, bare, clip, tmp_path):
    before = bare.read_bytes()
    assert cli("retarget", bare.parent, "--rig", "nero-revo2", "--live", "-o", tmp_path / "new")[0] == 0
    assert cli("run", "nero-revo2", "--input", clip, "--fast", "--record", tmp_path / "live")[0] == 0
    new, live = (sent(tmp_path / name / "episode_00001.mcap") for name in ("new", "live"))
    assert np.ptp(live, axis=0).max() > 0.5 and abs(len(new) - len(live)) <= 1
    np.testing.assert_allclose(new[: len(live) - 1], live[:-1], atol=0.02)

    (row,) = api.report(tmp_path / "new")["episodes"]
    assert (row["kind"], row["task"], row["operator"]) == ("replayed", "Wave", "Ada")
    assert row["retargeted_from"].startswith("no-robot: episode_00001.mcap")
    assert api.replay(row["file"]).identical and bare.read_bytes() == before


@pytest.mark.slow
def test_physics_repeats_a_success_or_denies_it(cli, demo_folder, tmp_path):
    take = demo_folder / "episode_00002.mcap"
    cli("retarget", take, "--rig", "nero-revo2", "-o", tmp_path / "same")
    cli("retarget", take, "--rig", "nero-revo2", "-o", tmp_path / "short", "--set", "mapping.gain=0.5")
    outcomes = [api.report(tmp_path / name)["episodes"][0]["outcome"] for name in ("same", "short")]
    assert outcomes == ["success", "failure"]


@pytest.mark.slow
def test_a_take_from_one_rig_drives_another(cli, demo_folder, tmp_path):
    assert cli("retarget", demo_folder / "episode_00001.mcap", "--rig", "g1-upper", "-o", tmp_path)[0] == 0
    episode = Episode(path := tmp_path / "episode_00001.mcap")
    assert episode.info["rig"] == "g1-upper" and episode.info["retargeted_from"].startswith("nero-revo2: episode_00001")
    assert np.ptp(sent(path), axis=0).max() > 0.2 and api.replay(path).identical


@pytest.mark.slow
def test_a_bad_file_is_named_and_the_rest_go_on(cli, bare, tmp_path):
    shutil.move(bare, bare.with_name("episode_00002.mcap"))
    bare.write_text("not an episode")
    code, text = cli("retarget", bare.parent, "--rig", "nero-revo2", "--live", "-o", tmp_path / "new")
    assert code == 2 and "episode_00001.mcap: " in text and len(list((tmp_path / "new").glob("*.mcap"))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rig", "nero-revo2", "-o", "bare"], "the old takes are here"),
        (["--rig", "nero-revo2", "--tip", "link7", "-o", "new"], "Give only -o and --set"),
        (["--robot", "nero", "-o", "new"], "Use --rig RIG"),
    ],
)
def test_bad_options_are_explained(cli, bare, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    code, text = cli("retarget", bare, *options)
    assert code == 2 and message in text


def retarget(cli, folder, out, *options):
    code, text = cli("retarget", folder, "--rig", "nero-revo2", "--live", "-o", out, *options)
    assert code == 0, text
    return text


def verdicts(folder):
    return [(row["verdict"], row["task"]) for row in api.report(folder)["episodes"]]


@pytest.mark.slow
def test_a_rejection_carries_over_whenever_it_is_made_or_dropped(cli, bare, tmp_path):
    out = tmp_path / "new"
    cli("label", bare, "--redo")
    retarget(cli, bare.parent, out)
    assert api.report(out)["episodes"][0]["corrected"].keys() == {"keep"}
    code, text = cli("export", out, "--to", "aloha", "-o", tmp_path / "dataset")
    assert code == 2 and "as its label says" in text
    cli("label", bare, "--clear")
    retarget(cli, bare.parent, out)
    assert not api.report(out)["episodes"][0]["corrected"]
    cli("label", bare, "--redo", "--task", "Lift")
    retarget(cli, bare.parent, out)
    assert verdicts(out) == [("redo", "Lift")]


@pytest.mark.slow
def test_a_keep_excuses_only_the_faults_that_the_old_take_had(cli, demo_folder, tmp_path):
    take = shutil.copy(demo_folder / "episode_00002.mcap", tmp_path)
    cli("label", take, "--keep")
    retarget(cli, take, tmp_path / "same")
    assert "keep" in api.report(tmp_path / "same")["episodes"][0]["corrected"]
    assert "not carried over" in retarget(cli, take, tmp_path / "far", "--set", "mapping.gain=4")
    assert verdicts(tmp_path / "far")[0][0] == "redo"


@pytest.mark.slow
def test_a_second_run_adds_only_new_takes(cli, bare, clip, tmp_path):
    out = bare.parent / "new"
    retarget(cli, bare.parent, out)
    first = (out / "episode_00001.mcap").read_bytes()
    shutil.copy(bare, bare.with_name("z.mcap"))
    text = retarget(cli, bare.parent, out)
    assert "already done" in text and "z.mcap: it is a copy" in text
    cli("run", "no-robot", "--input", clip, "--fast", "--record", tmp_path / "tuesday")
    retarget(cli, tmp_path / "tuesday", out)
    assert len(verdicts(out)) == 2 and (out / "episode_00001.mcap").read_bytes() == first


@pytest.mark.slow
def test_other_settings_replace_a_twin_unless_a_person_has_labelled_it(cli, bare, tmp_path):
    twin = tmp_path / "new/episode_00001.mcap"
    retarget(cli, bare, twin.parent)
    first = sent(twin)
    retarget(cli, bare, twin.parent, "--set", "mapping.gain=0.5")
    assert len(verdicts(twin.parent)) == 1 and not np.allclose(sent(twin), first, atol=0.01)
    cli("label", twin, "--redo", "--task", "Mine")
    retarget(cli, bare, twin.parent, "--set", "mapping.gain=0.5")
    code, text = cli("retarget", bare, "--rig", "nero-revo2", "--live", "-o", twin.parent)
    assert code == 2 and "--overwrite" in text and verdicts(twin.parent) == [("redo", "Mine")]
    retarget(cli, bare, twin.parent, "--overwrite")
    assert [task for _, task in verdicts(twin.parent)] == ["Wave"] and np.array_equal(sent(twin), first)


@pytest.mark.slow
def test_a_take_and_its_twins_are_exported_once_and_rejected_together(cli, demo_folder, tmp_path):
    def exported(*flags):
        code, text = cli("export", takes, "--to", "aloha", "-o", tmp_path / "dataset", "--no-compensate", *flags)
        return len(list((tmp_path / "dataset").glob("*.hdf5"))) if code == 0 else 0, text

    (takes := tmp_path / "takes").mkdir()
    take = shutil.copy(demo_folder / "episode_00002.mcap", takes / "z.mcap")
    retarget(cli, take, takes / "twin")
    retarget(cli, takes / "twin", takes / "twin-of-twin")
    count, text = exported()
    assert count == 1 and text.count(f"it is the same take as {take}") == 2
    assert exported("--twins")[0] == 3
    cli("label", take, "--redo")
    assert exported("--twins")[0] == 0


@pytest.mark.slow
def test_a_grasp_is_learned_from_each_take_once_and_past_a_rejected_damaged_file(cli, demo_folder, tmp_path):
    takes = shutil.copytree(demo_folder, tmp_path / "takes")
    whole = read_takes(takes)
    shutil.copy(takes / "episode_00001.mcap", takes / "z.mcap")
    (takes / "damaged.mcap").write_text("Not an episode.")
    with pytest.raises(api.InputError, match="kinecho label"):
        read_takes(takes)
    cli("label", takes / "damaged.mcap", "--redo")
    read = read_takes(takes)
    assert read.scripted == sum(map(len, read.approaches.values())) == sum(map(len, whole.approaches.values()))
    assert read.left_out["copies of other takes"] == 1


def export_error(folder):
    with pytest.raises(api.InputError, match="nothing to export") as caught:
        api.export(folder, folder.with_name("dataset"), "aloha", compensate=False)
    return str(caught.value)


@pytest.mark.slow
def test_a_rejection_reaches_a_twin_that_cannot_be_made_again(cli, bare, twin):
    api.label(twin, task="Pinch")
    api.label(bare, keep=False, operator="Bo")
    code, text = cli("retarget", bare, "--rig", "nero-revo2", "--live", "-o", twin.parent)
    assert code == 2 and "labelled since" in text
    labels = api.read_episode(twin).labels
    assert (labels.keep, labels.task) == (False, "Pinch")


@pytest.mark.slow
def test_a_twins_own_rejection_outlasts_overwriting_and_other_labels_are_named_as_they_go(cli, bare, twin):
    api.label(twin, keep=False, task="Pinch")
    text = retarget(cli, bare, twin.parent, "--overwrite")
    assert "Redo, as its label says" in text and "dropped: task 'Pinch'" in text
    retarget(cli, bare, twin.parent)
    labels = api.read_episode(twin).labels
    assert (labels.keep, labels.task) == (False, "Wave")


@pytest.mark.slow
def test_a_take_that_is_rejected_later_keeps_its_twin_out_of_an_export_unasked(cli, bare, twin):
    api.label(bare, keep=True)
    retarget(cli, bare, twin.parent)
    assert api.read_episode(twin).labels.keep and api.report(twin)["total"]["kept"] == 1
    api.label(bare, keep=False)
    assert f"retargeted from {bare}, which is labelled redo" in export_error(twin.parent)
    assert api.report(twin)["total"]["losses"] == {"overruled": 1}
    api.label(twin, keep=True)
    assert api.report(twin)["total"]["kept"] == 1


@pytest.mark.slow
def test_another_take_in_the_old_ones_place_does_not_reject_its_twin(cli, bare, clip, twin):
    bare.unlink()
    assert cli("run", "no-robot", "--input", clip, "--fast", "--record", bare.parent)[0] == 0
    api.label(bare, keep=False)
    assert api.report(twin)["total"]["kept"] == 1
