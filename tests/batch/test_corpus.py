import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

from kinecho.base import tables
from kinecho.batch.corpus import bundle as bundle_module
from kinecho.batch.corpus.batch import run_batch
from kinecho.batch.corpus.bundle import JobBundle
from kinecho.batch.corpus.plan import Plan
from kinecho.batch.corpus.record import RECORD, Record
from kinecho.batch.corpus.replacing import Replacing
from kinecho.batch.jobs.dispatcher import Dispatcher
from kinecho.batch.jobs.job import JobResult
from kinecho.batch.jobs.request import Request
from kinecho.retarget.arm.network import SHIPPED, ElbowNetwork
from kinecho.retarget.motion import Motion
from support.corpora import inject_faults, read_figures, save_amass, save_walk, solve_in_this_process
from support.humanoids import write_humanoid
from support.processes import kinecho, read_until
from support.recordings import hand_keypoints, save_track, track_rows

G1 = ("retarget", "clips", "--robot", "g1", "-o", "out")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def solved(monkeypatch):
    return solve_in_this_process(monkeypatch)


def files(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file() and RECORD not in p.name)


def test_clips_of_one_name_are_kept_apart_and_text_beside_them_is_passed_over(cli, solved):
    for name in ("a/walk.bvh", "a/deep/walk.bvh", "a/twin.bvh", "a/figures.bvh", "b/walk.bvh", "a/.hidden/walk.bvh"):
        save_walk(name, 1.0)
    save_amass("a/twin.npz"), Path("a/LICENSE.txt").write_text("Free."), Path("a/deep/up").symlink_to("..")
    code, text = cli("retarget", "a", "b", "a/twin.bvh", "--robot", "g1", "-o", "out", "--format", "unitree")
    assert code == 0 and "no whole body: 1" in text and text.count("is a humanoid") == 1 and len(solved) == 6
    names = ["a/figures", "a/twin.bvh", "a/twin.npz", "a/walk", "b/walk", "deep/walk", "figures"]
    assert files("out") == [f"{name}.csv" for name in names]
    row = read_figures("out")["b/walk.bvh"]
    assert (row["output"], row["verdict"], row["frames"]) == ("b/walk.csv", "keep", "31") and float(row["limb_deg"]) > 0


@pytest.mark.slow
def test_only_what_has_changed_is_done_again(cli, solved):
    write_humanoid(robot := Path("robot.xml"), arms=False), Path("map.toml").write_text("skip_frames = 1")
    save_walk("clips/a.bvh", 1.0), save_walk("clips/b.bvh", 1.0)

    def redone(*flags):
        solved.clear()
        code, text = cli("retarget", "clips", "--robot", robot, "-o", "out", "--map", "map.toml", *flags)
        assert code == 0 and len(read_figures("out")) == 2 and ("--redo" in text) == (len(solved) < 2)
        return "".join(sorted(Path(clip).stem for clip in solved))

    assert (redone(), redone("--workers", 1), redone("--redo"), redone("--save-map", "new.toml")) == (
        "ab",
        "",
        "ab",
        "a",
    )
    save_walk("clips/b.bvh", 1.5)
    assert redone("--overwrite") == "b"
    Path("out/a.npz").write_bytes(b"cut short")
    assert redone() == "a"
    Path("map.toml").write_text("skip_frames = 2")
    assert redone() == "ab"
    robot.write_text(robot.read_text().replace("-2.6 2.6", "-2.5 2.5"))
    assert (redone(), redone("--live")) == ("ab", "ab")


@pytest.mark.slow
@pytest.mark.parametrize("out", ["tracks", "tracks/motions"])
def test_earlier_outputs_are_never_taken_for_inputs(cli, solved, out):
    Path("tracks").mkdir(), save_track("tracks/a.csv", track_rows(0.2))
    arm = ("--robot", "nero", "--tip", "link7", "--live")
    cli("retarget", "tracks/a.csv", *arm, "-o", "tracks/single.npz")
    for folder in (out, out, "elsewhere"):
        assert cli("retarget", "tracks", *arm, "-o", folder, "--redo")[0] == 0
    assert solved == ["tracks/a.csv"] * 3 and read_figures(out)["tracks/a.csv"]["on_target_pct"] == "100"


