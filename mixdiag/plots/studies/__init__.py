"""Figures of the simulation studies."""
