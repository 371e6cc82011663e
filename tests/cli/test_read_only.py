"""With an install and a home that cannot be written, commands work, or say once where they must write."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kinecho
from support.exports import save_take
from support.recordings import save_clip

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def obey_permissions():
    """Root may write anywhere, until it gives up that power for the programs that it starts."""
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """A copy of the package with no cache, a home, and a folder of takes."""
    root = tmp_path_factory.mktemp("locked")
    shutil.copytree(Path(kinecho.__file__).parent, root / "src/kinecho", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "home").mkdir()
    save_take(root / "takes")
    save_clip(root / "clip.npz", seconds=0.5)
    folders = [root, *filter(Path.is_dir, root.rglob("*"))]
    for folder in folders:
        folder.chmod(0o555)
    try:
        if subprocess.run(["touch", root / "home/x"], preexec_fn=obey_permissions, capture_output=True).returncode == 0:
            pytest.skip("this user cannot be kept from writing")
        yield root
    finally:
        for folder in folders:
            folder.chmod(0o755)


@pytest.fixture
def run(locked, tmp_path):
    (tmp_path / "tmp").mkdir()
    environment = {
        key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "NUMBA_", "KINECHO_"))
    }
    environment |= {"HOME": str(locked / "home"), "PYTHONPATH": str(locked / "src"), "TMPDIR": str(tmp_path / "tmp")}

    def run(*arguments, **variables):
        done = subprocess.run(
            [sys.executable, "-m", "kinecho", *map(str, arguments)],
            cwd=locked,
            env=environment | variables,
            preexec_fn=obey_permissions,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.mark.slow
def test_a_report_needs_no_cache_and_no_place_for_its_page(run):
    done = run("report", "takes", "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["total"]["episodes"] == 1
    assert "--html FILE" in done.stderr and "Compiling" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "label takes --redo",
        "export takes --to aloha -o dataset",
        "retarget clip.npz --robot gx11 -o motion.npz",
        "retarget takes --rig panda -o new",
        "report takes --csv rows.csv",
        "rig new nero",
        "demo --fast",
    ],
)
def test_a_command_that_must_write_says_so_before_its_work(run, command):
    done = run(*command.split())
    assert done.returncode == 2 and not done.stdout
    assert done.stderr.count("\n") == 1 and "cannot be written" in done.stderr


@pytest.mark.slow
def test_the_solver_runs_with_no_cache_leaves_no_code_in_a_shared_folder_and_names_the_cure(run, tmp_path):
    command = ("retarget", "clip.npz", "--robot", "gx11", "--method", "curl", "-o", tmp_path / "motion.npz")
    done = run(*command)
    assert done.returncode == 0 and "NUMBA_CACHE_DIR" in done.stdout and not any((tmp_path / "tmp").iterdir())
    first, second = (run(*command, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout for _ in range(2))
    assert "a minute, once" in first and "Compiling" not in second
