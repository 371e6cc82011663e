"""The operator's page as an input: mouse, touch, keys and a gamepad."""
