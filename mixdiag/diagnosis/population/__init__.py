"""Estimates about the population: mastery rates, differences between groups, and the effects of covariates."""
