"""One caller's work of each kind, inside the engine."""
