import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinecho.base.errors import InputError
from kinecho.human.formats import amass
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.human.formats.body_formats import is_body_clip
from kinecho.human.hand.geometry import handedness
from support.skeletons import FINGER_BASES, SIDES, TURNED_BY, Y_UP, degrees_apart, turn, walker

WALK = walker(fingers=True).split("chest", "belly")


def both(part):
    return [f"{side}_{part}" for side in SIDES]


BODY = ["pelvis", *both("hip"), "spine", *both("knee"), "belly", *both("ankle"), "chest", *both("toe"), "neck"]
BODY += [*both("collar"), "head", *both("shoulder"), *both("elbow"), *both("wrist")]
HANDS = [f"{s}_{finger}{i}" for s in SIDES for finger in ("index", "middle", "pinky", "ring", "thumb") for i in "123"]
ORIGIN = np.array([0.0, -0.3, 0.02])


def as_smpl():
    """Return the walker's rotation vectors and its joints at zero pose, which is a Y-up T facing +z."""
    R = {}
    for name in BODY + HANDS:
        in_arm = any(part in name for part in ("shoulder", "elbow", "wrist", *FINGER_BASES))
        R[name] = WALK.R[name] @ turn("x", in_arm * (-90 if "left" in name else 90)) @ Y_UP.T
    rotvecs, rest = {"pelvis": Rotation.from_matrix(R["pelvis"]).as_rotvec()}, {"pelvis": ORIGIN}
    for name in BODY[1:] + HANDS:
        parent = WALK.parents[name]
        rotvecs[name] = Rotation.from_matrix(R[parent].swapaxes(1, 2) @ R[name]).as_rotvec()
        rest[name] = rest[parent] + R[parent][0].T @ (WALK.p[name][0] - WALK.p[parent][0])
    return [np.hstack([rotvecs[name] for name in names]) for names in (BODY, HANDS)], np.array(list(rest.values()))


(POSE, FINGERS), REST = as_smpl()
TRANS, FACE = WALK.p["pelvis"] - ORIGIN, np.ones((len(POSE), 9))
SMPLX = {"poses": np.hstack([POSE, FACE, FINGERS]), "trans": TRANS, "mocap_frame_rate": 30.0}
LAYOUTS = {
    "smplx": SMPLX,
    "smplh": {"poses": np.hstack([POSE, FINGERS]), "trans": TRANS, "mocap_framerate": 30},
    "parts": {"root_orient": POSE[:, :3], "pose_body": POSE[:, 3:], "pose_hand": FINGERS, "trans": TRANS, "fps": 30},
}


class Trap:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled.",)


def save(path, arrays):
    np.savez(path, **arrays)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_with_a_body_model_the_walker_comes_back(tmp_path, layout):
    joints = REST if layout == "smplh" else np.vstack([REST[:22], np.ones((3, 3)), REST[22:]])
    rng, betas = np.random.default_rng(0), np.array([1.5, -0.5])
    shapes, order = rng.normal(0, 0.02, (len(joints), 3, 10)), rng.permutation(len(joints))
    model = {
        "v_template": joints[order] - shapes[..., :2] @ betas,
        "shapedirs": shapes,
        "J_regressor": np.eye(len(joints))[:, order],
        "part2num": Trap(),
    }
    path = save(tmp_path / "clip.npz", LAYOUTS[layout] | {"betas": betas, "markers": Trap(), "gender": "neutral"})
    assert is_body_clip(path)
    clip = read_body_clip(path, body_model=save(tmp_path / "model.npz", model))
    assert not clip.notes and clip.t[-1] == pytest.approx(4.0)
    for name in clip.points.keys() & WALK.p.keys():
        np.testing.assert_allclose(clip.points[name], WALK.p[name], atol=0.005)
    for name, joint in TURNED_BY.items():
        assert degrees_apart(clip.turns[name], WALK.R[joint]).max() < 3, name
    for row, name in ((3, "thumb3"), (6, "index2"), (13, "ring1"), (19, "pinky3")):
        np.testing.assert_allclose(clip.hands["right"][:, row], WALK.p[f"right_{name}"], atol=0.005)


def test_a_body_model_is_read_once_and_again_when_it_changes(tmp_path, monkeypatch):
    def legs(scale):
        model = {"v_template": scale * REST, "shapedirs": np.zeros((len(REST), 3, 1)), "J_regressor": np.eye(len(REST))}
        save(tmp_path / "new.npz", model).replace(tmp_path / "model.npz")
        return [read_body_clip(clip, body_model=tmp_path / "model.npz").leg_m for _ in range(2)]

    clip, opened, read = save(tmp_path / "clip.npz", LAYOUTS["smplh"]), [], amass._read
    monkeypatch.setattr(amass, "_read", lambda path, *rest: (opened.append(path.name), read(path, *rest))[1])
    assert legs(1.0) + legs(1.1) == pytest.approx([0.86, 0.86, 0.946, 0.946])
    assert opened.count("model.npz") == 2


def test_without_one_an_average_body_makes_the_same_moves(tmp_path):
    clip = read_body_clip(save(tmp_path / "clip.npz", SMPLX))
    assert "average lengths" in clip.notes[0] and clip.layout.up == "z"
    for name in clip.points.keys() & WALK.p.keys() - {"chest"}:
        assert np.linalg.norm(clip.points[name] - WALK.p[name], axis=1).mean() < 0.15, name
    for name, joint in TURNED_BY.items():  # The model's feet turn out, and its arms droop.
        assert degrees_apart(clip.turns[name], WALK.R[joint]).max() < 25, name
    assert handedness(clip.hands["left"]) < 0 < handedness(clip.hands["right"])


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        ({"poses": Trap()}, "at poses: .*plain arrays"),
        ({"poses": POSE[:, :50]}, "at poses: it has shape"),
        ({"poses": POSE[:0]}, "no frames"),
        ({"trans": TRANS[1:]}, "at trans: it has shape"),
        ({"trans": np.where(np.arange(len(TRANS))[:, None] == 7, np.nan, TRANS)}, "at trans, frame 7: .*NaN"),
        ({"mocap_frame_rate": 0}, "at mocap_frame_rate"),
        ({"mocap_frame_rate": "fast"}, "not numbers"),
    ],
)
def test_a_bad_clip_gets_its_key_and_cause(tmp_path, changed, complaint):
    with pytest.raises(InputError, match=complaint):
        read_body_clip(save(tmp_path / "clip.npz", SMPLX | changed))


def test_other_files_are_told_apart(tmp_path):
    clip, hand = save(tmp_path / "clip.npz", SMPLX), save(tmp_path / "hand.npz", {"keypoints": np.ones((2, 21, 3))})
    (cut := tmp_path / "cut.npz").write_bytes(clip.read_bytes()[:5000])
    assert not any(map(is_body_clip, (hand, cut, tmp_path / "absent.npz", tmp_path / "hand.csv")))
    for path, model, complaint in ((cut, None, "not a whole"), (hand, None, "21 joints"), (clip, hand, "v_template")):
        with pytest.raises(InputError, match=complaint):
            read_body_clip(path, body_model=model)
