"""Whole bodies from joint positions, markers, FBX, ASF/AMC and GVHMR, against a walker whose every pose is known."""

import pickle
import zipfile

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.base.errors import InputError
from kinecho.batch.jobs.dispatcher import Dispatcher
from kinecho.batch.jobs.request import Request
from kinecho.human.body.joint_names import NEEDED, find_points
from kinecho.human.body.joint_orders import ORDERS
from kinecho.human.formats.body_formats import is_body_clip
from support.skeletons import TURNED_BY, degrees_apart, walker

TAKE = walker()
NAMES = list(TAKE.p)
POSITIONS = np.stack(list(TAKE.p.values()), axis=1)
FRAMES = len(POSITIONS)


def assert_is_the_walker(clip, within_m=1e-4, parts=NEEDED):
    """The floor's height is the reader's to find, and its heading the file's."""
    found, true = (np.stack([points[part] for part in parts], axis=1) for points in (clip.points, TAKE.p))
    found, true = (points - points.mean(axis=(0, 1)) for points in (found, true))
    assert np.linalg.norm(found - true, axis=2).max() < within_m


def in_order(order):
    index = find_points(NAMES)
    positions = np.tile(POSITIONS[:, :1], (1, len(ORDERS[order]), 1))
    for point, column in find_points(ORDERS[order]).items():
        positions[:, column] = POSITIONS[:, index[point]] if point in index else np.nan
    return positions


def test_named_positions_give_the_turns_that_made_them(tmp_path):
    np.savez(tmp_path / "walk.npz", joints=POSITIONS, joint_names=NAMES, fps=60)
    clip = kinecho.read_body_clip(tmp_path / "walk.npz")
    assert_is_the_walker(clip)
    assert clip.t[-1] == pytest.approx(2.0) and not clip.notes
    for part in ("pelvis", "chest", "left_thigh", "right_shin", "left_foot", "right_forearm"):
        assert np.mean(degrees_apart(clip.turns[part], TAKE.R[TURNED_BY[part]])) < 3.0, part


@pytest.mark.parametrize("order", ["SMPL's body", "LAFAN1", "COCO", "Human3.6M", "MediaPipe", "OpenPose"])
def test_an_array_with_no_names_is_known_by_its_proportions(tmp_path, order):
    np.save(tmp_path / "walk.npy", 100.0 * in_order(order))
    clip = kinecho.read_body_clip(tmp_path / "walk.npy", input_fps=60)
    assert is_body_clip(tmp_path / "walk.npy") and order in clip.notes[0] and clip.t[-1] == pytest.approx(2.0)
    assert_is_the_walker(clip)


def test_left_handed_axes_are_put_right(tmp_path):
    np.savez(tmp_path / "walk.npz", joints=POSITIONS * (-1, 1, 1), joint_names=NAMES)
    assert_is_the_walker(kinecho.read_body_clip(tmp_path / "walk.npz"))


def test_a_map_names_the_joints_of_any_other_order(tmp_path):
    np.save(tmp_path / "walk.npy", np.stack([TAKE.p[part] for part in NEEDED], axis=1))
    with pytest.raises(InputError, match="12 joints are in no order"):
        kinecho.read_body_clip(tmp_path / "walk.npy")
    (tmp_path / "map.toml").write_text("[joints]\n" + "".join(f'{part} = "{i}"\n' for i, part in enumerate(NEEDED)))
    assert_is_the_walker(kinecho.read_body_clip(tmp_path / "walk.npy", map=tmp_path / "map.toml"))


def test_a_tables_short_gap_is_bridged_and_its_long_one_refused(tmp_path):
    def read(missing):
        rows = np.column_stack([np.arange(FRAMES) / 30, POSITIONS.reshape(FRAMES, -1)])
        rows[missing, 1 + 3 * NAMES.index("left_knee")] = np.nan
        header = ";".join(["time", *(f"{name}.{axis}" for name in NAMES for axis in "XYZ")])
        np.savetxt(tmp_path / "walk.csv", rows, "%.5f", ";", header=header, comments="")
        return kinecho.read_body_clip(tmp_path / "walk.csv")

    clip = read(slice(60, 62))
    assert_is_the_walker(clip, 0.03)
    assert is_body_clip(tmp_path / "walk.csv") and "0.10 s, in left_knee at 1.97 s" in clip.notes[0]
    with pytest.raises(InputError, match=r"at 1\.97 s: left_knee is missing for 0\.70 s"):
        read(slice(60, 80))


