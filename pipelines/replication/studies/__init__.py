"""The simulation studies that `mixdiag replicate` runs."""
