"""Estimating item parameters by marginal or conditional maximum likelihood."""
