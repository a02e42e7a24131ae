"""What should not be trusted in an item explanation."""

from collections.abc import Iterator

import pandas as pd

from mixdiag.core.cautions import Caution, Concern
from mixdiag.core.errors import listing, option
from mixdiag.explanation.reporting.facts import Convergence, Statistics

_SMALL_PPP = 0.01
_POOR_QUALITY = 0.1
_MUCH_CUT_OFF = 0.25


def cautions_about(
    explained: tuple[str, ...], residual: bool, statistics: Statistics, tables: dict[str, pd.DataFrame]
) -> Iterator[str]:
    """Sentences about convergence, the model and its fit."""
    if not statistics["converged"]:
        yield _about_convergence(statistics)
    if explained and not residual:
        yield (
            "Without a residual the features must explain the items exactly. Unless they do, the intervals are several "
            "times too narrow and the item parameters are wrong. Use the model with a residual to draw conclusions."
        )
    if statistics["n_distinct_profiles"] < (n_profiles := 2 ** statistics["n_attributes"]):
        yield (
            f"The items tell only {statistics['n_distinct_profiles']:,} sets of the {n_profiles:,} profiles apart. "
            "Within a set, mastery is inferred from the higher-order ability and not from answers."
        )
    if statistics.get("share_cut_off", 0) > _MUCH_CUT_OFF:
        yield (
            f"Many items are close to g = 1 - s, a limit that cuts off {statistics['share_cut_off']:.0%} of the "
            "residuals' distribution. The coefficients apply before that cut; two_step.csv has the effects after it."
        )
    items = tables["items"]
    if len(poor := items.loc[items["quality_upper"] < _POOR_QUALITY, "item"]):
        yield Caution(
            Concern.SUSPECT_ITEMS,
            f"Masters do hardly better than others on {listing(poor)}. Check the answer key and the Q-matrix.",
        )
    if (ppp := statistics["ppp_item_pairs"]) is not None and (ppp < _SMALL_PPP or statistics["n_misfitting_pairs"] > 1):
        first, second = tables["item_pairs"].loc[0, ["item_1", "item_2"]]
        yield (
            f"The model does not reproduce how items go together (PPP {ppp:.3f}; {statistics['n_misfitting_pairs']:,} "
            f'of {statistics["n_item_pairs"]:,} pairs misfit, "{first}" and "{second}" most). Guess and slip then '
            "absorb what the Q-matrix or the DINA rule misses."
        )
    if n_unreliable := statistics.get("n_high_pareto_k"):
        yield f"elpd_loo is unreliable for {n_unreliable:,} students, who each sway the fit (Pareto k above 0.7)."


def _about_convergence(statistics: Convergence) -> str:
    if statistics["min_ess"] is None:
        return Caution(
            Concern.CONVERGENCE,
            f"The posterior mode was not reached, so do not trust the estimates. Use {option('method', 'mcmc')}.",
        )
    # The sampler has already shortened its steps after divergences, and drawing more would only add to them.
    remedy = (
        "Divergences mean that a part of the posterior is too narrow for the sampler, and more draws will not help. "
        f"Use fewer features or attributes, or other {option('priors')}; if there are only a few, try another seed."
        if statistics["divergences"]
        else f"Raise {option('max_draws')}, or use fewer features or attributes."
    )
    return Caution(
        Concern.CONVERGENCE,
        f"The chains have not converged after {statistics['n_draws']:,} draws: largest R-hat "
        f"{statistics['max_r_hat']:.3f}, fewest effective draws {statistics['min_ess']:,.0f}, divergences "
        f"{statistics['divergences']:,}. {remedy}",
    )
