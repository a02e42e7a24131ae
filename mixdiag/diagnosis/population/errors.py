"""The errors of what describes the population, which allow for rival solutions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing, option
from mixdiag.diagnosis.uncertainty.inference import Gradients, Inference

_MUCH_WIDER = 1.2


def error_columns(inference: Inference, gradients: Gradients, of_sampling: np.ndarray) -> dict[str, np.ndarray]:
    """`se`, from the errors `of_sampling` about the best solution. Where it has rivals, those are `se_sampling`."""
    if inference.rivals is None:
        return {"se": of_sampling}
    return {"se": np.sqrt(of_sampling**2 + inference.rivals.variances(gradients)), "se_sampling": of_sampling}


def rival_cautions(rates: pd.DataFrame) -> Iterator[str]:
    """About the attributes in a table of `rates` whose errors owe much to rival solutions."""
    if "se_sampling" in rates and (is_wider := rates["se"] > _MUCH_WIDER * rates["se_sampling"]).any():
        yield Caution(
            Concern.IDENTIFICATION,
            "Solutions that these data cannot tell from the best give other mastery rates for "
            f"{listing(rates.loc[is_wider, 'attribute'])}. The intervals of rates, differences and effects are widened "
            "for that, and may still be too narrow; those of the items are not. Merge attributes, or try a simpler "
            f"{option('model')}.",
        )
