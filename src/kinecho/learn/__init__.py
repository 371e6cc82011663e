"""Training. What it trains runs elsewhere, on numpy."""
