import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

vectors = st.tuples(*[st.floats(-1.8, 1.8)] * 3)  # As rotation vectors, these stay under half a turn.


def as_scipy(wxyz):
    return Rotation.from_quat(wxyz, scalar_first=True)


@given(vectors, vectors)
def test_rotations_agree_with_scipy(u, v):
    a, b, A, B = rot.from_rotvec(u), rot.from_rotvec(v), Rotation.from_rotvec(u), Rotation.from_rotvec(v)
    np.testing.assert_allclose(rot.to_matrix(rot.multiply(a, b)), (A * B).as_matrix(), atol=1e-12)
    np.testing.assert_allclose(rot.to_rotvec(tuple(-part for part in a)), u, atol=1e-12)
    np.testing.assert_allclose(rot.angle_between(a, b), (A.inv() * B).magnitude(), atol=1e-12)
    assert as_scipy(rot.from_matrix(A.as_matrix())).approx_equal(A, atol=1e-12)
    assert as_scipy(rot.from_rpy(u)).approx_equal(Rotation.from_euler("xyz", u), atol=1e-12)
    assert as_scipy(rot.slerp(a, b, 0.3)).approx_equal(Slerp([0, 1], Rotation.concatenate([A, B]))(0.3), atol=1e-9)


@given(vectors, vectors, vectors, vectors)
def test_poses_compose_as_matrices_do(p, u, r, v):
    a, b = Pose(p, rot.from_rotvec(u)), Pose(r, rot.from_rotvec(v))
    np.testing.assert_allclose((a @ b.inverse()).matrix(), a.matrix() @ np.linalg.inv(b.matrix()), atol=1e-12)
