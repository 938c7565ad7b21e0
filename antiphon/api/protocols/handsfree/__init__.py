"""Hands-free calls: demos and shares, and the frame protocol that their visitors speak."""
