"""Decides from the caller's audio whose turn it is."""
