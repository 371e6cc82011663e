"""A 3Dconnexion SpaceMouse."""
