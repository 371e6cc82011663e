"""Human motion to joint angles, one file a method."""
