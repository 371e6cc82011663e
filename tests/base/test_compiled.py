import importlib
import sys
import tomllib
from pathlib import Path

import numba
import pytest
from numba.core import caching, dispatcher, event

from kinecho.base.compiled import cache, internals, kernel
from kinecho.base.errors import InputError

HEAD = "from kinecho.base.compiled import kernel\n"
CALLEE = HEAD + "@kernel\ndef value():\n    return {}\n"
CALLER = HEAD + "from callee import value\n@kernel\ndef twice():\n    return 2 * value()\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import modules as a new process would. Return what the last one's `twice` gives, and whether it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*names):
        monkeypatch.setattr(cache, "_module_stamps", {})
        importlib.invalidate_caches()
        try:
            twice = [importlib.import_module(name) for name in names][-1].twice
            return twice(), bool(twice.stats.cache_hits)
        finally:
            for file in tmp_path.glob("*.py"):
                sys.modules.pop(file.stem, None)

    return run


def test_a_cached_kernel_notices_an_edit_to_a_callee_in_another_file(tmp_path, run):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert [run("caller"), run("caller")] == [(2, False), (2, True)]
    (tmp_path / "callee.py").write_text(CALLEE.format(21))
    assert run("caller") == (42, False)


def test_a_cached_kernel_notices_an_edit_to_a_constant_in_a_file_with_no_kernels(tmp_path, run):
    (tmp_path / "caller.py").write_text(CALLER.replace("value()", "value"))
    (tmp_path / "callee.py").write_text("value = 1")
    assert [run("caller"), run("caller")] == [(2, False), (2, True)]
    (tmp_path / "callee.py").write_text("value = 21")
    assert run("caller") == (42, False)


def test_a_borrowed_function_is_watched_and_the_order_of_imports_spoils_no_cache(tmp_path, run):
    (tmp_path / "borrower.py").write_text(CALLER.replace("@kernel", "value = kernel(value)\n@kernel"))
    (tmp_path / "bystander.py").write_text(HEAD + "import callee\n@kernel\ndef twice():\n    return 0\n")
    (tmp_path / "callee.py").write_text("def value():\n    return 1\n")
    assert [run("bystander"), run("borrower", "bystander")] == [(0, False), (0, True)]
    assert run("borrower") == (2, False)
    (tmp_path / "callee.py").write_text("def value():\n    return 21\n")
    assert run("borrower") == (42, False)


def test_a_numba_whose_cache_has_no_stamp_is_refused_with_the_cure(monkeypatch):
    monkeypatch.setattr(caching, "IndexDataCacheFile", lambda **_: object())
    with pytest.raises(InputError, match=r"_source_stamp.*pip install 'numba>="):
        kernel(lambda: 0)


@pytest.mark.parametrize("lost", ["get_overload", "numba:compiler_lock"])
def test_a_numba_that_lacks_a_method_or_an_event_is_refused_with_the_cure(monkeypatch, lost):
    if lost == "get_overload":
        monkeypatch.delattr(dispatcher._DispatcherBase, lost)
    else:
        monkeypatch.setattr(event, "_builtin_kinds", event._builtin_kinds - {lost})
    internals.check_numba.cache_clear()
    with pytest.raises(InputError, match=f"numba {numba.__version__}: .*{lost}.*pip install"):
        kernel(lambda: 0)


def test_the_cure_names_the_range_that_the_package_requires():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert internals.REQUIREMENT in project["dependencies"]


def test_a_cache_that_names_a_class_that_is_gone_is_compiled_again(tmp_path, run):
    source = HEAD + "from typing import NamedTuple\nclass {0}(NamedTuple):\n    x: int\n"
    source += "@kernel\ndef double(pair):\n    return 2 * pair.x\ntwice = lambda: double({0}(21))\n"
    source += "twice.stats = type('Stats', (), {{'cache_hits': double.stats.cache_hits}})\n"
    for name in ("Old", "New"):
        (tmp_path / "caller.py").write_text(source.format(name))
        assert [run("caller"), run("caller")] == [(42, False), (42, True)]


def test_a_kernel_that_only_kernels_call_gets_no_machine_code_and_takes_keywords(tmp_path, run):
    source = HEAD + "@kernel\ndef less(a, b):\n    return min(a - b, 99)\n"
    source += "@kernel\ndef both():\n    return less(b=1, a=9) + less(0.5, 2)\n"
    source += "twice = lambda: (both(), len(less.signatures))\ntwice.stats = both.stats\n"
    (tmp_path / "caller.py").write_text(source)
    assert run("caller")[0] == (6.5, 0)
