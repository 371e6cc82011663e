"""The tensors in a PyTorch `.pt`, read without PyTorch.

The file is a zip of raw numbers and a pickle that lays them out. That pickle is never unpickled: its instructions are
only parsed, and each call that it asks for is noted as data. So nothing in the file can be imported or run.
"""

import math
import pickletools
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import MAX_ARRAY_BYTES, MIB

MAX_LAYOUT_BYTES = 4 * MIB
_TYPES = {"torch HalfStorage": "<f2", "torch FloatStorage": "<f4", "torch DoubleStorage": "<f8"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, LookupError, TypeError, OverflowError)


class _Call(NamedTuple):
    """A call that a pickle asks for, and that is never made."""

    function: Any
    arguments: Any


def read_tensors(path: Path, group: str, keys: Sequence[str], cure: str) -> dict[str, Array]:
    """Return those of `saved[group][key]` that a file has, where `saved` is what `torch.save` was given."""
    try:
        with zipfile.ZipFile(path) as archive:
            layout = _layout_name(archive)
            saved = _parse(_member(archive, layout, MAX_LAYOUT_BYTES))
            tensors = saved.get(group) if isinstance(saved, dict) else None
            if not isinstance(tensors, dict):
                raise InputError(path, f"it has no `{group}`", cure)
            folder = layout.removesuffix("data.pkl")
            return {key: _tensor(archive, folder, tensors[key]) for key in keys if key in tensors}
    except InputError:
        raise
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check the path and its permissions.") from None
    except _DAMAGE as error:
        raise InputError(path, f"this is not a whole PyTorch file of plain tensors ({error!s:.80})", cure) from None


def mentions(path: Path, key: str) -> bool:
    """Whether a file has this key anywhere. One that is damaged may have had it."""
    try:
        with zipfile.ZipFile(path) as archive:
            return key.encode() in _member(archive, _layout_name(archive), MAX_LAYOUT_BYTES)
    except (OSError, *_DAMAGE):
        return True


def _layout_name(archive: zipfile.ZipFile) -> str:
    return next((name for name in archive.namelist() if name.endswith("/data.pkl")), "data.pkl")


def _member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    if archive.getinfo(name).file_size > max_bytes:
        raise ValueError(f"a part of it is over {max_bytes // MIB} MiB")
    return archive.read(name)


def _tensor(archive: zipfile.ZipFile, folder: str, call: Any) -> Array:
    if not isinstance(call, _Call) or call.function != "torch._utils _rebuild_tensor_v2":
        raise ValueError("it holds something else")
    (_, storage_type, key, *_), offset, shape, strides, *_ = call.arguments
    if not (isinstance(storage_type, str) and isinstance(key, str)):
        raise ValueError("a tensor has no storage")
    if not all(isinstance(number, int) and number >= 0 for number in (offset, *shape, *strides)):
        raise ValueError("a tensor has no shape")
    if len(shape) > 8 or 8 * math.prod(shape) > MAX_ARRAY_BYTES:
        raise ValueError(f"a tensor is over {MAX_ARRAY_BYTES // MIB} MiB")
    dtype = np.dtype(_TYPES[storage_type])
    content = _member(archive, f"{folder}data/{key}", MAX_ARRAY_BYTES)
    steps = [stride * dtype.itemsize for stride in strides]
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if last >= len(content) // dtype.itemsize:
        raise ValueError("a tensor reaches beyond its storage")
    return np.ndarray(shape, dtype, content, offset * dtype.itemsize, steps).astype(float)


def _parse(layout: bytes) -> Any:
    """Return a pickle's dictionaries, tuples and plain values, with a `_Call` in place of any other object."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def taken(start: int) -> tuple[Any, ...]:
        items = tuple(stack[start:])
        del stack[start:]
        return items

    for opcode, argument, _ in pickletools.genops(layout):
        match opcode.name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                marks.append(len(stack))
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "EMPTY_DICT" | "EMPTY_LIST":
                stack.append({})  # No list is needed, so each stays empty.
            case "APPEND" | "BUILD":
                stack.pop()
            case "APPENDS":
                taken(marks.pop())
            case "SETITEM" | "SETITEMS":
                items = taken(-2 if opcode.name == "SETITEM" else marks.pop())
                pairs = zip(items[::2], items[1::2], strict=True)
                if isinstance(stack[-1], dict):
                    stack[-1].update((key, value) for key, value in pairs if isinstance(key, str))
            case "TUPLE":
                stack.append(taken(marks.pop()))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(taken(-int(opcode.name[-1])))
            case "STACK_GLOBAL":
                stack.append(" ".join(name[:100] for name in taken(-2)))
            case "REDUCE" | "NEWOBJ":
                call = _Call(*taken(-2))
                stack.append({} if call.function == "collections OrderedDict" else call)
            case "BINPERSID":
                pass  # The storage's description stays on the stack.
            case name if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case _ if argument is not None and not opcode.stack_before:
                stack.append(argument)
            case name:
                raise ValueError(f"its pickle has the instruction {name}")
    return stack.pop()
