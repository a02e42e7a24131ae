"""Models with known parameters, to draw students from."""
