"""What `kinecho run` does before its first tick."""

import subprocess
import sys

import pytest

RUN = """
import sys
from kinecho.cli import main
assert main(["run", "nero-revo2", "--input", sys.argv[1], "--port", "0"]) == 0
print(*sys.modules)
"""


@pytest.mark.slow
def test_a_built_in_rig_starts_without_the_libraries_that_are_slow_to_import(tmp_path):
    (track := tmp_path / "track.csv").write_text("t,x,y,z,qw,qx,qy,qz\n0,-0.3,0,0.4,0,0,1,0\n0.02,-0.3,0,0.4,0,0,1,0\n")
    for _ in range(2):  # The first may have to compile.
        done = subprocess.run([sys.executable, "-c", RUN, track], capture_output=True, text=True, check=True)
        if "Compiling" not in done.stdout:
            break
    slow = {"scipy.spatial", "scipy.linalg", "scipy.ndimage", "trimesh", "numba.np.linalg", "kinecho.rig.legs"}
    assert "kinecho.ui.operator.page" in done.stdout.split() and not slow & set(done.stdout.split())
