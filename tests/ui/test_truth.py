"""What the page, the terminal and the headset say of a take or a calibration is what is on the disk."""

import errno
import os
import threading
from contextlib import closing

import pytest

from kinecho.base.errors import InputError
from kinecho.episodes import recorder as recording
from kinecho.episodes.writer import EpisodeWriter
from kinecho.human.calibration.stored import Calibration
from kinecho.human.calibration.wizard import CalibrationResult, Wizard
from kinecho.human.samples import Action
from kinecho.ui.operator import calibrating
from kinecho.ui.operator.keys import KEYS
from support.bench import calibration
from support.pages import Served, Watched, status_where
from support.processes import wait_for
from support.takes import Take


@pytest.fixture
def recorded(tmp_path):
    with closing(Watched(tmp_path)) as watched:
        yield watched


def disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_take_without_a_folder_is_not_shown_as_recording():
    watched = Watched()
    watched.run(3, Action.START)
    assert not watched.headset_shows_recording
    assert "--record" in watched.takes["unwritten"]
    assert "Take 1 started. It is not being recorded: add --record DIR." in watched.said


@pytest.mark.parametrize("failing", ["write", "__init__"])
def test_a_full_disk_shows_for_that_take_and_not_for_the_next(recorded, monkeypatch, failing):
    with monkeypatch.context() as full:
        full.setattr(EpisodeWriter, failing, disk_full)
        recorded.run(3, Action.START)
        wait_for(lambda: recorded.loop.recorder.failures)
    recorded.run(1)
    assert not recorded.headset_shows_recording
    assert "No space left" in recorded.takes["unwritten"]
    recorded.run(1, Action.SUCCESS)
    wait_for(lambda: any("not saved whole" in text for text in recorded.said))
    recorded.run(3, Action.START)
    assert recorded.headset_shows_recording and not recorded.takes["unwritten"]


def test_a_take_that_left_no_file_is_not_given_the_verdict_of_the_one_before(recorded):
    recorded.run(3, Action.START)
    recorded.run(1, Action.SUCCESS)
    wait_for(lambda: recorded.takes["last"])
    recorded.loop.recorder._create = disk_full
    recorded.run(3, Action.START)
    wait_for(lambda: recorded.takes["failures"])
    assert recorded.takes["last"] is None


def test_a_stuck_disk_shows_until_it_has_caught_up(recorded, monkeypatch):
    unstuck, write = threading.Event(), EpisodeWriter.write
    monkeypatch.setattr(EpisodeWriter, "write", lambda *args: unstuck.wait() and write(*args))
    try:
        recorded.run(95, Action.START)
        assert recorded.headset_shows_recording
        recorded.run(10)
        assert not recorded.headset_shows_recording
        assert "Take 1 is not being written: the disk cannot keep up." in recorded.said
    finally:
        unstuck.set()
    wait_for(lambda: not recorded.takes["unwritten"])


@pytest.mark.slow
def test_data_that_the_system_lost_is_reported_though_the_last_sync_passes(tmp_path, monkeypatch):
    take, syncs, sync = Take(tmp_path).move(1.0), [], os.fsync

    def fail_once(descriptor):
        syncs.append(descriptor)
        if len(syncs) == 1:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        sync(descriptor)

    monkeypatch.setattr(recording.os, "fsync", fail_once)
    wait_for(lambda: len(syncs) > 1)
    assert take.end().outcome == "interrupted"


@pytest.mark.slow_after_first
@pytest.mark.parametrize("writable", [True, False])
def test_the_page_says_calibrated_only_once_the_file_is_saved(tmp_path, monkeypatch, writable):
    served, wizard, save, phases = Served(), Wizard("ada"), Calibration.save, []
    folder = tmp_path / "calibrations"
    if not writable:
        folder.write_text("A file is in the folder's place.")

    def pass_at_once(*_):
        wizard.outcome = CalibrationResult(calibration(), notes=["All is well."])
        return wizard.outcome

    def slow_save(*args):
        phases.append(status_where(control, lambda status: status.get("done") == len(wizard.steps))["phase"])
        save(*args)

    monkeypatch.setattr(calibrating, "run_wizard", pass_at_once)
    monkeypatch.setattr(Calibration, "save", slow_save)
    with closing(served.page), served.socket() as control:
        if writable:
            calibrating.calibrate_and_store(wizard, served, served.page, KEYS, folder / "ada.json")
        else:
            with pytest.raises(InputError):
                calibrating.calibrate_and_store(wizard, served, served.page, KEYS, folder / "ada.json")
        last = status_where(control, lambda status: status["phase"] != "calibrating")
    assert phases == ["calibrating"]
    assert last["phase"] == ("calibrated" if writable else "failed")
    assert ("could not be saved" in last["prompt"]) != writable
