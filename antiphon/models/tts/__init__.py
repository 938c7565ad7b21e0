"""Voice models, by family."""
