"""Checks that only diagnostic models have: of the Q-matrix, the item models and nested fits."""
