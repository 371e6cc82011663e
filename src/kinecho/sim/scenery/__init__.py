"""A user's MJCF scene: reading it, telling it from a robot, its obstacles, and adding it to a simulation."""
