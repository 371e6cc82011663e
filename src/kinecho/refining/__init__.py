"""Finding motor commands that carry a humanoid's motion out under physics."""
