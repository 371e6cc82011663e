"""The parts of numba that kinecho uses although numba does not promise to keep them, and a check that they are there.

`pyproject.toml` bounds numba's version for this reason. Raise the bound once `tests/base/test_compiled.py` passes.
"""

from functools import cache
from operator import attrgetter
from typing import Any

from kinecho.base.errors import InputError

REQUIREMENT = "numba>=0.62,<0.69"
"""The same range as in `pyproject.toml`."""
COMPILE_EVENT = "numba:compile"
"""Lasts while a function is compiled. Loading it from the cache is no such event."""
LOCK_EVENT = "numba:compiler_lock"
"""Lasts while numba holds its compiler lock, to compile or to look in the cache."""

_ATTRIBUTES = (
    "dispatcher.Dispatcher.compile",
    "dispatcher.Dispatcher.enable_caching",
    "dispatcher.Dispatcher.get_overload",
    "codegen.CPUCodegen._module_pass_manager",
    "codegen.JITCodeLibrary._get_module_for_linking",
    "codegen.JITCodeLibrary._optimize_final_module",
    "codegen.JITCodeLibrary._optimize_functions",
    "base.BaseContext.call_internal",
    "base.BaseContext.get_abi_sizeof",
    "base.BaseContext.get_dummy_value",
    "base.BaseContext.get_value_type",
    "base.BaseContext.make_array",
)
"""Under `numba.core`."""


def require(owner: object, path: str) -> Any:
    """Return the attribute at a dotted path, or raise an `InputError` that names the versions of numba that have it."""
    try:
        return attrgetter(path)(owner)
    except AttributeError:
        raise _changed(path) from None


@cache
def check_numba() -> None:
    """Raise an `InputError` if the installed numba lacks a method or an event that this package relies on."""
    from numba import core

    for path in _ATTRIBUTES:
        require(core, path)
    events = require(core, "event._builtin_kinds")
    for event in (COMPILE_EVENT, LOCK_EVENT):
        if event not in events:
            raise _changed(f"event {event}")


def _changed(what: str) -> InputError:
    import numba

    cause = f"it has no {what}, which kinecho relies on"
    return InputError(f"numba {numba.__version__}", cause, f"Run: pip install '{REQUIREMENT}'")
