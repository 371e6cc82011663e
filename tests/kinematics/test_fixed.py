import numpy as np
import pytest

from kinecho.kinematics.description import Description
from kinecho.kinematics.model import Model

ARM = '<geom size="0.1"/><body name="tip" pos="0.3 0 0"><joint name="j"/><geom size="0.1"/></body>'
LOOSE = '<body name="cube" pos="1 0 0"><freejoint name="cube"/><geom size="0.1"/></body>'
URDF = """<robot name="r"><link name="world"/><link name="root"/><link name="tip"/>
    <joint name="f" type="floating"><parent link="world"/><child link="root"/><origin xyz="0 0 1"/></joint>
    <joint name="j" type="continuous"><parent link="root"/><child link="tip"/><origin xyz="0.3 0 0"/></joint></robot>"""


def mjcf(bodies, rest=""):
    return f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>"


@pytest.mark.parametrize(
    "xml",
    [
        URDF,
        mjcf(f'<body name="root" pos="0 0 1" euler="0 0 90"><freejoint/>{ARM}</body>'),
        mjcf(f'<frame pos="1 0 0"><body name="root"><joint type="free"/>{ARM}</body></frame>'),
        mjcf(f'{LOOSE}<body name="root" pos="0 0 1"><freejoint/>{ARM}</body>'),
    ],
)
def test_a_fixed_robot_has_its_root_at_the_origin_and_so_does_its_description(xml):
    fixed = Model(Description("test", xml)).fixed()
    for model in (fixed, Model(Description("again", fixed.description.xml)), fixed.floating().fixed()):
        assert set(model.joints) - {"cube"} == {"j"}
        np.testing.assert_allclose(model.pose(model.q0, "root").flat(), (0, 0, 0, 1, 0, 0, 0), atol=1e-12)
        np.testing.assert_allclose(model.pose(model.q0, "tip").xyz, (0.3, 0, 0), atol=1e-12)


def test_keyframes_keep_their_joints():
    key = '<keyframe><key qpos="0 0 1 1 0 0 0 0.7"/></keyframe>'
    description = Description("test", mjcf(f"<body><freejoint/>{ARM}</body>", key))
    assert description.fixed().spec().compile().key_qpos.tolist() == [[0.7]]


def test_a_mounted_robot_beside_a_loose_object_is_left_alone():
    model = Model(Description("test", mjcf(f'{LOOSE}<body pos="0 0 1">{ARM}</body>')))
    assert model.fixed() is model
