"""Figures, as the report writes them."""


def share(count: float, whole: float) -> str:
    """Return a percentage, or a dash if there is no whole."""
    return f"{count / whole:.0%}" if whole else "-"


def duration(seconds: float) -> str:
    """Return seconds, or minutes from two on."""
    return f"{seconds:.1f}\xa0s" if seconds < 120 else f"{seconds / 60:.1f}\xa0min"


def millimetres(error_mm: float | None) -> str:
    """Return an error, or a dash if there is none."""
    return "-" if error_mm is None else f"{error_mm:.{3 if error_mm < 1 else 1}f}\xa0mm"
