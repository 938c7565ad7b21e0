"""Showing, saving and comparing benchmarks' results."""
