"""A whole body from what a pose model saw in one or more videos."""
