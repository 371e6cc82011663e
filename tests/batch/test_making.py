"""Planned motion played into episodes, and the folder of jobs that resumes."""

import os
from pathlib import Path

import numpy as np
import pytest

import kinecho as api
from kinecho.batch.making.jobs import EpisodeFolder, Job, Workshop
from kinecho.batch.making.pictures import Film
from kinecho.batch.making.player import PersonRows, PlannedTake, Player
from kinecho.episodes.provenance import Provenance
from kinecho.rig.rig import Rig
from kinecho.spatial.splines import smoothstep
from support.workshops import Scribbler, make_in_this_process

TICKS = 50


@pytest.fixture(scope="module")
def player():
    return Player(Rig.load("panda"))


def swing(rig, radians, kind="retargeted", **fields):
    """The first joint turns, while the source's clock runs at half speed."""
    q = np.tile(rig.home, (TICKS, 1))
    q[:, 0] += radians * smoothstep(np.linspace(0.0, 1.0, TICKS))
    tips = np.array([rig.assembly.model.pose(row, rig.tips["right"].link).flat() for row in q])
    source_t = 7.0 + 0.5 * rig.period_s * np.arange(TICKS)
    provenance = Provenance(kind=kind, source="/shifts/monday.npz", source_id="abc123", source_t=source_t)
    person = {"right": PersonRows(tips, None)}
    return PlannedTake(q=q, provenance=provenance, targets={"right": tips}, person=person, **fields)


@pytest.mark.slow
def test_a_safe_plan_passes_unchanged_and_its_episode_replays_and_knows_its_source(player, tmp_path):
    take = swing(player.rig, 0.5)
    played = player.record(take, tmp_path)
    episode = api.read_episode(played.path)
    np.testing.assert_array_equal(episode.sent[:TICKS], take.q)
    np.testing.assert_allclose(episode.source_t[:TICKS], take.provenance.source_t, atol=1e-6)
    np.testing.assert_array_equal(episode.hands["right"].wrist[:TICKS], take.targets["right"])
    assert episode.provenance.source == "/shifts/monday.npz" and api.replay(played.path).identical
    (row,) = api.report(tmp_path)["episodes"]
    assert (row["kind"], row["verdict"], row["clean_tick_pct"]) == ("replayed", "keep", 100.0)
    assert row["ik_error_mm_median"] < 1e-6 and row["task_done"] is None


@pytest.mark.slow
def test_the_guard_holds_back_a_plan_that_is_too_fast_and_physics_denies_a_task_that_is_not_done(player, tmp_path):
    played = player.record(swing(player.rig, 2.5, "generated", objects={}, outcome="success"), tmp_path)
    speeds = np.abs(np.diff(api.read_episode(played.path).sent, axis=0)) / player.rig.period_s
    assert (speeds <= player.rig.limits.max_speed + 1e-9).all() and played.clamped_ticks > TICKS / 2
    assert played.outcome == "failure" and not played.verdict.keep and played.ik_error_m > 0.005
    assert api.report(tmp_path)["episodes"][0]["kind"] == "generated"


def test_pictures_follow_the_slowed_clock_and_a_lost_one_stays_lost():
    times = [number / 10 for number in range(21) if number not in (10, 11, 12)]
    film = Film({"top": {"fps": 10}}, {"top": [(at_s, str(at_s).encode()) for at_s in times]})
    (camera,) = film.cameras(np.linspace(0.0, 2.0, 201), 0.02)
    frames = [frame for tick in range(201) for frame in camera.poll(tick * 20_000_000)]
    assert all(abs(float(frame.jpeg) - frame.captured_ns / 2e9) < 0.1 + 1e-9 for frame in frames)
    assert {21, 22, 23} <= set(range(41)) - {frame.number for frame in frames} <= {20, 21, 22, 23, 24}


def scribble(folder, rig, texts, *, basis="", overwrite=False, stop_after=None, **where):
    jobs = (Job(str(number), "source", basis, text) for number, text in enumerate(texts))
    with EpisodeFolder(folder, "test", overwrite=overwrite) as out:
        results = out.run(jobs, Workshop(rig, Scribbler), **where)
        done = [each for _, each in zip(range(stop_after or len(texts)), results, strict=False)]
        results.close()
    return done


def contents(folder):
    return [path.read_text() for path in sorted(Path(folder).glob("*.mcap"))]


def test_a_run_resumes_and_replaces_only_what_it_wrote(player, tmp_path, monkeypatch):
    make_in_this_process(monkeypatch)
    (tmp_path / "episode_00001.mcap").write_text("mine")
    scribble(tmp_path, player.rig, ["a", "", "b c"], stop_after=2)
    done = scribble(tmp_path, player.rig, ["a", "", "b c"])
    assert [each.skipped for each in done] == [True, True, False] and done[0].figures == {"words": 1}
    assert contents(tmp_path) == ["mine", "a", "b", "c"]
    (tmp_path / "episode_00002.mcap").write_text("edited")
    scribble(tmp_path, player.rig, ["x", "", "y"], basis="changed")
    assert contents(tmp_path) == ["mine", "edited", "y", "x"]
    with EpisodeFolder(tmp_path, "test") as out:
        with pytest.raises(api.InputError, match="another run"):
            EpisodeFolder(tmp_path, "test")
        out.retire("source", {"2"})
    assert contents(tmp_path) == ["mine", "edited", "y"]


@pytest.mark.slow
def test_a_job_that_kills_its_process_takes_no_other_with_it(player, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    done = scribble(tmp_path, player.rig, ["raise", "a", "crash"], workers=1)
    assert "fault in kinecho" in done[0].error and "crashed" in done[2].error and contents(tmp_path) == ["a"]
