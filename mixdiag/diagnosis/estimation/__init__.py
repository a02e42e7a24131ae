"""Estimating a diagnostic model by maximum likelihood."""
