import subprocess
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory

from kinecho.episodes.reader import Episode
from kinecho.episodes.shapes import drawings
from kinecho.rig.recorded import read_episode, recorded_setup
from kinecho.rig.scenery import describe_scenery
from kinecho.rig.simulation import build_world
from kinecho.ui.drawing.picture import XYZ
from kinecho.ui.viewer.scenes.robot import TINTS
from kinecho.ui.viewer.take import TakeClip
from support.cameras import filmed_take
from support.takes import Take
from support.viewing import rows, vertices, viewing


@pytest.fixture
def take(tmp_path_factory):
    return filmed_take(tmp_path_factory.getbasetemp(), 0)


@pytest.fixture
def rerun(monkeypatch):
    monkeypatch.setenv("CI", "1")  # It turns Rerun's analytics off.
    return pytest.importorskip("rerun.chunk")


def columns(chunks):
    """Return every value that Rerun holds, by entity and component."""
    found = defaultdict(lambda: defaultdict(list))
    for chunk in chunks:
        for name, column in zip((batch := chunk.to_record_batch()).schema.names, batch.columns, strict=True):
            if ":" in name:
                found[str(chunk.entity_path)][name] += [value for row in column.to_pylist() for value in row or ()]
    return found


@pytest.mark.slow
def test_foxgloves_schemas_give_shapes_and_lenses_on_frames_that_exist(take):
    topics, sources = defaultdict(list), set()
    with take.open("rb") as file:
        for _, channel, _, message in make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages():
            topics[channel.topic].append(message)
            sources.update(channel.metadata.values())
    parents = {t.child_frame_id: t.parent_frame_id for t in topics["/tf"][-1].transforms}
    ((scene,), (lens,)) = topics["/scene"], topics["/camera/top/calibration"]
    assert all(entity.frame_locked and entity.frame_id in (*parents, "world") for entity in scene.entities)
    assert {"cube", "world", "right_arm/link4"} < {entity.frame_id for entity in scene.entities} and sources == {"rays"}
    assert parents[lens.frame_id] == "world" and parents[topics["/camera/wrist"][0].frame_id] == "right_arm/link7"
    assert (lens.width, lens.height) == (96, 72) and 2 * np.arctan(36 / lens.K[4]) == pytest.approx(0.8)


@pytest.mark.slow
def test_the_dots_lie_on_the_shapes_that_mujoco_simulates(take):
    rig = recorded_setup(Episode(take)).rig
    world, (_, clouds) = build_world(rig, rig.home), drawings(rig.assembly, describe_scenery(rig))
    assert {"cube", "world", "left_arm/link4"} < {cloud.frame_id for cloud in clouds}
    model, data = world.model, world.data
    for cloud in clouds:
        T = world.pose(cloud.frame_id).matrix()
        dots = np.frombuffer(cloud.data, "<f4").reshape(-1, 4)[::29, :3] @ T[:3, :3].T + T[:3, 3]
        own = model.geom_bodyid if cloud.frame_id != "world" else model.body_weldid[model.geom_bodyid]
        geoms = np.flatnonzero((own == model.body(cloud.frame_id).id) & (model.geom_type > 0))
        for dot in dots:  # A ray from 5 cm farther out, toward a shape's middle or along its axes, has met it by then.
            inward = [(g, (way := data.geom_xpos[g] - dot) / np.linalg.norm(way)) for g in geoms]
            inward += [
                (g, sign * axis) for g in geoms for axis in data.geom_xmat[g].reshape(3, 3).T for sign in (1, -1)
            ]
            hits = [
                mujoco.mju_rayGeom(
                    data.geom_xpos[g], data.geom_xmat[g], model.geom_size[g], dot - 0.05 * way, way, model.geom_type[g]
                )
                for g, way in inward
            ]
            assert any(0 <= hit < 0.055 for hit in hits)


@pytest.mark.slow
def test_reruns_own_loader_finds_the_robot_and_every_image(take, rerun):
    found = columns(rerun.McapReader(take).stream())
    placed = {"world", *found["/tf"]["Transform3D:child_frame"]}
    robot = [entity for entity in found.values() if "Points3D:positions" in entity]
    assert len(robot) > 30 and all(entity["CoordinateFrame:frame"][0] in placed for entity in robot)
    for name in ("top", "wrist"):
        images, lens = found[f"/camera/{name}"], found[f"/camera/{name}/calibration"]
        assert list(map(bytes, images["EncodedImage:blob"])) == [frame.jpeg for frame in Episode(take).frames(name)]
        assert lens["Pinhole:parent_frame"][0] in placed
        assert lens["Pinhole:child_frame"][0] == images["CoordinateFrame:frame"][0]


def test_rerun_is_started_on_loopback_with_solid_shapes_even_for_a_cut_file(cli, take, rerun, tmp_path, monkeypatch):
    def start(command):
        assert command[command.index("--bind") + 1] == "127.0.0.1"
        found.update(columns(rerun.RrdReader(command[3]).stream()))
        return 0

    found, cut = {}, tmp_path / "cut.mcap"
    cut.write_bytes(take.read_bytes()[:500_000])
    monkeypatch.setattr(subprocess, "call", start)
    assert cli("view", cut, "--rerun")[0] == 0
    assert found["/shapes/cube/0"]["Boxes3D:half_sizes"] == [pytest.approx([0.02] * 3)]
    measured = np.ravel([record.measured.q[:7] for record in Episode(cut).ticks()])
    assert found["/joints/left_arm/measured"]["Scalars:scalars"] == measured.tolist()
    assert len(found["/camera/top"]["EncodedImage:blob"]) > 30


