"""Drawing solids in a browser: a picture, its bytes, and the scripts that show them."""
