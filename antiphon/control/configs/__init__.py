"""Agent configs: their shape, their saved versions, and the models that they can name."""
