"""Numerical tools that know no model: compiled kernels, accelerated EM, quadrature and Newton's method."""
