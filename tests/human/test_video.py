"""From what cameras see to a body. Known people are projected, with errors like MediaPipe's, and must come back."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.devices.inputs.webcam.body_emulator import landmarks_of, looking_at
from kinecho.human.body.frames import frames_of
from kinecho.human.video import terms
from kinecho.human.video.camera import Camera
from kinecho.human.video.choosing import choose
from kinecho.human.video.landmarks import IN_MODEL, NAMES, OTHER_SIDE, USUAL_M, both
from kinecho.human.video.least_squares import Errors, minimise
from kinecho.human.video.reconstruction import VideoSettings, reconstruct
from kinecho.human.video.synchronising import find_offsets_s
from kinecho.human.video.view import View
from kinecho.retarget.body.video_quality import VIDEO_LIMITS
from support.filming import AROUND, FRONT, LIMBS, compare, film, footage, waving
from support.marks import exhaustive_for

PLAIN = Camera.plain(FRONT.size, 70.0)


def named(points):
    return dict(zip(NAMES, points.swapaxes(0, 1), strict=True))


def exceeded(clip):
    return {name for name, finding in clip.findings.items() if finding.value > VIDEO_LIMITS[name][0]}


def chosen(scenes, person=None):
    return choose([footage(scenes)], [PLAIN], person)


def with_looks(scenes, rows, change):
    """Return the scenes with `change` applied to each look's fields in some rows."""
    scenes = list(scenes)
    for row in rows:
        content = scenes[row].model_dump()
        for look in content["people"][0]["looks"]:
            arrays = {key: np.array(values) for key, values in look.items()}
            change(arrays)
            look.update({key: values.tolist() for key, values in arrays.items()})
        scenes[row] = type(scenes[row]).model_validate(content)
    return scenes


def hide_legs(look):
    look["visible"][25:] = 0.1


def test_the_banded_solver_finds_the_minimum_that_scipy_does():
    seen = np.random.default_rng(0).normal(2.0, 1.0, 20)
    at = np.arange(21)

    def errors(x):
        yield Errors(x[:20] * x[20] - seen, 30.0, [(at[:20, None], x[20]), (at[20:], x[:20, None])])
        yield Errors(np.diff(x[:20]), 50.0, [(np.c_[at[:19], at[1:20]], (-1.0, 1.0))])
        yield Errors(x[:20] - 1.0, 20.0, [(at[:20, None], 1.0)])

    best = least_squares(lambda x: np.concatenate([each.values * each.weights for each in errors(x)]), np.ones(21))
    assert sum(each.cost() for each in errors(minimise(errors, np.ones(21), 1, 30))) < 1.002 * 2.0 * best.cost


def test_the_terms_slopes_match_finite_differences():
    rng = np.random.default_rng(0)
    seen = footage(film({0: waving(5)}))
    view = View.of(seen, seen.tracks, FRONT, seen.t, steadied=False)
    x = terms.Body(waving(5), USUAL_M, np.array([0.1, 0.0, 1.0]), np.zeros(1), np.ones(1)).flat()
    at = terms.Body.of(np.arange(len(x)))
    contacts = rng.random((5, 4)) < 0.7

    def errors(x):
        body = terms.Body.of(x)
        return [
            terms.in_picture(body, at, view, 3.0),
            terms.in_depth(replace(body, zoom=np.ones(1)), at, view, 1.0),
            next(terms.rigid(body, at, 1.0)),
            *terms.proportioned(body, at, knows_size=False),
            *terms.smooth(replace(body, up=np.eye(3)[2]), at, 1 / 30),
            *terms.planted(body, at, contacts, contacts, 1 / 30),
            terms.balanced(body, at, contacts, np.ones(5, bool)),
            terms.unit_up(body, at, 1.0),
        ]

    step = 1e-6 * rng.normal(size=len(x))
    for here, ahead, behind in zip(errors(x), errors(x + step), errors(x - step), strict=True):
        jacobian, _ = replace(here, weights=1.0, tolerance=None).linearised(len(x))
        np.testing.assert_allclose(jacobian @ step, (ahead.values - behind.values).ravel() / 2.0, atol=1e-12)


