"""`kinecho retarget` on videos of a person. The first tests stand in for MediaPipe, and the last ones run it."""

import csv
import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import kinecho
from kinecho.batch.corpus.bundle import JobBundle
from kinecho.batch.corpus.plan import Plan
from kinecho.batch.jobs.dispatcher import Dispatcher
from kinecho.batch.jobs.request import Request
from kinecho.batch.jobs.videos import as_one_take
from kinecho.devices.inputs.webcam.body_video import watch
from kinecho.devices.inputs.webcam.environment import find_python
from kinecho.human.video.landmarks import IN_MODEL, NAMES
from kinecho.human.video.reconstruction import VideoSettings
from kinecho.retarget.review import carried_review
from support.filming import AROUND, calibration_text, compare, film, save_film, stand_in_for_mediapipe, waving


@pytest.fixture
def films(tmp_path, monkeypatch):
    """A folder with three views of one take, and their calibration."""
    stand_in_for_mediapipe(monkeypatch, tmp_path)
    for number, camera in enumerate(AROUND, 1):
        save_film(tmp_path / f"take/cam{number}.mp4", film({0: waving(20)}, camera, seed=number))
    (tmp_path / "take/Calib.toml").write_text(calibration_text(AROUND))
    return tmp_path / "take"


@pytest.mark.slow
def test_a_folder_of_videos_is_a_corpus_whose_table_says_how_sure_each_is(cli, films, tmp_path):
    scenes = film({0: waving(40)})
    save_film(films / "cam2.mp4", [scene.model_copy(update={"cut": row == 21}) for row, scene in enumerate(scenes)])
    save_film(films / "cam3.mp4", film({0: waving() * np.nan}))
    (films / "captions.txt").write_text("Someone waves.")
    code, text = cli("retarget", films, "--robot", "g1", "-o", tmp_path / "out", "--workers", 1)
    with (tmp_path / "out/figures.csv").open(encoding="utf-8-sig") as file:
        whole, cut, empty = sorted(csv.DictReader(file), key=lambda row: row["clip"])
    assert code == 2 and "--calibration" in text
    assert whole["verdict"] == "keep" and 0 < float(whole["unsure_deg"]) < float(whole["unsure_deg_limit"])
    assert whole["unsure_deg_at_s"] and "field of view is guessed" in whole["notes"]
    assert cut["verdict"] == "reject" and "there is a cut" in cut["cause"] and cut["cause_at_s"] == "0.70"
    assert empty["verdict"] == "failed" and "cam3.mp4: nobody is seen" in empty["cause"]


def test_videos_among_clips_are_renders_and_a_hand_gets_none(tmp_path):
    for name in ("mocap/walk.bvh", "mocap/renders/walk.mp4", "filmed/a.MOV", "filmed/b.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")

    def planned(folder, robot):
        plan = Plan([tmp_path / folder], tmp_path / "out", Request(robot=robot), None)
        return [conversion.source.name for conversion in plan], " ".join(plan.notes)

    clips, notes = planned("mocap", "g1")
    assert clips == ["walk.bvh"] and "lie among clips: 1" in notes
    assert planned("filmed", "g1")[0] == ["a.MOV"] and planned("filmed", "allegro-right")[0] == ["b.csv"]


@pytest.mark.slow
def test_calibrated_views_are_one_take_here_and_in_a_clusters_bundle(cli, films, tmp_path):
    flags = "--calibration", films / "Calib.toml", "--robot", "g1"
    code, text = cli("retarget", films, *flags, "-o", tmp_path / "out.npz")
    motion = kinecho.Motion.load(tmp_path / "out.npz")
    assert code == 0 and "3 views are triangulated" in text and carried_review(motion).verdict == "keep"
    assert "would replace the input" in cli("retarget", films, *flags, "-o", films / "cam3.mp4", "--overwrite")[1]

    (first,), request = as_one_take([films], Request(robot="g1", calibration=films / "Calib.toml"))
    elsewhere = JobBundle.pack(request).unpack(tmp_path / "worker")
    (films / "cam2.mp4").unlink()
    assert Dispatcher(elsewhere).run(first, tmp_path / "there.npz").error is None
    np.testing.assert_allclose(kinecho.Motion.load(tmp_path / "there.npz").q, motion.q, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--set", "fov=60"], "Did you mean 'fov_deg'"),
        (["--set", "start_s=2", "--set", "end_s=1"], "end_s must be after start_s"),
        (["--live"], "fitted over the whole clip"),
        (["--terrain", "steps.obj"], "no world to place it in"),
    ],
)
def test_what_cannot_be_done_with_a_video_is_refused(cli, films, tmp_path, flags, cause):
    code, text = cli("retarget", films / "cam1.mp4", "--robot", "g1", "-o", tmp_path / "out.npz", *flags)
    assert code == 2 and cause in " ".join(text.split())


@pytest.mark.slow
def test_a_video_drives_g1_upper_until_somebody_else_takes_the_operators_place(cli, films, tmp_path):
    video = save_film(films / "two.mp4", film({0: waving(24)}) + film({1: waving(30)})[24:])
    code, text = cli("run", "g1-upper", "--input", video, "--fast", "--record", tmp_path / "takes")
    episode = kinecho.read_episode(tmp_path / "takes/episode_00001.mcap")
    assert code == 0 and "lost at 0.80 s" in " ".join(text.split())
    assert np.ptp(episode.sent[:, episode.joint_names.index("g1/left_shoulder_roll_joint")]) > 0.4


