"""The MuJoCo world and its tasks."""
