"""The built-in robot models, and finding a robot by name or file."""
