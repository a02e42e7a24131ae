"""What the design determines, and the standard errors of that."""
