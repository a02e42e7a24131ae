"""The tables and cautions of a diagnosis."""
