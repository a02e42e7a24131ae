"""Hamiltonian Monte Carlo for any differentiable log density."""
