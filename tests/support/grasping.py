"""A trained grasp, for tests that have no time to train one."""

from pathlib import Path

STORED = Path(__file__).parents[1] / "formats/v1/grasp.npz"
"""A network of 120,000 steps, rounded so that it packs small, with planners from 16 scripted takes."""
