"""Training a whole-body balance controller that follows a reference, by the recipe of TWIST (arXiv 2505.02833)."""
