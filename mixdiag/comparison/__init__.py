"""Diagnostic and item response models of the same responses, side by side."""
