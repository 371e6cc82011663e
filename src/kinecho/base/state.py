"""Saving and restoring the state of the tick's parts, exactly, so that a take replays from mid-session.

A part declares what changes between ticks. Each value is a number, a string enum, an array, another part, or a list or
tuple of those. JSON keeps every bit of a float.

    STATE = ("gap", "blend")                      # Each attribute is stored under its own name.
    STATE = ("gap", ("old", "new"))               # The attribute `new` is stored under the key "old".
    RETIRED_STATE = ("last_q",)                   # Older episodes hold this key, and nothing needs it now.

A part whose children vary also has `named_parts`, a dict of further parts by their keys.

The keys are a file format. To rename an attribute, pair it with its old key. To remove one, retire its key.
"""

from enum import Enum
from typing import Any

import numpy as np

_NUMBERS = (float, int)
"""Most of a state is these, so they are tried first."""


def snapshot(part: Any) -> Any:
    """Return the state of a part, and of all the parts in it, as plain values that JSON can hold."""
    if hasattr(part, "STATE"):
        values = {key: getattr(part, attribute) for key, attribute in _attributes(part).items()}
        values.update(getattr(part, "named_parts", {}))
        return {key: snapshot(value) for key, value in values.items()}
    if isinstance(part, np.ndarray):
        return part.tolist()
    if isinstance(part, list | tuple):
        return [snapshot(item) for item in part]
    return part.value if isinstance(part, Enum) else part


def restore(part: Any, saved: Any, *, strict: bool = True) -> Any:
    """Put a snapshot back into a part that was built as the saved one was, and return the part.

    What the snapshot lacks stays as built, so a later version may add keys, and columns to an array. A stored value
    that the part has no place for raises `ValueError`. Pass `strict=False` to skip such values instead, for a part
    that was built with other settings on purpose.
    """
    if type(part) in _NUMBERS:
        return type(part)(saved)
    if hasattr(part, "STATE"):
        if part.STATE or saved is not None:  # A part with no state may have been stored as null.
            _restore_keys(part, saved, strict)
        return part
    if isinstance(part, np.ndarray):
        part[..., : np.shape(saved)[-1]] = saved
        return part
    if isinstance(part, list | tuple):
        items = [restore(item, value, strict=strict) for item, value in zip(part, saved, strict=True)]
        return part._make(items) if hasattr(part, "_make") else type(part)(items)
    if part is not None:
        return type(part)(saved)
    if strict and saved is not None:
        raise ValueError("the stored state has a part that was not built")
    return None


def _restore_keys(part: Any, saved: dict[str, Any], strict: bool) -> None:
    attributes = _attributes(part)
    children = getattr(part, "named_parts", {})
    retired = getattr(part, "RETIRED_STATE", ())
    for key, value in saved.items():
        if key in attributes:
            built = getattr(part, attributes[key])
            setattr(part, attributes[key], restore(built, value, strict=strict))
        elif key in children:
            restore(children[key], value, strict=strict)
        elif strict and value is not None and key not in retired:
            raise ValueError(f"{type(part).__name__} has no stored key {key!r}")


def _attributes(part: Any) -> dict[str, str]:
    """Return the name of the attribute behind each stored key."""
    return dict((entry, entry) if isinstance(entry, str) else entry for entry in part.STATE)
