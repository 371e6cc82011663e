import numpy as np
import pytest

from kinecho.retarget.dls import DampedLeastSquares
from kinecho.robots.catalog import load_robot
from kinecho.spatial.poses import Pose
from support.oracles import MujocoRobot
from support.recordings import track_rows


@pytest.mark.parametrize("seed", range(3))
def test_a_reachable_track_is_followed_smoothly_by_mujocos_measure(tmp_path, seed):
    model, poses = load_robot("nero"), [Pose.from_flat(row) for row in track_rows(seed=seed)[:, 1:].tolist()]
    (tmp_path / "nero.xml").write_text(model.description.xml)
    solver, oracle = (
        DampedLeastSquares(model, "link7", np.array([0, 0.5, 0, 1.2, 0, 0, 0.0])),
        MujocoRobot(tmp_path / "nero.xml"),
    )
    solver.reset(solver.search(poses[0], 1)[0])
    path = []
    for pose in poses:
        path.append(solver.solve(pose).copy())
        reached = oracle.place(dict(zip(model.joints, path[-1], strict=True))).pose("link7")
        np.testing.assert_allclose(reached, pose.matrix()[:3], atol=2e-3)  # Damping costs a little at speed.
        assert solver.errors[0] == pytest.approx(np.linalg.norm(reached[:, 3] - pose.xyz), abs=1e-12)
    assert np.abs(np.diff(path, 2, axis=0)).max() * 50**2 < 30
