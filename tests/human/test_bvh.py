import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinecho.base.errors import InputError
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.human.formats.body_formats import is_body_clip
from kinecho.human.formats.bvh import MAX_DEPTH, MAX_JOINTS, read_bvh
from support.skeletons import take_of, walker

pytestmark = pytest.mark.filterwarnings("ignore:Gimbal lock")
TAKE = walker(seconds=2).frames(slice(50, 56)).rebased().renamed(lambda name: f"Bip01 {name}")
TEXT = TAKE.bvh(orders=("XYZ", "ZXY", "YXZ", "ZYX", "XZY", "YZX", "ZXY"))
LINES = TEXT.splitlines()
HEAD, ROWS = TEXT[: TEXT.index(LINES[-6])], "\n".join(LINES[-6:])
JOINT = "JOINT a\n{\nOFFSET 0 0 1\nCHANNELS 1 Xrotation\n"


def read(tmp_path, content):
    (path := tmp_path / "clip.bvh").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_bvh(path)


def assert_moves_as(skeleton, take, names=None):
    joints = range(len(skeleton.names))
    p, R = skeleton.poses(np.arange(len(skeleton.table)), joints, joints)
    for joint, name in enumerate(names or skeleton.names):
        np.testing.assert_allclose(p[:, joint], take.p[name], atol=1e-5)  # The text has six decimals.
        if joint not in skeleton.sites:
            np.testing.assert_allclose(R[:, joint], take.R[name], atol=1e-5)


SAVED = {
    "plain": TEXT,
    "crlf-bom": b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r"),
    "utf-16": TEXT.encode("utf-16"),
    "latin-1": TEXT.replace("head", "tête").encode("latin-1"),
    "shift-jis": TEXT.replace("head", "頭ボマボ").encode("shift-jis"),
    "tabs": TEXT.replace(" ", "\t"),
    "blank-lines": TEXT.replace("\n", " \n\n") + "\x1a",
    "lower-case": TEXT.lower(),
    "braces-inline": TEXT.replace("\n{", "{"),
    "comments": "# Take 3\n" + TEXT.replace("{\n", "{\n// a note\n"),
    "one-name": re.sub("JOINT .*", "JOINT bone", TEXT),
    "decimal-comma": TEXT.replace(".", ","),
    "wrapped-rows": HEAD + ROWS.replace(" -", "\n-"),
    "no-break-spaces": TEXT.replace(" ", "\N{NO-BREAK SPACE}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved_the_joints_move_as_scipy_moved_them(tmp_path, form):
    names = read(tmp_path, TEXT).names
    skeleton = read(tmp_path, SAVED[form])
    assert_moves_as(skeleton, TAKE, names)
    assert len(set(skeleton.names)) == len(TAKE.parents)
    assert skeleton.frame_s == pytest.approx(1 / 30)


def test_a_real_file_with_mixed_rotation_orders_matches_scipy(data):
    path = data / "mocap" / "fair_wave_hello.bvh"
    assert_moves_as(read_bvh(path), take_of(path))


@pytest.mark.slow
@given(st.floats(-1e9, 1e9), st.sampled_from(["{!r}", "{:+.3f}", "{:.25f}", "{:E}", "{:.0f}.", "{:030.4f}"]))
def test_numbers_are_read_as_python_reads_them(tmp_path_factory, value, form):
    word = form.format(value)
    text = f"ROOT{JOINT[5:]}}}\nMOTION\nFrames: 1\nFrame Time: .1\n{word}"
    assert read(tmp_path_factory.getbasetemp(), text).table[0, 0] == pytest.approx(float(word), rel=1e-15, abs=1e-280)


def with_word(word):
    return "\n".join([*LINES[:-3], f"1 {word} {LINES[-3].split(' ', 2)[2]}", *LINES[-2:]])


BAD = [
    *(
        (with_word(word), f"line {len(LINES) - 2}, value 2: '{word}' is not a usable number")
        for word in ("nan", "-inf", "1.#QNAN", "1e400", "1e", "-", "1.2.3", "1,5")
    ),
    (with_word(""), f"line {len(LINES) - 2}: it has 65 values, where the joints have 66"),
    (with_word("1 2"), f"line {len(LINES) - 2}: it has 67 values"),
    (TEXT[:-100], f"line {len(LINES)}.*cut short"),
    (TEXT[: TEXT.index("OFFSET", 500) + 3], "cut short"),
    (TEXT[: TEXT.index("rotation", 500)], "cut short"),
    (TEXT.replace("Frames: 6", "Frames: 9"), f"line {len(LINES) - 7}: it announces 9 frames, but 6 follow"),
    (TEXT.replace("Frames: 6", "Frames: 5"), "announces 5 frames, but 6 follow"),
    (TEXT.replace("Frames: 6", "Frames: 99999999999"), "over a day"),
    (TEXT.replace("Frames: 6", "Frames: six"), "not followed by `Frames:`"),
    (HEAD, "no frames"),
    (TEXT.replace("0.033333333", "0"), "frame time is 0"),
    (TEXT.replace("0.033333333", "33.3"), "in seconds"),
    (TEXT.replace("OFFSET 0.00000000", "OFFSET nan", 1), "line 4: 'nan'"),
    (TEXT.replace("CHANNELS 6", "CHANNELS 5"), "line 5: 5 channels are announced"),
    (TEXT.replace("Xposition", "Wrotation"), "line 5"),
    (TEXT.replace("}\n", "", 1), "no closing brace"),
    (TEXT.replace("MOTION", "}\nMOTION"), "a closing brace too many"),
    (re.sub("OFFSET .*", "", TEXT, count=1), "without an OFFSET"),
    ("<html>", "line 1: this is not a BVH file"),
    (JOINT * 10**5, f"line {4 * MAX_DEPTH + 1}: .*nests over"),
    (JOINT + (JOINT + "}\n") * MAX_JOINTS, f"over {MAX_JOINTS} joints"),
]


@pytest.mark.parametrize(("text", "complaint"), BAD, ids=range(len(BAD)))
def test_a_bad_file_gets_its_line_and_cause(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, text)


@given(st.integers(0, len(TEXT)), st.integers(0, 60), st.sampled_from(["", "}", "{", "0", " 9e8 ", "\n", "End Site"]))
def test_damage_anywhere_is_refused_or_read_as_a_finite_clip(tmp_path_factory, at, length, patch):
    (path := tmp_path_factory.getbasetemp() / "damaged.BVH").write_text(TEXT[:at] + patch + TEXT[at + length :])
    assert is_body_clip(path)
    try:
        clip = read_body_clip(path)
    except InputError:
        return
    assert all(np.isfinite(values).all() for values in (*clip.points.values(), *clip.turns.values(), clip.floor))
