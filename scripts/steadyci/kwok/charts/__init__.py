"""A chart's values, its variants, and the branches that they reach."""
