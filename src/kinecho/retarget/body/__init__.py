"""A person's whole-body motion onto a humanoid, one file a method."""
