"""A robot as arrays, the terms of an objective, and the compiled solver."""
