"""Keeping compiled kernels on disk, and noticing when they are out of date.

Numba stamps a cached kernel with the file that defines it. But the machine code also holds the kernels that it calls
and the constants that it reads, so an edit to another file would go unnoticed. Here the stamp covers those as well.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from kinecho.base.compiled.internals import require

_STAMP = "_cache._cache_file._source_stamp"
"""Where a compiled function keeps its stamp."""
_COMPILER_STAMP = zlib.crc32(Path(__file__).with_name("linking.py").read_bytes())
"""That file decides how every kernel is compiled."""
_module_stamps: dict[str, tuple[object, ...]] = {}
"""For each module of cached kernels, the stamps of its own file and of all that it imports for them."""
_folders: list[Path] = []


def cache_folder() -> Path | None:
    """Return where the first kernel that was imported keeps its compiled code, if anywhere."""
    return _folders[0] if _folders else None


def has_cache() -> bool:
    """Return whether the kernels that are imported so far have somewhere to keep their compiled code."""
    return bool(_module_stamps)


def enable_cache(compiled: Any, function: Callable[..., Any]) -> None:
    """Have numba keep `compiled`, which it made from `function`, on disk if there is anywhere to write.

    Numba tries NUMBA_CACHE_DIR, the install and the user's cache folder. A shared temporary folder is not tried, since
    a cache is code, and another user could plant some there.
    """
    try:
        compiled.enable_caching()
    except RuntimeError:  # None of the folders can be written.
        return
    if not _folders:
        _folders.append(Path(compiled.stats.cache_path))
    # Numba would first import all that it can compile, which takes longer than loading every kernel of a run.
    compiled._cache.load_overload = require(compiled, "_cache._load_overload")
    file_stamp = require(compiled, _STAMP)
    if function.__globals__.get(function.__name__) is function:
        # A plain function that another module compiles. If its module got a stamp now, the stamps of that module's
        # importers would depend on the order of imports.
        return
    if function.__module__ not in _module_stamps:
        _module_stamps[function.__module__] = (file_stamp, *_imported_stamps(function.__globals__))
    # Numba compares the version before it unpickles the rest of an index. That rest names the arguments' classes, which
    # in a stale index may no longer exist. So the wider stamp goes with the version.
    version = require(compiled, "_cache._cache_file._version")
    compiled._cache._cache_file._version = version, _COMPILER_STAMP, _module_stamps[function.__module__]


def _imported_stamps(namespace: dict[str, object]) -> list[object]:
    """Return the stamps of the modules whose kernels a module has imported, and the numbers that it has named."""
    from numba.extending import is_jitted

    stamps: dict[str, object] = {}
    for value in namespace.values():
        home = _home(value)
        if home in _module_stamps:
            stamps[home] = _module_stamps[home]
        elif is_jitted(value) and require(value, "_cache").cache_path is not None:
            stamps[home] = require(value, _STAMP)
    numbers = {name: value for name, value in namespace.items() if isinstance(value, int | float)}
    return [*sorted(stamps.items()), repr(numbers)]


def _home(value: object) -> str:
    """Return the name of the module that `value` is, or comes from."""
    if isinstance(value, ModuleType):
        return value.__name__
    return str(getattr(value, "__module__", ""))