def test_a_video_that_is_too_long_is_refused_at_its_first_picture(films):
    long = save_film(films / "long.mp4", [film({0: waving(1)})[0].model_copy(update={"length_s": 3600.0})])
    with pytest.raises(kinecho.InputError, match=r"lasts over 180 s\. Take a piece"):
        kinecho.read_body_video(long)


@pytest.fixture
def views(data):
    try:
        find_python("")
    except kinecho.InputError:
        pytest.skip("run `make mediapipe`")
    return data / "bodies/video"


def pictures(video, count):
    """Return the first pictures, at 30 Hz and a third of their size."""
    with av.open(video) as source:
        frames = zip(range(2 * count), source.decode(video=0), strict=False)
        return [frame.to_ndarray(format="rgb24", width=360, height=640) for row, frame in frames if row % 2 == 0]


def encoded(path, frames, turned_deg=0, pixel_aspect=1):
    """With `turned_deg`, they are stored as by a phone: lying, with the counterclockwise turn that stands them up."""
    frames = [np.ascontiguousarray(np.rot90(frame, -turned_deg // 90)) for frame in frames]
    with av.open(path, "w") as out:
        height, width, _ = frames[0].shape
        stream = out.add_stream("h264", 30, {"preset": "ultrafast", "crf": "14"}, width=width, height=height)
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        stream.set_display_rotation(turned_deg)
        for frame in frames:
            out.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        out.mux(stream.encode())
    return path


def from_reference(clip, views):
    reference = np.load(views / "triangulated_mediapipe33.npz")["points"][np.round(60 * clip.t).astype(int)]
    return compare(clip.points, dict(zip(NAMES, reference[:, IN_MODEL].swapaxes(0, 1), strict=True)))[0]


@pytest.mark.slow
def test_real_views_agree_with_the_reference_though_one_is_small_and_lies_on_its_side(views, tmp_path):
    phone = encoded(tmp_path / "cam04.mp4", pictures(views / "cam04.mp4", 18), turned_deg=90)
    clip = kinecho.read_body_video(views / "cam01.mp4", phone, calibration=views / "Calib.qca.txt", end_s=0.58)
    assert len(clip.t) == 18 and from_reference(clip, views) < 10.0 and clip.findings["views_apart_cm"].value < 4.0


@pytest.mark.slow
def test_a_real_video_is_followed_up_to_its_cut_and_rejected_with_that_time(cli, views, tmp_path):
    video = encoded(tmp_path / "cut.mp4", pictures(views / "cam03.mp4", 21) + pictures(views / "cam04.mp4", 17))
    code, text = cli("retarget", video, "--robot", "g1", "-o", tmp_path / "out.npz", "--json")
    (cause,) = carried_review(kinecho.Motion.load(tmp_path / "out.npz")).causes
    assert code == 0 and json.loads(text) and "there is a cut" in cause.text and cause.at_s == pytest.approx(0.7)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_cut_that_keeps_the_background_is_found_too(views, tmp_path):
    frames = pictures(views / "cam03.mp4", 36)
    clip = kinecho.read_body_video(
        encoded(tmp_path / "cut.mp4", frames[2::-1] + frames[:3] + frames[2::-1] + frames[:9] + frames[19:])
    )
    assert clip.findings["left_out_pct"][1:] == (pytest.approx(0.6), "there is a cut")


@pytest.mark.slow
def test_pixels_that_are_not_square_are_made_so(views, tmp_path):
    video = encoded(tmp_path / "dv.mp4", [np.zeros((64, 48, 3), np.uint8)], turned_deg=90, pixel_aspect=2)
    assert watch(video, VideoSettings(), lambda _: None).size == (24, 64)


def panned(frames):
    return [np.roll(frame, 3 * row, axis=1) for row, frame in enumerate(frames)]


def behind_a_table(frames):
    table = np.array(Image.fromarray(frames[0][-100:]).resize((360, 340)))
    return [np.vstack([frame[:300], table]) for frame in frames]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frames: [np.full_like(frame, 90) for frame in frames[:3]], "nobody is seen in it"),
        pytest.param(panned, r"at 0\.\d\d s: the camera moves", marks=pytest.mark.exhaustive),
        pytest.param(behind_a_table, r"at 0\.\d\d s: the legs are hidden", marks=pytest.mark.exhaustive),
    ],
)
def test_a_real_video_that_cannot_be_used_is_blamed(views, tmp_path, spoil, cause):
    with pytest.raises(kinecho.InputError, match=cause):
        kinecho.read_body_video(encoded(tmp_path / "bad.mp4", spoil(pictures(views / "cam03.mp4", 20))))


@pytest.mark.slow
def test_a_file_that_is_no_video_is_blamed_and_not_the_robot(cli, views, tmp_path):
    (tmp_path / "notes.mp4").write_text("no video")
    code, text = cli("retarget", tmp_path / "notes.mp4", "--robot", "g1", "-o", tmp_path / "out.npz")
    assert code == 2 and "notes.mp4: it holds no pictures" in " ".join(text.split()) and "no hand" not in text
