"""Checks of an item explanation, on simulated scores and on held-out items."""
