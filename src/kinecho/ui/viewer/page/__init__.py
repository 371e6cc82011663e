"""The files of the viewer's page."""
