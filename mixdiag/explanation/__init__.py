"""Guessing and slipping, explained by item features: the item explanatory higher-order DINA model."""