@pytest.mark.slow
def test_scrubbing_shows_the_pose_target_and_picture_of_that_tick(take):
    episode = Episode(take)
    ticks, frames, rig = list(episode.ticks()), list(episode.frames("top")), recorded_setup(episode).rig
    with viewing(take) as browser:
        clip = browser.viewer.clip()
        for row in (300, 7, 150):
            record = ticks[row]
            picture = clip.moment(row, collision=False).picture
            links = dict(rig.assembly.link_poses(record.measured.q))
            fingertip = [pose for link, pose in links.items() if "index_distal" in link][-1]
            for mesh, pose in (("box", record.measured.objects["cube"]), ("ball", fingertip)):
                assert np.linalg.norm(rows(picture, mesh)[:, XYZ] - pose.xyz, axis=1).min() < 0.005
            x_axis = rows(picture, "rod")[-3, XYZ]
            np.testing.assert_allclose(x_axis, record.limbs[1].target.matrix()[:3] @ (0.05, 0, 0, 1), atol=1e-9)
            moment = browser.ask("moment", at_s=(record.now_ns - ticks[0].now_ns) / 1e9 + 0.009)
            newest = [frame for frame in frames if frame.captured_ns <= record.now_ns][-1]
            assert moment["photos"][0]["camera"] == "top" and moment["bytes"].startswith(newest.jpeg)
        about = browser.settled("about")
    assert about["standing"] == "keep" and about["curves"][0]["name"] == "IK error"


@pytest.mark.slow
def test_a_link_that_is_measured_inside_the_table_is_coloured(tmp_path):
    take = Take(tmp_path).move(0.2)
    rig = take.bench.rig
    world = build_world(rig, rig.home)
    table = np.flatnonzero(world.model.geom_bodyid == world.model.body("table").id)
    top = table[world.data.geom_xpos[table, 2].argmax()]
    hand = [g for g, body in enumerate(world.model.geom_bodyid) if "right_hand/" in world.model.body(body).name]
    for offsets in np.random.default_rng(0).uniform(-0.6, 0.6, (300, 7)):
        sunk = rig.home.copy()
        sunk[rig.assembly.spans["right_arm"]] += offsets
        world.place_robots(sunk)
        mujoco.mj_kinematics(world.model, world.data)
        depth_m = -min(mujoco.mj_geomDistance(world.model, world.data, top, geom, 0.1, None) for geom in hand)
        if depth_m > 0.015:
            break
    assert depth_m > 0.015
    take.measure = lambda q: sunk
    with closing(TakeClip(take.move(0.1).end().path)) as clip:
        assert not clip.moment(2, collision=False).troubles
        moment = clip.moment(12, collision=False)
    assert moment.troubles["colliding"] and all(link.startswith("right_") for link in moment.troubles["colliding"])
    lowest_m = vertices(moment.picture, clip.looks.meshes, TINTS["colliding"])[:, 2].min()
    assert lowest_m < world.data.geom_xpos[top, 2] + world.model.geom_size[top, 2] - 0.01


@pytest.mark.slow
def test_a_foot_that_slides_on_the_floor_is_coloured_and_one_in_the_air_is_not():
    with closing(TakeClip(Path(__file__).parents[1] / "formats/v1/episode-body.mcap")) as clip:
        assert not clip.moment(len(clip.t) - 1, collision=False).troubles
        standing = clip.tick(0)

        def troubles(speed_m_s, height_m):
            def tick(row):
                q = clip.setup.rig.home.copy()
                q[:3] += (speed_m_s * clip.t[row], 0.0, height_m)
                return replace(standing, measured=replace(standing.measured, q=q))

            clip.tick = tick
            moment = clip.moment(1, collision=False)
            if moment.troubles:
                assert vertices(moment.picture, clip.looks.meshes, TINTS["sliding"])[:, 2].max() < 0.1
            return moment.troubles

        assert len(troubles(0.11, 0.0)["sliding"]) == 2
        assert not troubles(0.09, 0.0) and not troubles(1.0, 0.01)


def test_an_episode_from_before_cameras_opens_and_a_bad_file_gets_its_cause(cli, take, tmp_path):
    with viewing(Path(__file__).parents[1] / "formats/v1/episode.mcap") as browser:
        assert "Control: teleoperation" in browser.ask("moment")["lines"]
        verdict = read_episode(browser.viewer.clip().path).verdict
        assert browser.judged()["standing"] == ("keep" if verdict.keep else "redo")
    (tmp_path / "cut.mcap").write_bytes(take.read_bytes()[:300])
    (tmp_path / "text.mcap").write_text("no episode")
    for arguments, cause in (
        ([tmp_path / "cut.mcap"], "ends before its first tick"),
        ([tmp_path / "text.mcap"], "not an MCAP file"),
        ([take, "--robot", "g1"], "carries its own robots"),
        (["motion.npz", "--rerun"], "opens only episodes"),
    ):
        code, text = cli("view", *arguments)
        assert code == 2 and cause in text