@pytest.mark.slow
def test_a_clip_saved_over_an_earlier_output_is_an_input_and_is_not_written_over(cli, solved):
    save_walk("clips/a.bvh", 1.0)
    cli(*G1[:-1], "clips")
    before = Path(save_amass("clips/a.npz")).read_bytes()
    assert cli(*G1[:-1], "clips")[0] == 0 and Path("clips/a.npz").read_bytes() == before
    assert files("clips") == ["a.bvh", "a.bvh.npz", "a.npz", "a.npz.npz", "figures.csv"]
    assert [row["output"] for row in read_figures("clips").values()] == ["a.bvh.npz", "a.npz.npz"]
    assert Path("clips/figures.csv").read_text().count("a.bvh,") == 1


@pytest.mark.slow
def test_users_text_stays_text_in_a_spreadsheet_and_a_mended_clip_loses_its_failure(cli, solved):
    names = ["=1+1.bvh", '@a,"b"\n.bvh', "caf\udce9 舞.bvh"]
    for name in names:
        save_walk(name, 1.0)
    Path("+bad.bvh").write_text("HIERARCHY\n")
    assert cli("retarget", ".", "--robot", "g1", "-o", "out")[0] == 2
    rows = read_figures("out")
    assert list(rows) == ["'+bad.bvh", "'=1+1.bvh", '\'@a,"b"\\n.bvh', "caf\\udce9 舞.bvh"]
    assert rows["'+bad.bvh"]["cause"].startswith("'+bad.bvh") and rows["'=1+1.bvh"]["output"] == "'=1+1.npz"
    Path("+bad.bvh").unlink()
    assert cli("retarget", ".", "--robot", "g1", "-o", "out")[0] == 0 and len(read_figures("out")) == 3


@pytest.mark.slow
def test_a_folder_that_is_in_use_damaged_or_from_a_later_version_is_refused(cli, solved):
    save_walk("clips/a.bvh", 1.0)
    with closing(Record(Path("out"))):
        assert "another run is writing to it" in cli(*G1)[1]
    with closing(sqlite3.connect(Path("out", RECORD))) as db:
        db.execute("PRAGMA user_version = 2")
    assert "format version 2" in cli(*G1)[1]
    Path("out", RECORD).write_text("Not a database. " * 20)
    assert "If it is damaged, delete it" in cli(*G1)[1] and not solved


@pytest.mark.slow
def test_memory_does_not_grow_with_the_number_of_clips():
    class Instant:
        def capacity(self):
            return 2

        def run(self, task):
            return JobResult(error="x" * 1000)

    def peak(count):
        return min(peak_once(count, attempt) for attempt in "ab")  # Python's table of interned names may grow in one.

    def peak_once(count, attempt):
        (folder := Path(f"clips{count}{attempt}")).mkdir()
        for index in range(count):
            (folder / f"{index % 100}").mkdir(exist_ok=True)
            (folder / f"{index % 100}" / f"{index // 100}.bvh").touch()
        tracemalloc.start()
        with closing(Plan([folder], out := Path(f"out{count}{attempt}"), Request(robot="g1"), None)) as plan:
            assert run_batch(plan, out, Instant(), "", lambda *_: None, Replacing())["failed"] == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(600) < peak(100) + 150_000  # Keeping only each clip's two paths would add over 300,000 bytes.


@pytest.mark.slow
def test_a_killed_run_resumes_and_no_bad_clip_stops_it(cli, tmp_path, monkeypatch):
    for name in ("a", "kill_parent", "z"):
        save_walk(f"clips/{name}.bvh", 1.0)
    killed = inject_faults(tmp_path, monkeypatch)
    with kinecho(*G1, "--workers", 1) as run:
        run.communicate(timeout=200)  # The worker shares these pipes, so they close only once it has gone too.
        assert run.wait() == -9 and killed.exists() and files("out") == ["a.npz"]
    first = Path("out/a.npz").stat().st_mtime_ns
    Path("out/.z.npz.123.tmp").write_text("half written")

    save_walk("clips/crash.bvh", 1.0), save_walk("clips/raise.bvh", 1.0)
    Path("clips/cut.bvh").write_text(Path("clips/a.bvh").read_text()[:-500])
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    code, text = cli(*G1, "--workers", 2)
    assert code == 2 and "already done: 1" in text and "3 to keep, 3 failed" in text
    assert files("out") == ["a.npz", "figures.csv", "kill_parent.npz", "z.npz"]
    causes = {Path(clip).stem: row["cause"] for clip, row in read_figures("out").items()}
    assert "crashed its worker twice" in causes["crash"] and "cut.bvh, line" in causes["cut"]
    assert "ZeroDivisionError: 1 BLAS thread" in causes["raise"] and Path("out/a.npz").stat().st_mtime_ns == first


