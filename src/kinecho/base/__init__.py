"""What every package needs: the error for bad input, file handling, and array types."""
