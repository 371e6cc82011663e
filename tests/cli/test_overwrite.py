"""A command replaces only its own earlier output, unless told to, and never an input."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from kinecho.batch.corpus.record import RECORD, Record, basis_of
from kinecho.cli import train
from kinecho.cli.emulate_robots import Common
from kinecho.retarget.motion import Motion
from support.corpora import read_figures, save_walk, solve_in_this_process
from support.exports import save_take
from support.humanoids import write_humanoid
from support.recordings import save_clip, save_track, track_rows

RELEASED = Path(__file__).parents[1] / "formats/v1"
HAND = ("--robot", "gx11")
BODY = ("retarget", "walk.bvh", "--robot", "g1", "--method", "frame")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """A corpus is solved in this process, which is quicker than starting others."""
    solve_in_this_process(monkeypatch)
    monkeypatch.chdir(tmp_path)
    save_clip("clip.npz", seconds=0.5)
    save_walk("walk.bvh", 1.0)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and RECORD not in path.name}


@pytest.fixture
def refused(cli):
    """Run a command that must give one message, do no work, and change nothing."""

    def run(*arguments):
        before = contents()
        code, text = cli(*arguments)
        assert code == 2 and text.startswith("kinecho: ") and text.count("\n") == 1, text
        assert contents() == before
        return text

    return run


@pytest.fixture
def days():
    for day, seconds in (("monday", 0.5), ("tuesday", 0.6)):
        Path(day).mkdir()
        save_clip(f"{day}/take1.npz", seconds=seconds)


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    "command",
    [
        "retarget",
        "report",
        "export",
        "track",
        "refine",
        "calibrate",
        "label",
        "demo",
        "run",
        "emulate nero",
        "emulate rig",
        "rollout",
        "rig new",
        "train act",
        "train grasp",
        "train elbow",
        "setup mediapipe",
    ],
)
def test_every_command_that_writes_has_the_option(cli, command):
    assert "--overwrite" in cli(*command.split(), "--help")[1]


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    "command",
    [
        ("retarget", "clip.npz", *HAND, "-o"),
        ("retarget", "clip.npz", *HAND, "-o", "out.npz", "--save-map"),
        (*BODY, "--format", "mjlab", "-o"),
        (*BODY, "--format", "unitree", "-o"),
        ("report", "takes", "--no-html", "--csv"),
        ("report", "takes", "--html"),
        ("track", "walk.npz", "-o"),
        ("train", "elbow", "walk.bvh", "-o"),
    ],
    ids=lambda command: " ".join(map(str, (command[0], *command[-3:])))[:60],
)
def test_a_raw_clip_is_replaced_only_on_request_and_a_commands_own_output_always(cli, refused, command):
    save_take(Path("takes"))
    if "walk.npz" in command:
        cli(*BODY, "-o", "walk.npz")
    raw = save_clip(Path("raw.npz")).read_bytes()
    assert "--overwrite" in refused(*command, "raw.npz")
    assert cli(*command, "raw.npz", "--overwrite")[0] != 2 and Path("raw.npz").read_bytes() != raw
    assert cli(*command, "raw.npz")[0] != 2


def test_an_episode_and_a_users_own_motion_are_not_taken_for_outputs(refused):
    np.savez("mine.npz", version=1, t=[0.0], joint_names=["a"], q=[[0.0]])
    Path("link.npz").symlink_to("nowhere")
    for target in (save_take(Path("takes")), "mine.npz", "link.npz"):
        assert "left alone" in refused("retarget", "clip.npz", *HAND, "-o", target)


@pytest.mark.slow
def test_an_output_of_another_kind_or_another_command_is_left_alone(cli, refused):
    assert cli(*BODY, "-o", "ours.npz")[0] == cli(*BODY, "--format", "mjlab", "-o", "theirs.npz")[0] == 0
    shutil.copy("ours.npz", "other.npz")
    cli("track", "ours.npz", "-o", "tracked.npz")
    refused(*BODY, "--format", "mjlab", "-o", "ours.npz")
    refused(*BODY, "--format", "beyondmimic", "-o", "theirs.npz")
    refused(*BODY, "-o", "theirs.npz")
    refused(*BODY, "-o", "tracked.npz")
    refused("track", "ours.npz", "-o", "other.npz")


def test_no_input_is_replaced_even_on_request(cli, refused):
    write_humanoid(robot := Path("robot.xml"))
    Path("part.xml").write_text("<mujoco/>")
    robot.write_text(robot.read_text().replace("<worldbody>", '<include file="part.xml"/><worldbody>'))
    shutil.copy(RELEASED / "elbow.npz", "elbow.npz")
    shutil.copy(RELEASED / "humanoid-motion.npz", "motion.npz")
    Path("map.toml").write_text("skip_frames = 1")
    Path("alias").symlink_to(".")
    take = save_take(Path("takes"))
    for command in (
        ("retarget", "clip.npz", *HAND, "-o", "alias/clip.npz"),
        ("retarget", "walk.bvh", "--robot", robot, "-o", "part.xml"),
        ("retarget", "clip.npz", "--robot", "nero", "--set", "weights=elbow.npz", "-o", "elbow.npz"),
        (*BODY, "-o", "out.npz", "--map", "map.toml", "--save-map", "map.toml"),
        ("track", "motion.npz", "-o", "alias/motion.npz"),
        ("track", "motion.npz", "--robot", robot, "-o", robot),
        ("rig", "new", robot, "-o", robot),
        ("export", "takes", "--to", "aloha", "-o", "takes"),
        ("export", "takes", "--to", "aloha", "-o", "."),
    ):
        assert "input" in refused(*command, "--overwrite"), command
    refused("report", "takes", "--csv", take, "--overwrite")


def test_an_empty_file_holds_nothing_and_a_pipe_is_never_replaced(cli, refused):
    Path("empty.npz").touch()
    os.mkfifo("pipe")
    assert cli("retarget", "clip.npz", *HAND, "-o", "empty.npz")[0] == 0
    refused("retarget", "clip.npz", *HAND, "-o", "pipe", "--overwrite")
    assert Path("pipe").is_fifo()


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("retarget", "clip.npz", *HAND, "-o", "out.npz", "--save-map", "map.toml"), "map.toml"),
        (("report", "takes", "--csv", "rows.csv"), "rows.csv"),
        (("retarget", "monday", *HAND, "-o", "out"), "out/figures.csv"),
    ],
)
def test_a_file_that_was_edited_by_hand_is_the_users(cli, refused, days, command, name):
    save_take(Path("takes"))
    assert cli(*command)[0] == cli(*command)[0] == 0
    with Path(name).open("a") as file:
        file.write("# Checked by Ada.\n")
    assert name in refused(*command)
    assert cli(*command, "--overwrite")[0] == 0 and b"Ada" not in Path(name).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("first", ["monday", "monday/take1.npz"])
@pytest.mark.parametrize("second", ["tuesday", "tuesday/take1.npz"])
def test_two_days_takes_of_one_name_do_not_replace_each_other(cli, refused, days, first, second):
    Path("out").mkdir()
    assert cli("retarget", first, *HAND, "-o", "out")[0] == 0
    assert "monday/take1.npz" in refused("retarget", second, *HAND, "-o", "out")
    assert cli("retarget", first, *HAND, "-o", "out", "--method", "vector")[0] == 0
    assert cli("retarget", second, *HAND, "-o", "out", "--overwrite")[0] == 0
    assert len(Motion.load("out/take1.npz").t) == 36
    assert "tuesday/take1.npz" in refused("retarget", first, *HAND, "-o", "out")


@pytest.mark.slow_after_first
@pytest.mark.parametrize("given", ["inbox", "inbox/take1.npz"])
@pytest.mark.parametrize("flag", ["--redo", "--overwrite"])
def test_two_days_takes_that_pass_through_one_path_do_not_replace_each_other(cli, refused, days, given, flag):
    Path("out").mkdir()
    shutil.copytree("monday", "inbox")
    command = ("retarget", given, *HAND, "-o", "out")
    assert cli(*command)[0] == 0
    shutil.copy("monday/take1.npz", "inbox")  # Only its time changes.
    assert cli(*command)[0] == 0
    shutil.copy("tuesday/take1.npz", "inbox")
    assert "inbox/take1.npz, which has changed since" in refused(*command)
    assert cli(*command, flag)[0] == 0 and len(Motion.load("out/take1.npz").t) == 36


def test_a_corpus_replaces_no_raw_clip_and_no_table_of_the_users(refused, days):
    assert "tuesday/take1.npz" in refused("retarget", "monday", *HAND, "-o", "tuesday", "--redo")
    Path("out").mkdir()
    Path("out/figures.csv").write_text("height,weight\n")
    assert "figures.csv" in refused("retarget", "monday", *HAND, "-o", "out")


def test_a_corpus_resumes_after_both_folders_have_been_copied(cli, days):
    cli("retarget", "monday", *HAND, "-o", "out")
    shutil.copytree("monday", "moved", copy_function=shutil.copy)
    shutil.copytree("out", "moved-out", copy_function=shutil.copy)
    assert cli("retarget", "moved", *HAND, "-o", "moved-out")[0] == 0
    assert list(read_figures("moved-out")) == ["moved/take1.npz"]


def test_a_motion_that_a_killed_run_had_not_yet_recorded_is_its_own(cli, refused, days):
    with closing(Record(Path("out"))) as record:
        record.begin(Path("out/take1.npz"), basis_of("", Path("monday/take1.npz")))
    cli("retarget", "monday/take1.npz", *HAND, "-o", "out/take1.npz")
    refused("retarget", "tuesday", *HAND, "-o", "out")
    assert cli("retarget", "monday", *HAND, "-o", "out")[0] == 0


@pytest.mark.slow
def test_the_first_releases_outputs_are_replaced_only_where_they_show_what_they_are(cli, refused, days):
    for name in ("motion.npz", "arm-motion.npz", "hand-map.toml"):
        shutil.copy(RELEASED / name, name)
    assert cli("retarget", "clip.npz", *HAND, "-o", "motion.npz")[0] == 0
    assert cli("retarget", "clip.npz", *HAND, "-o", "arm-motion.npz")[0] == 0
    refused("retarget", "clip.npz", *HAND, "-o", "motion.npz", "--save-map", "hand-map.toml")

    cli("retarget", "monday", *HAND, "-o", "out")
    with closing(sqlite3.connect(Path("out", RECORD))) as db:
        db.executescript("DROP TABLE IF EXISTS receipts; DROP TABLE IF EXISTS solving;")
    refused("retarget", "tuesday", *HAND, "-o", "out")
    assert "already done: 1" in cli("retarget", "monday", *HAND, "-o", "out")[1]
    shutil.copy("tuesday/take1.npz", "monday")
    assert "has changed since" in refused("retarget", "monday", *HAND, "-o", "out")
    assert cli("retarget", "monday", *HAND, "-o", "out", "--redo")[0] == 0


def test_a_map_that_cannot_be_saved_is_not_passed_over_in_silence(cli):
    save_track("track.csv", track_rows(0.2))
    text = cli(
        "retarget", "track.csv", "--robot", "nero", "--live", "--tip", "link7", "-o", "a.npz", "--save-map", "m"
    )[1]
    assert "Nothing is saved to m" in text


@pytest.mark.slow
def test_a_rig_is_replaced_only_on_request(cli, refused):
    Path("rig.toml").write_text("# Mine.")
    assert "--overwrite" in refused("rig", "new", "nero")
    assert cli("rig", "new", "nero", "--overwrite")[0] == 0 and "[robots.arm]" in Path("rig.toml").read_text()


@pytest.mark.slow
def test_a_calibration_is_refused_a_place_before_anyone_moves(refused, monkeypatch):
    def no_page(*_, **__):
        raise LookupError("It went on to the page.")

    monkeypatch.setattr("kinecho.ui.operator.page.Page", no_page)
    command = ("calibrate", "nero-revo2", "--input", "rokoko://127.0.0.1:9", "--out")
    for name in ("servos.json", "calibration.json"):
        shutil.copy(RELEASED / name, name)
    for target in ("clip.npz", "servos.json", "clip.npz/me.json"):
        refused(*command, target)
    for arguments in (["calibration.json"], ["clip.npz", "--overwrite"]):
        with pytest.raises(LookupError):
            refused(*command, *arguments)


@pytest.mark.parametrize(
    "command",
    [
        "emulate nero --status",
        "emulate rig nero-revo2 --status",
        "run nero-revo2 --input rokoko://127.0.0.1:9 --calibrate --calibration",
    ],
)
def test_no_status_and_no_calibration_takes_the_place_of_a_clip(refused, command):
    assert "--overwrite" in refused(*command.split(), "clip.npz")


def test_an_earlier_status_file_is_an_emulators_own():
    Common(status=Path(shutil.copy(RELEASED / "emulator-status.json", "."))).check_status()


def test_a_dataset_with_other_files_is_replaced_on_request_and_no_other_folder_is(cli, refused, days):
    take = save_take(Path("takes"))
    export = ("export", "takes", "--to", "aloha", "-o")
    cli(*export, "out")
    Path("out/notes.txt").write_text("Mine.")
    assert "--overwrite" in refused(*export, "out")
    shutil.copy(take, "out")
    assert "holds episodes" in refused(*export, "out", "--overwrite")
    Path("out", take.name).unlink()
    assert cli(*export, "out", "--overwrite")[0] == 0 and not Path("out/notes.txt").exists()
    assert "only a dataset" in refused(*export, "monday", "--overwrite")


def test_a_policy_is_replaced_only_on_request_and_the_other_python_is_told(cli, refused, days, monkeypatch):
    passed = []
    monkeypatch.setattr(train, "find_python", lambda *_: Path("python"))
    monkeypatch.setattr(train, "run_in", lambda _, arguments: passed.append(arguments) or 0)
    shutil.copytree(RELEASED / "policy", "policy")
    for command in (("train", "act", "monday", "-o", "policy"), ("train", "grasp", "monday", "-o", "clip.npz")):
        assert "--overwrite" in refused(*command)
        assert cli(*command, "--overwrite")[0] == 0 and "--overwrite" in passed.pop()
    refused("train", "act", "monday", "-o", "tuesday", "--overwrite")
    assert "input" in refused("train", "act", "policy/policy.json", "-o", "policy", "--overwrite")


def test_mediapipe_is_not_installed_into_a_users_environment(cli, monkeypatch):
    monkeypatch.setattr("subprocess.run", lambda *_, **__: pytest.fail("It began to install."))
    Path("mine").mkdir()
    Path("mine/pyvenv.cfg").write_text("home = /usr/bin")
    code, text = cli("setup", "mediapipe", "--at", "mine")
    assert code == 2 and "--overwrite" in text and len(list(Path("mine").iterdir())) == 1


def test_another_recordings_labels_are_replaced_only_on_request(cli, refused):
    take = save_take(Path("takes"))
    sidecar = shutil.copy(RELEASED / "labels.json", take.with_suffix(".labels.json"))
    refused("label", take, "--redo")
    assert cli("label", take, "--redo", "--overwrite")[0] == cli("label", take, "--task", "Lift", "--overwrite")[0] == 0
    assert json.loads(sidecar.read_text())["keep"] is False