@pytest.mark.slow
def test_workers_that_need_one_kernel_at_the_same_moment_compile_it_once():
    Path("race.py").write_text(
        "import sys\n"
        "from pathlib import Path\n"
        "from numba import njit\n"
        "from kinecho.base.compiled import taking_turns\n"
        "double = njit(cache=True)(lambda x: 2 * x)\n"
        "print('ready', flush=True), sys.stdin.read()\n"
        "with taking_turns(Path()):\n"
        "    print(double(21), len(double.stats.cache_misses))\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "race.py"], **pipes) as a, subprocess.Popen(a.args, **pipes) as b:
        read_until(a, "ready"), read_until(b, "ready")
        a.stdin.close(), b.stdin.close()
        assert sorted([a.stdout.read(), b.stdout.read()]) == ["42 0\n", "42 1\n"]


@pytest.mark.slow
def test_ctrl_c_stops_a_busy_worker_with_no_traceback(tmp_path, monkeypatch):
    save_walk("clips/hang.bvh", 1.0)
    inject_faults(tmp_path, monkeypatch)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-m", "kinecho", *G1], process_group=0, **pipes) as run:
        try:
            read_until(run, "hanging")
            os.killpg(run.pid, signal.SIGINT)  # As a terminal does, to the command and its children.
            text, _ = run.communicate(timeout=60)
        finally:
            run.kill()
    assert run.returncode == 130 and "Traceback" not in text and "Warning" not in text, text


@pytest.mark.slow
def test_a_daemon_can_solve_a_clip_as_the_worker_under_a_dask_nanny_must():
    save_walk("walk.bvh", 1.0)
    Path("nanny.py").write_text(
        "import multiprocessing\n"
        "from pathlib import Path\n"
        "from kinecho.batch.corpus import bundle, remote_worker\n"
        "from kinecho.batch.jobs.request import Request\n"
        "from kinecho.batch.parallel import remote\n"
        "packed = bundle.JobBundle.pack(Request(robot='g1', method='frame'))\n"
        "multiprocessing.current_process().daemon = True\n"
        "print(remote_worker.solve('run', packed, Path('walk.bvh'), Path('walk.bvh').read_bytes())[0].frames)\n"
        "remote.release('run')\n"
    )
    done = subprocess.run([sys.executable, "nanny.py"], capture_output=True, text=True)
    assert done.returncode == 0 and int(done.stdout) > 0, done.stderr


def test_a_table_is_parsed_once_to_tell_its_kind_and_to_read_it(cli, monkeypatch):
    reads = []
    read_text = tables.read_text
    monkeypatch.setattr(tables, "read_text", lambda path, **limit: reads.append(path) or read_text(path, **limit))
    np.savetxt("hand.csv", [hand_keypoints(curl).ravel() for curl in (0.2, 0.3, 0.4)], delimiter=",")
    assert cli("retarget", "hand.csv", "--robot", "revo2-right", "--method", "curl", "-o", "out.npz")[0] == 0
    assert reads == [Path("hand.csv")]


def test_a_request_has_the_digest_that_the_first_release_stored_for_it(monkeypatch):
    """Or else a folder that it made would be solved again. The value is from that release's own code."""
    monkeypatch.setattr(bundle_module, "version", lambda _: "0.1.0")
    Path("map.toml").write_text("skip_frames = 3")
    Path("own.npz").write_text("weights")
    overrides = ("stuck=h\u00e9ld", "weights = 'own.npz'")
    request = Request(method="human", fps=25.0, map_file=Path("map.toml"), overrides=overrides, physics="save")
    assert JobBundle.pack(request).digest == "698cf0a0875ab4b69ddab103b112956d37a8526a397db96037a0bfaafc2b1b95"


def robot_with_a_mesh():
    Path("robot/meshes").mkdir(parents=True), write_humanoid(path := Path("robot/robot.xml"))
    trimesh.creation.box((0.2, 0.08, 0.08)).export("robot/meshes/sole.stl")
    Path("robot/assets.xml").write_text('<mujoco><asset><mesh file="../robot/meshes/sole.stl"/></asset></mujoco>')
    xml = path.read_text().replace("<worldbody>", '<include file="assets.xml"/><worldbody>')
    path.write_text(xml.replace('type="box"', 'type="mesh" mesh="sole"'))
    return path


@pytest.mark.slow
def test_a_bundle_needs_none_of_the_files_that_it_was_packed_from(tmp_path):
    Path("map.toml").write_text("skip_frames = 3"), (clip := save_walk("walk.bvh", 1.0))
    options = Request(robot=str(robot_with_a_mesh()), map_file=Path("map.toml"))
    bundle, here = JobBundle.pack(options), Dispatcher(options).run(clip, Path("here.npz"))
    trimesh.creation.box((0.2, 0.08, 0.02)).export("robot/meshes/sole.stl")
    assert (
        JobBundle.pack(options).digest != bundle.digest
        and Dispatcher(options).run(clip, Path("thin.npz")).map != here.map
    )
    shutil.rmtree("robot"), Path("map.toml").unlink()
    there = Dispatcher(bundle.unpack(tmp_path / "far")).run(clip, Path("there.npz"))
    assert there.map == here.map and np.array_equal(Motion.load("there.npz").q, Motion.load("here.npz").q)


def test_a_bundle_carries_the_weights_of_an_elbow_network(tmp_path):
    def packed(name):
        return JobBundle.pack(
            Request(robot="nero", tip="link7", method="human", live=True, overrides=(f"weights = '{name}'",))
        )

    shutil.copy(SHIPPED, "shipped.npz"), shutil.copy(SHIPPED, "own.npz")
    assert packed("own.npz").digest == packed("shipped.npz").digest
    network, track = ElbowNetwork.load(), save_track(Path("track.csv"), track_rows(0.5))
    replace(network, output=-network.output).save(Path("own.npz"))
    assert (bundle := packed("own.npz")).digest != packed("shipped.npz").digest
    assert Dispatcher(bundle.request).run(track, Path("here.npz")).error is None
    Path("own.npz").unlink()
    assert Dispatcher(bundle.unpack(tmp_path / "far")).run(track, Path("there.npz")).error is None
    assert np.array_equal(Motion.load("there.npz").q, Motion.load("here.npz").q)
    assert list(bundle.own_names(tmp_path / "far").values()) == ["own.npz"]


@pytest.mark.slow
def test_a_cluster_loses_no_clip_with_a_worker_and_gives_the_local_results(cli, solved, tmp_path, monkeypatch):
    for index, name in enumerate(("a", "deep/a", "kill_parent", "m", "z")):
        save_walk(f"clips/{name}.bvh", 1.2 + index / 10)
    Path("clips/cut.bvh").write_text(Path("clips/a.bvh").read_text()[:-500])
    command = ("retarget", "clips", "--robot", robot_with_a_mesh(), "-o")
    killed = inject_faults(tmp_path, monkeypatch)
    (far := tmp_path / "far").mkdir()  # From there, none of the command's paths leads anywhere.
    monkeypatch.setenv("TMPDIR", str(far))
    with ExitStack() as stack:

        def dask(*arguments):
            local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "dask", *arguments, *local], cwd=far, **pipes)
            )
            stack.callback(process.kill)
            return process

        scheduler = dask("scheduler", "--port", "0")
        local = cli(*command, "local")
        address = read_until(scheduler, "Scheduler at").split()[-1]
        workers = [dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        solved.clear()
        code, text = cli(*command, "remote", "--scheduler", address)
        assert killed.exists() and [worker.poll() for worker in workers].count(-9) == 1 and not solved
    assert code == local[0] == 2 and "robot/robot.xml is a humanoid" in text and str(far) not in text
    assert len(files("remote")) == 6 and files("remote") == files("local")
    for name in files("local"):
        assert Path("remote", name).read_bytes() == Path("local", name).read_bytes(), name


@pytest.mark.slow
def test_a_missing_dask_or_a_bad_address_is_explained(cli, monkeypatch):
    save_walk("clips/a.bvh", 1.0)
    code, text = cli(*G1, "--scheduler", "tcp://127.0.0.1:port")
    assert code == 2 and "no Dask scheduler answers" in text
    monkeypatch.setitem(sys.modules, "distributed", None)
    code, text = cli(*G1, "--scheduler", "tcp://127.0.0.1:port")
    assert code == 2 and "pip install 'kinecho[cluster]'" in text and not Path("out").exists()


@pytest.mark.slow
def test_the_real_clips_all_get_figures(cli, solved, data):
    code, _ = cli("retarget", data / "mocap", "--robot", "g1", "-o", "out", "--format", "unitree", "--workers", 1)
    rows = read_figures("out").values()
    assert code == 0 and len(rows) == len(list((data / "mocap").glob("*.bvh")))
    for row in rows:
        assert np.loadtxt(Path("out", row["output"]), delimiter=",").shape == (int(row["frames"]), 36)
