"""The chapters on what the items' wording is like, and what it explains."""
