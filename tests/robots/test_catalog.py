import numpy as np
import pytest

from kinecho.base.errors import InputError
from kinecho.robots.catalog import load_robot
from support.oracles import MujocoRobot, random_q

VENDOR_FILES = {
    "nero": "agilex_nero/nero_description.urdf",
    "revo2-left": "brainco_revo2/revo2_left_hand.urdf",
    "revo2-right": "brainco_revo2/revo2_right_hand.urdf",
    **{
        f"{hand}-{side}": f"{hand}_hand/{hand}_hand_{side}.urdf"
        for hand in ("allegro", "leap")
        for side in ("left", "right")
    },
    "gx11": "gex/gx11.urdf",
    "ex12": "gex/ex12.urdf",
}


@pytest.mark.parametrize("name", VENDOR_FILES)
def test_a_builtin_robot_moves_as_the_vendors_file_does(data, name):
    model, vendor = load_robot(name), MujocoRobot(data / "robots" / VENDOR_FILES[name])
    links, rng = [vendor.model.body(b).name for b in range(vendor.model.nbody)], np.random.default_rng(0)
    assert len(model.joints) + len(model.mimics) == vendor.model.njnt
    for joint in model.joints.values():
        assert [joint.lower, joint.upper] == vendor.model.joint(joint.name).range.tolist()
    for _ in range(50):
        q, values = random_q(model, rng)
        vendor.place(values)
        np.testing.assert_allclose(model.link_poses(q, links), [vendor.pose(link) for link in links], atol=1e-5)
    assert model.description.spec().compile().body_mass.sum() == pytest.approx(vendor.model.body_mass.sum(), rel=1e-3)


def test_an_unknown_name_lists_the_builtin_robots():
    with pytest.raises(InputError, match=r"Did you mean 'nero'\?.*revo2-left"):
        load_robot("neor")
