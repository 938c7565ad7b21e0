"""Checking and running the tools that an LLM calls."""
