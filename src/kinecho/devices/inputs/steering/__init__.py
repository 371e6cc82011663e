"""Inputs that steer a hand, as keys and sticks do, in place of tracking one."""
