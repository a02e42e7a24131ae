"""Example data: a simulated study, published parameter tables, and loaders for public data."""

from corpora.simulated import SimulatedStudy, simulated_study

__all__ = ["SimulatedStudy", "simulated_study"]
