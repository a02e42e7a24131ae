"""Closing the gaps in padded text."""

import numpy as np

from mixdiag.numerics.kernels import kernel


def without_nuls(text: np.ndarray) -> bytes:
    """The bytes of `text` that are not zero; it is overwritten. Unlike `bytes.translate`, this releases the GIL."""
    flat = text.ravel()
    return flat[: _close_gaps(flat)].tobytes()


@kernel
def _close_gaps(text: np.ndarray) -> int:
    n_kept = 0
    for byte in text:
        text[np.uint64(n_kept)] = byte
        n_kept += byte != 0
    return n_kept