@pytest.mark.slow
def test_one_tilted_and_rolled_camera_gives_an_upright_person_with_fixed_bones_and_still_feet():
    roll = Rotation.from_euler("z", 20, degrees=True).as_matrix()
    camera = replace(FRONT, R_camera_world=roll @ FRONT.R_camera_world, p_camera_world=roll @ FRONT.p_camera_world)
    clip = reconstruct([footage(film({0: waving()}, camera))])
    assert compare(clip.points, named(waving()))[0] < 6.0 and not exceeded(clip) and not clip.guesses
    assert max(np.ptp(np.linalg.norm(clip.points[a] - clip.points[b], axis=1)) for a, b in LIMBS) < 0.003
    assert np.ptp(clip.points["left_toe"], axis=0).max() < 0.01 and abs(clip.points["left_toe"][0, 2]) < 0.04


def real_film(data, name, count, azimuth_deg):
    """Return a real clip's landmarks, and a camera that sees all of them."""
    points = np.array([landmarks_of(frame) for frame in frames_of(kinecho.read_body_clip(data / name, fps=30))[:count]])
    low, high = points.min(axis=(0, 1)), points.max(axis=(0, 1))
    x, y, _ = (low + high) / 2.0
    distance_m = 2.0 * (high - low)[2] + (high - low)[:2].max() / 2.0
    angle = np.radians(azimuth_deg)
    return points, looking_at((low + high) / 2.0, (x + distance_m * np.cos(angle), y + distance_m * np.sin(angle), 1.6))


@pytest.mark.slow
@pytest.mark.parametrize("name", exhaustive_for(["cmu_01_01_jumps"], ["cmu_12_01_walk", "cmu_01_01_jumps"]))
def test_one_view_of_real_motion_gives_its_limbs_and_its_path(data, name):
    truth, camera = real_film(data, f"mocap/{name}.bvh", 90, 40)
    clip = reconstruct([footage(film({0: truth}, camera, noise_m=0.02))])
    degrees, turn = compare(clip.points, named(truth))
    hips = truth[:, both("hip")].mean(axis=1)
    size = np.mean([np.linalg.norm(named(truth)[a] - named(truth)[b], axis=1) for a, b in LIMBS[:2]]) * 2 / clip.leg_m
    path = size * clip.points["pelvis"] @ turn.T
    assert degrees < 18.0 and not exceeded(clip)
    assert np.linalg.norm(path - path.mean(axis=0) - hips + hips.mean(axis=0), axis=1).mean() < 0.15


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_climb_in_one_view_is_not_passed_off_as_a_walk(data):
    truth, camera = real_film(data, "bodies/cmu_01_02_climb.bvh", 240, 40)
    assert "unplanted_s" in exceeded(reconstruct([footage(film({0: truth}, camera, noise_m=0.02))]))


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_climb_in_two_views_keeps_its_height(data):
    films = [real_film(data, "bodies/cmu_01_02_climb.bvh", 200, azimuth_deg) for azimuth_deg in (0, 120)]
    footages = [footage(film({0: truth}, camera), f"{number}.mp4") for number, (truth, camera) in enumerate(films)]
    clip = reconstruct(footages, [camera for _, camera in films])
    np.testing.assert_allclose(clip.points["left_toe"][:, 2], named(films[0][0])["left_toe"][:, 2], atol=0.06)


@pytest.mark.slow
def test_poor_depths_make_one_view_unsure():
    assert "unsure_deg" in exceeded(reconstruct([footage(film({0: waving(20)}, noise_m=0.06))]))


@pytest.mark.slow
def test_views_of_unequal_length_agree_on_one_of_two_people_in_the_calibrations_world():
    """The nearer person differs from camera to camera. The calibration is in millimetres."""
    people = {0: waving(24), 1: waving(48, at=(-1.2, 0.3, 0.0))[::2]}
    films = [film(people, camera, seed=seed)[: 24 - 2 * seed] for seed, camera in enumerate(AROUND)]
    cameras = [replace(camera, p_camera_world=1e3 * camera.p_camera_world) for camera in AROUND]
    clip = reconstruct([footage(scenes, f"{number}.mp4") for number, scenes in enumerate(films)], cameras)
    truth = named(people[0][:22])
    assert len(clip.t) == 22 and not exceeded(clip) and not clip.guesses
    assert np.abs(clip.points["left_wrist"] + (0, 0, clip.level_m) - truth["left_wrist"]).max() < 0.025
    assert "0.73 s on is left out, since fewer than two cameras see the person" in " ".join(clip.notes)


