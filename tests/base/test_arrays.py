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


def test_a_borrowed_function_is_watched_and_the_order_of_imports_spoils_no_cache(tmp_path):
    (tmp_path / "borrower.py").write_text(CALLER.replace("@kernel", "value = kernel(value)\n@kernel"))
    (tmp_path / "bystander.py").write_text(HEAD + "import callee\n@kernel\ndef twice():\n    return 0\n")

    def run(first, name):
        code = f"import {first}; from {name} import twice; print(twice(), len(twice.stats.cache_hits))"
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-B", "-c", code], env=environment, text=True).split()

    (tmp_path / "callee.py").write_text("def value():\n    return 1\n")
    assert [run("os", "bystander"), run("borrower", "bystander")] == [["0", "0"], ["0", "1"]]
    assert run("os", "borrower") == ["2", "0"]
    (tmp_path / "callee.py").write_text("def value():\n    return 21\n")
    assert run("os", "borrower") == ["42", "0"]
