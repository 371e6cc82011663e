"""Saving and restoring the state of the tick's parts, exactly, so that a take replays from mid-session.

A part lists in `STATE` the attributes that change between ticks. Each is a number, a string enum, an array, another
part, or a list or tuple of those. JSON keeps every bit of a float.
"""

from enum import Enum
from typing import Any

import numpy as np


def snapshot(part: Any) -> Any:
    if hasattr(part, "STATE"):
        return {name: snapshot(getattr(part, name)) for name in part.STATE}
    if isinstance(part, np.ndarray):
        return part.tolist()
    if isinstance(part, list | tuple):
        return [snapshot(item) for item in part]
    return part.value if isinstance(part, Enum) else part


def restore(part: Any, saved: Any) -> Any:
    """Put a snapshot back into a part built as the saved one was, and return it. What it lacks stays as built.

    So a later version may add names to `STATE`, and columns to an array.
    """
    if hasattr(part, "STATE"):
        for name in saved.keys() & part.STATE:
            setattr(part, name, restore(getattr(part, name), saved[name]))
        return part
    if isinstance(part, np.ndarray):
        part[..., : np.shape(saved)[-1]] = saved
        return part
    if isinstance(part, list | tuple):
        items = [restore(item, value) for item, value in zip(part, saved, strict=True)]
        return part._make(items) if hasattr(part, "_make") else type(part)(items)
    return None if part is None else type(part)(saved)