def test_an_amc_turns_each_bone_about_its_own_axes(tmp_path):
    """A bone starts at its joint. Where several joints hang from one, a rigid bone leads to each."""
    axes = Rotation.from_euler("xyz", (20, -35, 50), degrees=True)
    bones, hierarchy, angles = [], [], {}
    for joint, parent in list(TAKE.parents.items())[1:]:
        name = joint.replace(" ", "_")
        offset = TAKE.R[parent][0].T @ (TAKE.p[joint][0] - TAKE.p[parent][0])
        length = np.linalg.norm(offset)
        bones += [f"begin\nname to_{name}\ndirection {' '.join(map(str, offset / length))}\nlength {length}"]
        bones += [f"axis 0 0 0 XYZ\nend\nbegin\nname {name}\ndirection 0 0 1\nlength 0\naxis 20 -35 50 XYZ"]
        bones += ["dof rx ry rz\nend"]
        hierarchy += [f"{'root' if parent == 'pelvis' else parent} to_{name}", f"to_{name} {name}"]
        turn = Rotation.from_matrix(TAKE.R[parent].swapaxes(1, 2) @ TAKE.R[joint])
        angles[name] = (axes.inv() * turn * axes).as_euler("xyz", degrees=True)
    angles["root"] = np.hstack([TAKE.p["pelvis"], Rotation.from_matrix(TAKE.R["pelvis"]).as_euler("xyz", degrees=True)])
    root = ":root\norder TX TY TZ RX RY RZ\naxis XYZ\norientation 0 0 0\n:bonedata"
    frames = [
        f"{i + 1}\n" + "".join(f"{n} {' '.join(map(str, a[i]))}\n" for n, a in angles.items()) for i in range(FRAMES)
    ]
    (tmp_path / "07_01.amc").write_text(":DEGREES\n" + "".join(frames))
    with pytest.raises(InputError, match=r"as 07\.asf"):
        kinecho.read_body_clip(tmp_path / "07_01.amc")
    (tmp_path / "07.asf").write_text("\n".join([root, *bones, ":hierarchy\nbegin", *hierarchy, "end"]))
    clip = kinecho.read_body_clip(tmp_path / "07_01.amc")
    assert_is_the_walker(clip)
    assert clip.t[-1] == pytest.approx(1.0) and "120 frames a second" in clip.notes[0]


@pytest.mark.slow
def test_markers_on_the_skin_give_the_joints_beneath(tmp_path):
    ezc3d = pytest.importorskip("ezc3d")
    on_skin = {
        "ASI": ("pelvis", (0.05, 0.125, 0.085)),
        "PSI": ("pelvis", (-0.12, 0.04, 0.085)),
        "KNE": ("knee", (0, 0.06, 0)),
        "ANK": ("ankle", (0, 0.04, 0)),
        "TOE": ("toe", (0, 0, 0.02)),
        "SHO": ("shoulder", (0, 0, 0.05)),
        "ELB": ("elbow", (0, 0.04, 0)),
        "WRA": ("wrist", (0.03, 0, 0)),
        "WRB": ("wrist", (-0.03, 0, 0)),
    }
    markers = {}
    for side, y in (("left", 1), ("right", -1)):
        for label, (part, offset) in on_skin.items():
            joint = part if part == "pelvis" else f"{side}_{part}"
            R = TAKE.R["chest" if part == "shoulder" else joint]
            markers[f"Ada:{side[0].upper()}{label}"] = TAKE.p[joint] + R @ (np.array(offset) * (1, y, 1))
    file = ezc3d.c3d()
    file["parameters"]["POINT"]["RATE"]["value"] = [30]
    file["parameters"]["POINT"]["LABELS"]["value"] = list(markers)
    file["data"]["points"] = 1000.0 * np.stack(list(markers.values()), axis=1).T
    file.write(str(path := tmp_path / "walk.c3d"))
    assert_is_the_walker(kinecho.read_body_clip(path), 0.025)
    for size, cause in ((700, "before its first frame"), (20_000, "of its 121 frames")):
        (tmp_path / "cut.c3d").write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match=cause):
            kinecho.read_body_clip(tmp_path / "cut.c3d")


