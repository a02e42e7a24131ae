"""Covariates and mastery, joined to documents."""