@pytest.mark.slow
def test_a_world_at_the_first_camera_is_stood_upright_and_a_wrong_camera_is_named():
    R, p = FRONT.R_camera_world, FRONT.p_camera_world
    cameras = [
        replace(
            each,
            R_camera_world=each.R_camera_world @ R.T,
            p_camera_world=each.p_camera_world - each.R_camera_world @ R.T @ p,
        )
        for each in AROUND
    ]
    cameras[2] = replace(cameras[2], p_camera_world=cameras[2].p_camera_world + np.array([0.0, 0.8, 0.0]))
    footages = [footage(film({0: waving(20)}, camera), f"{number}.mp4") for number, camera in enumerate(AROUND)]
    clip = reconstruct(footages, cameras)
    assert compare(clip.points, named(waving(20)))[0] < 4.0
    assert clip.guesses == ["under this calibration, the person is not in 2.mp4"]
    with pytest.raises(kinecho.InputError, match="no two videos show the same person"):
        reconstruct(footages[::2], cameras[::2])


def takes(people, starts, cameras=AROUND, count=40):
    """Return what each camera films, from its own first row on."""
    return [
        footage(film({who: p[start : start + count] for who, p in people.items()}, camera, seed=seed), f"{seed}.mp4")
        for seed, (start, camera) in enumerate(zip(starts, cameras, strict=False))
    ]


@pytest.mark.slow
def test_a_view_that_starts_late_is_put_in_step():
    clip = reconstruct(takes({0: waving(30)}, (4, 0, 0), count=22), AROUND)
    truth = named(waving(30)[np.round(30 * clip.t).astype(int)])
    assert re.search(r"0\.mp4 starts 0\.1[34] s late", " ".join(clip.notes))
    assert np.abs(clip.points["left_wrist"] + (0, 0, clip.level_m) - truth["left_wrist"]).max() < 0.025


@pytest.mark.slow
def test_stillness_and_motion_that_repeats_itself_are_given_no_offset():
    still = waving(1).repeat(40, axis=0)
    repeating = waving(400)[::4]  # With a period of 12.6 rows, so 25 rows later is nearly the same again.
    assert not find_offsets_s(takes({0: still}, (0, 0)), AROUND[:2]).any()
    assert not find_offsets_s(takes({0: repeating}, (0, 0), count=100), AROUND[:2]).any()
    assert 30 * find_offsets_s(takes({0: repeating}, (0, 3), count=90), AROUND[:2]) == pytest.approx([0, 3], abs=0.2)


@pytest.mark.slow
def test_a_bystander_whom_alone_the_views_agree_on_is_not_passed_off_as_the_person():
    behind = waving(18, at=(-3.0, 2.0, 0.0))
    people = [{0: waving(18, at=(0.0, 0.0, z)), 1: behind} for z in (0.0, 0.5)]
    footages = [footage(film(*each), f"{seed}.mp4") for seed, each in enumerate(zip(people, AROUND, strict=False))]
    (guess,) = reconstruct(footages, AROUND[:2]).guesses
    assert "a bystander may have been followed" in guess


@pytest.mark.slow
def test_two_views_that_nearly_agree_under_the_wrong_cameras_are_caught():
    places = {"a": (3.5, 1.0, 2.0), "b": (1.0, -3.5, 2.0), "c": (2.0, -3.0, 2.0)}
    a, b, c = (replace(looking_at((0.0, 0.0, 0.9), place), name=name) for name, place in places.items())
    footages = takes({0: waving(18)}, (0, 0), (a, b))
    (guess,) = reconstruct(footages, [a, c], calibration=[a, b, c]).guesses
    assert guess.endswith("other cameras than their names say: a and b")


@pytest.mark.slow
def test_two_swapped_cameras_turn_the_body_inside_out_though_their_rays_meet():
    cameras = [looking_at((0.0, 0.0, 0.9), (8.0, y, 0.9), 40.0) for y in (5.0, -5.0)]
    points = waving(18)
    points[:, both("elbow", "wrist", "knee"), 0] += np.repeat([0.25, 0.5, 0.25], 2)
    assert "unlike_views_deg" in exceeded(reconstruct(takes({0: points}, (0, 0), cameras), cameras[::-1]))


