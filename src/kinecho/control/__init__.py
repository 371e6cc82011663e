"""The tick: from samples to guarded commands, with no I/O and no clock."""
