"""Declaring a kernel, and calling one with little overhead."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from kinecho.base.compiled.cache import enable_cache
from kinecho.base.compiled.internals import check_numba

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result")
_types: dict[Hashable, Any] = {}
_overloads: dict[Hashable, Any] = {}


def kernel(function: _Function) -> _Function:
    """Compile on first use, and cache on disk. A kernel cannot allocate, and counts no references.

    It keeps the GIL: a tick calls a dozen kernels, and would have to win it back from other threads after each.
    Numba checks no bounds, so callers check shapes. `fastmath` stays off, since it assumes that NaN never occurs.
    """
    import numba

    check_numba()
    if numba.config.DISABLE_JIT:
        return function
    from kinecho.base.compiled.linking import Kernel

    compiled = Kernel(function)
    enable_cache(compiled, function)
    return cast(_Function, compiled)


def bind(function: Callable[..., _Result], *fixed: object, example: tuple[object, ...] = ()) -> Callable[..., _Result]:
    """Fix a kernel's first arguments, and compile it for further ones of exactly the types in `example`.

    A call then skips numba's look at each argument's type, which for a dozen tables costs more than a small solve.
    """
    arguments = (*fixed, *example)
    key = function, _kind(arguments)
    if key not in _overloads:  # Numba takes a third of a millisecond just to hash such types.
        dispatcher: Any = function
        types = tuple(map(type_of, arguments))
        dispatcher.compile(types)
        _overloads[key] = dispatcher.get_overload(types)
    return partial(_overloads[key], *fixed)


def type_of(value: object) -> Any:
    """Return `numba.typeof(value)`, remembered, since numba takes a millisecond over each tuple of tables."""
    import numba

    key = _kind(value)
    if key not in _types:
        _types[key] = numba.typeof(value)
    return _types[key]


def _kind(value: object) -> Hashable:
    """Return all that decides the type which numba gives to an argument."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.dtype.isalignedstruct, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    if isinstance(value, float | int):
        return cast(Hashable, type(value))

    import numba

    return cast(Hashable, numba.typeof(value))
