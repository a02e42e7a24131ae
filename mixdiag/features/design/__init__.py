"""Design matrices from formulas."""
