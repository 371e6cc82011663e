"""Choosing which cases of a test run by default."""

import pytest


def slow_after(count, cases):
    """Return cases for `parametrize`, of which only the first `count` run without --slow."""
    marked = []
    for number, case in enumerate(cases):
        values = case if isinstance(case, tuple) else (case,)
        marked.append(pytest.param(*values, marks=[pytest.mark.slow] if number >= count else []))
    return marked


def exhaustive_for(left_out, cases):
    """Return cases for `parametrize`, of which those in `left_out` run only with --exhaustive."""
    return [pytest.param(case, marks=[pytest.mark.exhaustive] if case in left_out else []) for case in cases]
