"""Wrist poses to the joints of an arm, or of a humanoid's upper body."""
