"""How the report tells things apart. Each has a colour and a pattern, so that neither has to do it alone.

The colours are from the palettes of Okabe and Ito and of Paul Tol, which were made for colour-blind readers.
"""

from collections.abc import Iterable

KEPT_COLOUR = "#0072b2"
COLOURS = ("#d55e00", "#f0e442", "#882255", "#88ccee", "#999999", "#111111")
PATTERNS = ("rising", "dotted", "upright", "falling", "level", "checked", "plain")
"""Classes in style.css. With six colours, 42 causes pass before a pair repeats."""
DASHES = ("none", "7 4", "2 4", "10 4 2 4", "14 4")
LINE_COLOURS = (KEPT_COLOUR, "#d55e00", "#009e73", "#999999", "#cc79a7")
"""Yellow would not show as a thin line."""


def swatches(causes: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return the attributes that paint `kept` and each cause. The first causes differ the most."""
    painted = {"kept": {"kind": "swatch", "style": f"background-color:{KEPT_COLOUR}"}}
    for index, cause in enumerate(dict.fromkeys(causes)):
        pattern = PATTERNS[index % len(PATTERNS)]
        painted[cause] = {"kind": f"swatch {pattern}", "style": f"background-color:{COLOURS[index % len(COLOURS)]}"}
    return painted
