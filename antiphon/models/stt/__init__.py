"""Speech recognisers, by family."""
