"""The embedded chat model."""
