"""Labels are corrected beside an episode, which never changes."""

import json
import shutil
from pathlib import Path

import pytest

import kinecho
from support.takes import Take


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    return Take(folder).move(0.8).end().path, Take(folder).wait(0.2).end("failure").path


@pytest.fixture
def takes(recorded, tmp_path):
    """One to keep, and one to redo."""
    return [Path(shutil.copy(path, tmp_path)) for path in recorded]


def test_the_call_returns_each_episodes_labels_and_names_a_damaged_one(takes, tmp_path):
    (result,) = kinecho.label(str(takes[0]), task="Pour", keep=False)
    assert (result.path, result.labels.task, result.labels.keep, result.damage) == (takes[0], "Pour", False, None)
    takes[1].write_text("no episode")
    first, second = kinecho.label(tmp_path)
    assert first == result and second.labels is None and "not an MCAP" in second.damage.cause


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"outcome": "fine"}, "'success', 'failure'"),
        ({"keep": "redo"}, "at keep"),
        ({"task": 3}, "at task"),
        ({"clear": "no"}, "neither True nor False"),
    ],
)
def test_a_wrong_argument_to_the_call_changes_nothing(takes, tmp_path, keywords, words):
    with pytest.raises(kinecho.InputError, match=words):
        kinecho.label(takes, **keywords)
    assert sorted(tmp_path.iterdir()) == takes


def test_corrections_add_up_reach_the_report_and_can_be_dropped(takes, tmp_path, cli):
    before, original = [(path.read_bytes(), path.stat().st_mtime_ns) for path in takes], kinecho.report(tmp_path)
    assert cli("label", *takes, "--task", "-1 «cup»\n", "--operator", "Søren")[0] == 0
    assert cli("label", takes[0], "--redo")[0] == 0
    code, text = cli("label", takes[1], "--keep", "--outcome", "success")
    assert code == 0 and "success, keep, by 'Søren'" in text
    report = kinecho.report(tmp_path)
    first, second = report["episodes"]
    assert (first["verdict"], first["cause"], first["task"]) == ("redo", "overruled", "-1 «cup»\n")
    assert (second["verdict"], second["outcome"], second["findings"][0]["cause"]) == ("keep", "success", "idling")
    assert second["corrected"] == {"outcome": "failure", "task": "Wave", "operator": "ada", "keep": False}
    assert report["operators"]["Søren"]["losses"] == {"overruled": 1}
    assert "Redo, by a later label" in cli("report", tmp_path, "--no-html")[1]
    assert cli("label", tmp_path, "--clear")[0] == 0 and kinecho.report(tmp_path) == original
    assert sorted(tmp_path.iterdir()) == list(takes)
    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in takes] == before


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: text[:-9], "not valid JSON"),
        (lambda text: "", "empty"),
        (lambda text: "[]", "dictionary"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "format version 3"),
        (lambda text: text.replace("outcome", "outcom"), "Did you mean 'outcome'"),
        (lambda text: text.replace("aborted", "great"), "at outcome"),
    ],
)
def test_a_damaged_sidecar_is_named_and_left_as_it_is(takes, tmp_path, cli, spoil, said):
    cli("label", takes[0], "--outcome", "aborted")
    sidecar = tmp_path / "episode_00001.labels.json"
    sidecar.write_text(spoilt := spoil(sidecar.read_text()))
    for command in (("report", tmp_path), ("label", *takes[::-1], "--keep")):
        code, text = cli(*command)
        assert code == 2 and sidecar.name in text and said in text
    assert sidecar.read_text() == spoilt and not (tmp_path / "episode_00002.labels.json").exists()
    assert [row["outcome"] for row in kinecho.report(tmp_path)["episodes"]] == ["success", "failure"]
    assert cli("label", takes[0], "--clear", "--keep")[0] == 0 and "outcome" not in json.loads(sidecar.read_text())


def test_labels_never_pass_to_another_take(takes, tmp_path, cli):
    cli("label", *takes, "--outcome", "aborted")
    shutil.move(takes[1], takes[0])
    code, text = cli("report", tmp_path)
    assert code == 2 and "episode_00001.labels.json: these labels were made for another recording" in text
    assert "episode_00002.labels.json: no episode has these labels" in text
    assert Take(tmp_path).end().path.name == "episode_00003.mcap"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--keep"],
        ["episode_00001.mcap", "--keep", "--redo"],
        ["episode_00001.mcap", "missing.mcap", "--keep"],
        ["episode_00001.mcap", "--outcome", "fine"],
        ["episode_00001.mcap", "--task", "x" * 20_000],
        ["episode_00001.mcap", "--task", "\udcff"],
    ],
)
def test_bad_arguments_change_nothing(takes, tmp_path, cli, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    assert cli("label", *arguments)[0] == 2 and not list(tmp_path.glob("*.json"))
