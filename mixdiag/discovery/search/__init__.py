"""The search for a Q-matrix, on arrays."""
