"""HTTP routes. Each one authenticates, parses, and calls a function that other surfaces share."""
