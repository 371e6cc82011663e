"""The rig file, the built-in rigs, and the objects built from one."""
