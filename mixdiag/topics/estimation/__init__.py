"""Estimating topics, and choosing their number."""
