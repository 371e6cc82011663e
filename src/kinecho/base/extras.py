"""Packages that the base install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from kinecho.base.errors import InputError


@contextmanager
def needing(extra: str, place: object) -> Iterator[None]:
    """Turn a failed import into the command that installs the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        cure = f"Install it: pip install 'kinecho[{extra}]'"
        raise InputError(place, f"it needs the package {error.name!r}", cure) from None
