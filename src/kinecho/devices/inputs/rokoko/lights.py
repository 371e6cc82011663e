"""What the colour of a glove's ring means."""

import math

Rgb = tuple[int, int, int]

OFF: Rgb = (0, 0, 0)
READY_TO_CALIBRATE: Rgb = (255, 255, 255)
CALIBRATING: Rgb = (0, 80, 255)
_SHADES = 8


def touch_light(level: float) -> Rgb:
    """Return an orange that brightens, in steps, as a hand presses harder. `level` is from 0 to 1."""
    shade = math.ceil(_SHADES * level) / _SHADES
    return round(255 * shade), round(90 * shade), 0
