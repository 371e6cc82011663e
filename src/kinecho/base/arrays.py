"""The array type, and the decorator for compiled kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

_F = TypeVar("_F", bound=Callable[..., Any])


@contextmanager
def announcing_compilation(say: Callable[[str], None]) -> Iterator[None]:
    """Say so, once, if any kernel turns out not to be in the cache."""
    from numba.core import event

    unsaid = ["Compiling the solver. This takes about 10 seconds, once."]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if unsaid:
                say(unsaid.pop())

        def on_end(self, _: object) -> None:
            """Numba asks for both."""

    with event.install_listener("numba:compile", Listener()):
        yield


def kernel(function: _F) -> _F:
    """Compile on first use, cache on disk, and release the GIL.

    Numba checks no bounds, so callers check shapes. Its cache misses edits to a callee in another file, so a kernel
    calls only kernels of its own file. `fastmath` stays off, since it assumes that NaN never occurs.
    """
    from numba import njit  # Slow to import, and `kinecho report` needs only the types above.

    return cast(_F, njit(cache=True, nogil=True, error_model="numpy")(function))