@pytest.mark.slow
def test_an_fbx_is_posed_with_its_scales_and_an_empty_take_is_passed_over(tmp_path):
    pytest.importorskip("ufbx")
    ticks = ",".join(str(frame * 46186158000 // 30) for frame in range(FRAMES))
    objects = ['Model: 1, "Model::rig", "Null" { Properties70: { P: "Lcl Scaling", "", "", "A",100,100,100\n} }']
    objects += ['AnimationStack: 2, "AnimStack::walk", "" { Properties70: { P: "LocalStart", "KTime", "Time", "",0']
    objects += [
        f'P: "LocalStop", "KTime", "Time", "",{4 * 46186158000}\n}} }}',
        'AnimationLayer: 3, "AnimLayer::a", "" {}',
    ]
    objects += [
        'AnimationStack: 4, "AnimStack::Take 001", "" { Properties70: { P: "LocalStart", "KTime", "Time", "",0',
        f'P: "LocalStop", "KTime", "Time", "",{9 * 46186158000}\n}} }}',
        'AnimationLayer: 5, "AnimLayer::b", "" {}',
    ]
    links = ['C: "OO",1,0', 'C: "OO",3,2', 'C: "OO",5,4']
    ids = {None: 1} | {joint: 100 * (i + 1) for i, joint in enumerate(NAMES)}
    for joint, parent in TAKE.parents.items():
        R_parent = TAKE.R[parent] if parent else np.tile(np.eye(3), (FRAMES, 1, 1))
        shifts = np.einsum("tji,tj->ti", R_parent, TAKE.p[joint] - (TAKE.p[parent] if parent else 0.0))
        angles = Rotation.from_matrix(R_parent.swapaxes(1, 2) @ TAKE.R[joint]).as_euler("xyz", degrees=True)
        at_rest = f'P: "Lcl Translation", "", "", "A",{",".join(map(str, shifts[0]))}\n'
        objects.append(f'Model: {ids[joint]}, "Model::{joint}", "LimbNode" {{ Properties70: {{ {at_rest}}} }}')
        links.append(f'C: "OO",{ids[joint]},{ids[parent]}')
        for node, key, values in ((ids[joint] + 10, "Translation", shifts), (ids[joint] + 20, "Rotation", angles)):
            objects.append(f'AnimationCurveNode: {node}, "AnimCurveNode::{key[0]}", "" {{}}')
            links += [f'C: "OO",{node},3', f'C: "OP",{node},{ids[joint]}, "Lcl {key}"']
            for curve, axis, column in zip(range(node + 1, node + 4), "XYZ", values.T, strict=True):
                arrays = {"KeyTime": ticks, "KeyValueFloat": ",".join(f"{x:.7f}" for x in column), "KeyAttrFlags": "4"}
                arrays |= {"KeyAttrDataFloat": "0,0,0,0", "KeyAttrRefCount": str(FRAMES)}
                body = "".join(f"{name}: *{a.count(',') + 1} {{\na: {a}\n}}\n" for name, a in arrays.items())
                objects.append(f'AnimationCurve: {curve}, "AnimCurve::", "" {{\n{body}}}')
                links.append(f'C: "OP",{curve},{node}, "d|{axis}"')
    head = "; FBX 7.4.0 project file\nFBXHeaderExtension: {\nFBXVersion: 7400\n}"
    settings = 'GlobalSettings: { Properties70: { P: "TimeMode", "enum", "", "",6\n} }'
    text = "\n".join([head, settings, "Objects: {", *objects, "}\nConnections: {", *links, "}\n"])
    (tmp_path / "walk.fbx").write_text(text)
    clip = kinecho.read_body_clip(tmp_path / "walk.fbx")
    assert_is_the_walker(clip)
    assert clip.layout.unit_m == 0.01 and clip.t[-1] == pytest.approx(4.0)
    (tmp_path / "walk.fbx").write_text(text[:5000])
    with pytest.raises(InputError, match="damaged"):
        kinecho.read_body_clip(tmp_path / "walk.fbx")


def save_as_torch(path, tensors, extra=b""):
    """Write what `torch.save` does. Each tensor is a transposed view, one number into its storage."""

    def plain(value):
        return pickle.dumps(value, 2)[2:-1]

    layout = b"\x80\x02}(" + extra + plain("smpl_params_global") + b"}("
    with zipfile.ZipFile(path, "w") as archive:
        for key, (name, values) in enumerate(tensors.items()):
            archive.writestr(f"results/data/{key}", np.r_[9.0, values.T.ravel()].astype("<f4").tobytes())
            storage = b"(" + plain("storage") + b"ctorch\nFloatStorage\n" + plain(str(key)) + plain("cpu") + b"K\0tQ"
            view = plain(1) + plain(values.shape) + plain((1, len(values)))
            layout += plain(name) + b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + b"\x89tR"
        archive.writestr("results/data.pkl", layout + b"uu.")


def test_gvhmrs_results_are_read_and_nothing_in_them_is_run(tmp_path):
    swing = np.sin(np.linspace(0.0, 3.0, 20))[:, None]
    tensors = {"global_orient": 0.2 * swing * (0, 1, 0), "body_pose": 0.1 * swing * np.cos(np.arange(63))}
    tensors["transl"] = swing * (0.3, 0, 0) + (0, 1.3, 0)
    made = tmp_path / "made"
    call = b"Vnote\ncos\nmkdir\n" + pickle.dumps((str(made),), 2)[2:-1] + b"R"
    save_as_torch(tmp_path / "hmr4d_results.pt", tensors, call)
    np.savez(tmp_path / "same.npz", **tensors)
    clip, same = (kinecho.read_body_clip(tmp_path / name) for name in ("hmr4d_results.pt", "same.npz"))
    np.testing.assert_allclose(clip.points["left_wrist"], same.points["left_wrist"], atol=1e-5)
    assert not made.exists() and is_body_clip(tmp_path / "hmr4d_results.pt")
    with zipfile.ZipFile(tmp_path / "bbx.pt", "w") as archive:
        archive.writestr("bbx/data.pkl", pickle.dumps({"bbx_xys": 0}, 2))
    assert not is_body_clip(tmp_path / "bbx.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "hmr4d_results.pt").read_bytes()[:900])
    with pytest.raises(InputError, match="not a whole PyTorch file"):
        kinecho.read_body_clip(tmp_path / "cut.pt")


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["g1", "panda"])
def test_a_file_of_no_kind_is_blamed_and_not_the_robot(tmp_path, robot):
    np.save(tmp_path / "table.npy", np.ones((9, 7)))
    (tmp_path / "notes.json").write_text("{}")
    (tmp_path / "prices.csv").write_text("a,b\n1,2\n3,4\n")
    dispatcher = Dispatcher(Request(robot=robot))
    for name in ("table.npy", "notes.json", "prices.csv"):
        error = dispatcher.run(tmp_path / name, tmp_path / "out.npz").error
        assert error.startswith(str(tmp_path / name)) and "no hand" not in error and "--tip" not in error


def test_a_rate_is_a_guess_unless_the_file_the_user_or_a_known_dataset_gives_it(tmp_path):
    def read(positions, **options):
        np.save(tmp_path / "walk.npy", positions)
        return kinecho.read_body_clip(tmp_path / "walk.npy", **options)

    y_up = in_order("SMPL's body")[..., [1, 2, 0]]
    anywhere = y_up + np.array([0.5, 0.0, 0.5])
    assert "--input-fps" in read(anywhere).guesses[0]
    assert not read(anywhere, input_fps=30).guesses
    as_humanml3d = read(y_up - y_up[0, 0] * (1, 0, 1))
    assert not as_humanml3d.guesses and as_humanml3d.t[-1] == pytest.approx((FRAMES - 1) / 20)


def test_an_unusual_up_axis_and_unnamed_sides_that_do_not_fit_are_guesses_until_a_map_settles_them(tmp_path):
    np.save(tmp_path / "walk.npy", in_order("COCO")[..., [0, 2, 1]] * (1, -1, -1))
    clip = kinecho.read_body_clip(tmp_path / "walk.npy", input_fps=30)
    assert ["left and right" in clip.guesses[0], "-y is up" in clip.guesses[1]] == [True, True]
    (tmp_path / "map.toml").write_text('up = "-y"\nmirrored = true\n')
    assert not kinecho.read_body_clip(tmp_path / "walk.npy", input_fps=30, map=tmp_path / "map.toml").guesses


def test_an_order_that_would_cross_the_arms_does_not_fit(tmp_path):
    positions = in_order("Human3.6M")
    np.save(tmp_path / "walk.npy", positions[:, [0, 4, 5, 6, 1, 2, 3, *range(7, 17)]])
    with pytest.raises(InputError, match="in no order"):
        kinecho.read_body_clip(tmp_path / "walk.npy")


def test_points_in_a_picture_are_refused(tmp_path):
    pixels = 400.0 * POSITIONS[..., [1, 2, 0]]
    pixels[..., 2] = np.random.default_rng(0).uniform(0.5, 1.0, pixels.shape[:2])
    np.savez(tmp_path / "walk.npz", joints=pixels, joint_names=NAMES, fps=30)
    with pytest.raises(InputError, match="flat along z"):
        kinecho.read_body_clip(tmp_path / "walk.npz")


@pytest.mark.parametrize("flag", ["left_knee_visibility", "is_tracked", "a fourth number"])
def test_a_position_that_the_tracker_disowns_is_a_gap(tmp_path, flag):
    positions = POSITIONS.copy()
    seen = np.ones(positions.shape[:2])
    knee = NAMES.index("left_knee")
    positions[60, knee] += 0.5
    seen[60, knee] = 0.0
    if flag == "a fourth number":
        np.savez(path := tmp_path / "walk.npz", estimate=np.dstack([positions, seen])[None], joint_names=NAMES)
    else:
        header = ",".join([*(f"{name}_{axis}" for name in NAMES for axis in "xyz"), flag])
        rows = np.column_stack([positions.reshape(FRAMES, -1), seen[:, knee]])
        np.savetxt(path := tmp_path / "walk.csv", rows, "%.5f", ",", header=header, comments="")
    clip = kinecho.read_body_clip(path, input_fps=30)
    assert_is_the_walker(clip, 0.03)
    assert "Gaps were bridged" in clip.notes[0]


@pytest.mark.parametrize("label", ["", "{axis}{number}", "{name}_{axis}"])
def test_a_search_knows_a_table_with_spaces_numbered_joints_or_no_header(tmp_path, label):
    columns = [label.format(number=n, name=name, axis=a) for n, name in enumerate(ORDERS["COCO"]) for a in "xyz"]
    rows = np.nan_to_num(in_order("COCO")).reshape(FRAMES, -1)
    np.savetxt(tmp_path / "walk.txt", rows, "%.5f", header=" ".join(columns).strip(), comments="")
    assert is_body_clip(tmp_path / "walk.txt")
    assert_is_the_walker(kinecho.read_body_clip(tmp_path / "walk.txt"))


def test_positions_of_a_person_who_stays_bent_keep_their_pelvis_and_chest(tmp_path):
    """The chest is bent at its own joint, so the pelvis is not in line with the shoulders in any frame."""
    p = dict(TAKE.p)
    bow = TAKE.R["chest"] @ Rotation.from_euler("y", 70, degrees=True).as_matrix() @ TAKE.R["chest"].swapaxes(1, 2)
    for name in NAMES:
        if any(part in name for part in ("neck", "head", "collar", "shoulder", "elbow", "wrist")):
            p[name] = p["chest"] + np.einsum("tij,tj->ti", bow, p[name] - p["chest"])
    np.savez(tmp_path / "bow.npz", joints=np.stack(list(p.values()), axis=1), joint_names=NAMES, fps=30)
    turns = kinecho.read_body_clip(tmp_path / "bow.npz").turns
    assert np.mean(degrees_apart(turns["pelvis"], TAKE.R["pelvis"])) < 3.0
    assert np.mean(degrees_apart(turns["chest"], bow @ TAKE.R["chest"])) < 3.0
