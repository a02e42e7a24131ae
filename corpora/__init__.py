"""Example data: a simulated study, published parameter tables, and loaders for public data."""
