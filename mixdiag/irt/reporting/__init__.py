"""The tables and cautions of a fitted item response model."""
