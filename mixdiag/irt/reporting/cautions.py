"""What should not be trusted in an estimate."""

from collections.abc import Iterator, Sequence

import numpy as np

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing
from mixdiag.irt.estimation.free_parameters import FLAT, STEEPEST
from mixdiag.irt.estimation.marginal import Estimate


def estimation_cautions(
    estimate: Estimate, others: Sequence[Estimate], sd: float, items: np.ndarray, set_aside: Sequence[str]
) -> Iterator[str]:
    """`others` come from the other starts, and `sd` is that of the ability which sets the scale."""
    curves = estimate.curves
    slopes = curves.slopes * sd
    if not estimate.converged:
        yield Caution(
            Concern.CONVERGENCE, f"The fit did not converge in {estimate.iterations:,} iterations. Try a simpler model."
        )
    if set_aside:
        yield f"The items {listing(set_aside)} were set aside: everyone who answered them has the same score."
    if sd < 0.1:
        yield Caution(
            Concern.WRONG_MODEL,
            "The students hardly differ in ability: the items do not go together. Check the scoring.",
        )
    if any(abs(other.log_likelihood - estimate.log_likelihood) > 1 for other in others):
        yield (
            "The likelihood has several maxima, of which the highest found is reported. The test seems to measure "
            "several things, and this ability may be only one of them. Fit a diagnostic model, or each part alone."
        )
    if (backwards := slopes < -FLAT).any():
        yield Caution(
            Concern.SUSPECT_ITEMS, f"Stronger students do worse on {listing(items[backwards])}. Check the answer key."
        )
    if (flat := np.abs(curves.slopes) <= FLAT).any():
        yield f"The items {listing(items[flat])} hardly depend on ability, so their difficulties mean little."
    if (steep := np.abs(slopes) >= STEEPEST - 1e-6).any():
        yield (
            f"The discrimination of {listing(items[steep])} has no finite estimate, and is held at {STEEPEST:g}. "
            "Look for repeated items, or fit the Rasch model."
        )
    if (gaps := (curves.in_range & ~curves.possible).any(axis=1)).any():
        yield (
            f"On {listing(items[gaps])}, a score below the highest was obtained by nobody. It has probability 0, and "
            "the thresholds beside it are blank. If scores start at 1, subtract 1."
        )
