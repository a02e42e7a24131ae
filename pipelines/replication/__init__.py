"""Simulation studies: many seeded runs, in parallel, that resume where they stopped."""
