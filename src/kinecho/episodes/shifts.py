"""The mark of an episode that is a shift. Rests and dropouts do not spoil one, since it is cut into cycles later."""

SHIFT_FILE = "shift.json"
SHIFT_TEXT = '{"version": 1}'
