"""Recording, reading and summarising takes."""
