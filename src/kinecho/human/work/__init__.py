"""A person at work, with no robot: their recorded motion, and cutting it into cycles."""
