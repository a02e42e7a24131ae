import numpy as np
import pytest

from mixdiag.diagnosis.uncertainty.residuals import products_by_class, products_by_tables


@pytest.mark.parametrize("products", [products_by_class, products_by_tables])
@pytest.mark.parametrize("lowest", [-1, 0])
def test_products_are_the_sum_over_students(products, lowest):
    rng = np.random.default_rng(0)
    steps, success, shares = rng.integers(lowest, 2, (200, 11), np.int8), rng.random((11, 4)), rng.random((200, 4))
    residuals = (steps[:, :, None] - success) * (steps >= 0)[:, :, None]
    np.testing.assert_allclose(
        products(steps, success, shares), np.einsum("ic,ijc,ikc->cjk", shares, residuals, residuals)
    )
