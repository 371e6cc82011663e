import os
import subprocess
import sys

HEAD = "from kinecho.base.arrays import kernel\n"
CALLEE = HEAD + "@kernel\ndef value():\n    return {}\n"
CALLER = HEAD + "from callee import value\n@kernel\ndef twice():\n    return 2 * value()\n"


def test_a_cached_kernel_notices_an_edit_to_a_callee_in_another_file(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    command = [sys.executable, "-B", "-c", "import caller; print(caller.twice(), len(caller.twice.stats.cache_hits))"]

    def run():
        return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, text=True).split()

    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert [run(), run()] == [["2", "0"], ["2", "1"]]
    (tmp_path / "callee.py").write_text(CALLEE.format(21))
    assert run() == ["42", "0"]
