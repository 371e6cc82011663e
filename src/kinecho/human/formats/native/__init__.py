"""Programs that turn a file into plain arrays through a compiled library, each in a process of its own."""
