import subprocess
import sys
from pathlib import Path

import pytest

# In a process of its own, since other tests have long since loaded every kernel in this one.
SCRIPT = """
import gc, sys
from kinecho.base.compiled.linking import Kernel
from kinecho.human.samples import Action
from kinecho.devices.inputs.rokoko.link import SOLVED_SPEC, SPEC
from support.bench import Bench
from support.recordings import hand_keypoints

def loaded():
    return sum(len(kernel.overloads) for kernel in gc.get_objects() if type(kernel) is Kernel)

method = sys.argv[1]
bench = Bench(spec=SPEC) if method == "glove" else Bench(f"right.fingers.method={method}", spec=SOLVED_SPEC)
bench.setup.warm_up()
before, bench.curl = loaded(), 0.5
solved = {} if method == "glove" else {"keypoints": hand_keypoints(0.5)}
make = lambda: [bench.sample("right", **solved)]
bench.tick(Action.CLUTCH, make=make)
assert bench.run(0.2, (0.1, 0.0, 0.0), make)[-1].mode == "following" and bench.commands[-1][-1] > 0
assert loaded() == before > 0, (loaded(), before)
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["glove", "pinch", "dexpilot", "vector"])
def test_no_kernel_is_compiled_or_loaded_once_the_robot_can_move(method):
    subprocess.run([sys.executable, "-c", SCRIPT, method], cwd=Path(__file__).parents[1], check=True)