def test_a_front_taken_for_a_back_is_turned_round_again():
    def reverse(look):
        for values in look.values():
            values[IN_MODEL] = values[IN_MODEL[OTHER_SIDE]]

    scenes = film({0: waving()})
    (right,), (mended,) = (
        chosen(each).person.views.values() for each in (scenes, with_looks(scenes, range(10, 18), reverse))
    )
    np.testing.assert_allclose(mended.rays, right.rays)
    assert np.flatnonzero(mended.reversed[:, 0]).tolist() == list(range(10, 18))


def test_someone_who_crosses_in_front_is_not_taken_for_the_person():
    passing = waving(45) + np.linspace((0.9, -1.5, 0.0), (0.3, 1.9, 0.0), 45)[:, None]
    passing[:10] = passing[35:] = np.nan
    person = waving(45)
    person[20:25] = np.nan
    scenes = film({1: passing, 0: person})
    choice = chosen(scenes)
    assert np.flatnonzero(~choice.person.present).tolist() == list(range(20, 25))
    assert (choice.rows, choice.bystanders) == (slice(0, 45), 1)
    assert chosen(scenes, person=2).rows == slice(10, 35)


def cut(scenes):
    return [scene.model_copy(update={"cut": row == 30}) for row, scene in enumerate(scenes)]


def pan(scenes):
    shifts = 15.0 * np.maximum(np.arange(len(scenes)) - 34, 0)
    return [
        scene.model_copy(update={"to_first": ((1, 0, x), (0, 1, 0))}) for scene, x in zip(scenes, shifts, strict=True)
    ]


def change_person(scenes):
    return scenes[:30] + film({1: waving(50)})[30:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (cut, "there is a cut"),
        (pan, "the camera moves"),
        (lambda scenes: with_looks(scenes, range(30, 50), hide_legs), "the legs are hidden"),
        (change_person, "the person is out of sight"),
    ],
)
def test_a_video_is_split_where_it_goes_wrong_and_says_when(spoil, cause):
    clip = reconstruct([footage(spoil(film({0: waving(50)})))])
    left_out = clip.findings["left_out_pct"]
    assert clip.t[-1] < 1.0 and left_out.at_s == pytest.approx(1.0, abs=0.11) and left_out.subject == cause
    assert exceeded(clip) == {"left_out_pct"}
    assert ("give its other stretches: 1 to 1.634 s." in " ".join(clip.notes)) == (spoil in (cut, change_person))


def test_with_nothing_to_use_the_cause_has_its_time_and_no_bystander_stands_in():
    with pytest.raises(kinecho.InputError, match=r"nobody is seen in it, from 0\.00 to 0\.97 s"):
        chosen(film({0: waving() * np.nan}))
    scenes = film({0: waving(), 1: waving(at=(-4.0, 1.0, 0.0))})
    with pytest.raises(kinecho.InputError, match=r"at 0\.20 s: the legs are hidden"):
        chosen(with_looks(scenes, range(6, 30), hide_legs))
    with pytest.raises(kinecho.InputError, match="no person 3, among 2"):
        reconstruct([footage(scenes)], settings=VideoSettings(person=3))


@pytest.mark.slow
def test_a_gap_is_bridged_and_counted_and_the_times_stay_the_videos():
    person = waving(40)
    person[:6] = person[20:28] = np.nan
    clip = reconstruct([replace(footage(film({0: person})), length_s=9.0)])
    assert clip.notes[0] == "film.mp4 should last 9.0 s, but has no pictures after 1.30 s."
    assert clip.t[0] == pytest.approx(0.2) and "bridged_pct" in exceeded(clip)
    assert clip.findings["bridged_pct"][:2] == pytest.approx((100 * 8 / 34, 20 / 30))


def test_a_shaking_cameras_pixels_are_steadied():
    scenes = film({0: waving()})
    shaken = []
    for row, scene in enumerate(scenes):
        shift = 8.0 * np.sin(row - 15)
        (scene,) = with_looks([scene], [0], lambda look, shift=shift: look.update(pixels=look["pixels"] + (shift, 0.0)))
        shaken.append(scene.model_copy(update={"to_first": ((1, 0, -shift), (0, 1, 0))}))
    (still,), (steadied,) = (chosen(each).person.views.values() for each in (scenes, shaken))
    np.testing.assert_allclose(steadied.rays, still.rays, atol=1e-9)
