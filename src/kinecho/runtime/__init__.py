"""What runs a rig: the loop, the scripted operator, calibration and replay."""
