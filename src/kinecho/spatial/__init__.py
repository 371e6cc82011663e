"""Rotations, poses and filters."""
