import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from kinecho.cli import main
from kinecho.episodes.reader import Episode

LONGEST = {"test_drill", "test_tutorials", "test_train_grasp", "test_train_tracker"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # Or in a background job, children would ignore Ctrl-C.


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")
    parser.addoption("--exhaustive", action="store_true", help="run every test, with the cases that CI leaves out")


def pytest_collection_modifyitems(config, items):
    """Leave out what is too slow for this run, and begin with the longest files, so that no worker ends alone."""
    exhaustive = config.getoption("--exhaustive")
    slow = exhaustive or config.getoption("--slow")
    chosen = []
    left_out = []
    has_a_case = set()
    for item in items:
        is_later_case = item.get_closest_marker("slow_after_first") and item.function in has_a_case
        is_slow = is_later_case or item.get_closest_marker("slow")
        if (is_slow and not slow) or (item.get_closest_marker("exhaustive") and not exhaustive):
            left_out.append(item)
        else:
            chosen.append(item)
            has_a_case.add(item.function)
    config.hook.pytest_deselected(items=left_out)
    with_slow_tests = {item.path for item in chosen if item.get_closest_marker("slow")}
    items[:] = sorted(chosen, key=lambda item: (item.path.stem not in LONGEST, item.path not in with_slow_tests))


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and vendors' robot files, which the repository does not carry."""
    folder = Path(os.environ.get("KINECHO_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "robots").is_dir():
        pytest.skip(f"no real data at {folder}; set KINECHO_TEST_DATA")
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keep calibrations out of the user's own folder."""
    monkeypatch.setenv("KINECHO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path / "home" / "lerobot"))
    return tmp_path / "home"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("KINECHO_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"A skip counts as a failure here: {report.longrepr}"
    return report


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Return its exit code and all that it printed."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """Five scripted takes. Tests must not change them."""
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--fast", "--episodes", "5", "--seed", "11", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def calibration_file(tmp_path, demo_folder):
    """It fits emulated gloves whose seed is 11."""
    (path := tmp_path / "me.json").write_bytes(Episode(demo_folder / "episode_00001.mcap").files["calibration.json"])
    return path
