"""The tables and cautions of an item explanation."""
