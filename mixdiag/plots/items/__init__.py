"""Figures of the items' features, and of what they explain."""
