"""The link between API workers and an engine."""
