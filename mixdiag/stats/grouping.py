"""Summing documents by student or by cluster."""

import numpy as np
from scipy import sparse


def summing_matrix(codes: np.ndarray) -> sparse.csr_array:
    """(groups, rows): multiplied by an array, it sums the rows that share a code. Codes count from 0."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
