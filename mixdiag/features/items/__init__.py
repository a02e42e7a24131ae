"""Features of items, from their stems and options."""
