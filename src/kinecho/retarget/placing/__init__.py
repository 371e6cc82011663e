"""Placing a person's work where a robot can do it, and planning it whole."""
