"""The tables, facts and summary of a transition model."""
