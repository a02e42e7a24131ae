"""The item explanatory higher-order DINA model."""

import time
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd

from mixdiag.core.arguments import check_choice, check_whole_number
from mixdiag.core.errors import InputError, option, warn
from mixdiag.core.inputs import ColumnSource, TableSource, TableSources
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.results import DEFAULT_SEED
from mixdiag.data import Layout, QMatrix, Responses
from mixdiag.explanation.estimation.assembly import Analysis, assemble
from mixdiag.explanation.estimation.drawing import approximate, estimates_without_features, sample_posterior
from mixdiag.explanation.estimation.feature_choice import ChosenFeatures, by_value, choose_features
from mixdiag.explanation.estimation.item_prior import PARAMETERS, ItemPrior
from mixdiag.explanation.estimation.posterior import Posterior
from mixdiag.explanation.estimation.priors import PRIORS
from mixdiag.explanation.estimation.scores import BinaryTest, read_test
from mixdiag.explanation.result import ItemExplanation
from mixdiag.features import ItemFeatures
from mixdiag.features.design.matrices import check_rank

EXPLAINED: dict[str, tuple[str, ...]] = {"both": PARAMETERS, "guess": ("guess",), "slip": ("slip",), "none": ()}
MAX_DRAWS = 200_000
_ITEMS_PER_FREE_COEFFICIENT = 2
_SHRUNK = (
    "The shrinkage prior pulls all coefficients towards 0, intervals included, so a strong effect among weak ones is "
    "understated. Predictions hold. To measure effects, name fewer features, and choose the weak priors."
)
_CHOICES: dict[str, tuple[str | None, ...]] = {
    "explain": tuple(EXPLAINED),
    "priors": (None, *PRIORS),
    "method": ("mcmc", "mode"),
    "dichotomize": (None, "full", "any"),
}


@dataclass(frozen=True, eq=False)
class IEHODINA:
    """A higher-order DINA model whose guessing and slipping logits are regressed on item features.

    Parameters
    ----------
    qmatrix : QMatrix, DataFrame, array or file
        Which attributes each item needs.
    explain : {"both", "guess", "slip", "none"}, default "both"
        What the features explain; `"none"` is the plain HO-DINA model.
    residual : bool, default True
        Whether items may differ from what their features predict. Without it, intervals are far too narrow.
    features : sequence of str or "all", optional
        The features to use. By default the user's own, and weakly correlated features of the wording.
    priors : {"weak", "shrinkage", "paper"}, optional
        By default weak, or shrinkage when the features are many or cannot be told apart.
    method : {"mcmc", "mode"}, default "mcmc"
        `"mode"` is a quick normal approximation.
    dichotomize : {"full", "any"}, optional
        The partial credit that counts as right.
    checks : bool, default True
        Whether to work out PPP, item pairs, DIC and LOO, which needs MCMC.
    chains : int, default 8
        The number of Markov chains.
    ess : int, default 1000
        The chains run until every parameter has so many effective draws.
    max_draws : int, default 40000
        They give up after so many draws in all.
    seed : int, default 0
        The random seed.

    Examples
    --------
    >>> import mixdiag as md
    >>> from corpora import simulated_study
    >>> study = simulated_study(n_students=300)
    >>> result = md.IEHODINA(study.qmatrix, explain="none", method="mode").fit(study.responses)
    >>> result.name, bool((result.items["quality"] > 0).all())
    ('HO-DINA', True)
    """

    qmatrix: QMatrix | TableSource
    _: KW_ONLY
    explain: str = "both"
    residual: bool = True
    features: Sequence[str] | str | None = None
    priors: str | None = None
    method: str = "mcmc"
    dichotomize: str | None = None
    checks: bool = True
    chains: int = 8
    ess: int = 1000
    max_draws: int = 40_000
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        for name, lowest, highest in [("chains", 2, 64), ("ess", 10, MAX_DRAWS), ("max_draws", 100, MAX_DRAWS)]:
            check_whole_number(name, getattr(self, name), least=0)
            if not lowest <= getattr(self, name) <= highest:
                raise InputError(f"{name} is {getattr(self, name):,}, but it must be from {lowest} to {highest:,}.")

    def fit(
        self,
        responses: Responses | TableSource,
        features: ItemFeatures | TableSource | None = None,
        *,
        cluster: ColumnSource | None = None,
        students: TableSources | None = None,
        layout: Layout | None = None,
    ) -> ItemExplanation:
        """Fit the model.

        Parameters
        ----------
        responses : Responses, DataFrame, array or file
            A row for each student, and a column for each item.
        features : ItemFeatures, DataFrame or file, optional
            The result of `item_features`, or anything that it takes: stems, or a table of features.
        cluster : str or Series, optional
            Schools or classes, for which the intervals allow. By default a column with such a name, if
            there is one; `"none"` takes the students as independent.
        students : DataFrame or file, optional
            Further tables in which to find that column.
        layout : Layout, optional
            How to read the files, where that is ambiguous.

        Returns
        -------
        ItemExplanation
        """
        test = read_test(
            responses, self.qmatrix, dichotomize=self.dichotomize, cluster=cluster, students=students, layout=layout
        )
        return fit_test(self, test, features, layout)

    def _estimate(self, test: BinaryTest, chosen: ChosenFeatures | None, rng: np.random.Generator) -> Analysis:
        explained = EXPLAINED[self.explain]
        features = by_value(chosen.values) if chosen else None
        priors_name, cautions = self._priors_for(features if explained else None)
        priors = PRIORS[priors_name]

        started = time.perf_counter()
        estimates, reached = estimates_without_features(test.measurement, priors)
        if chosen and not reached:
            cautions.append(
                "The fit without features did not converge: do not trust the two-step and left-out figures."
            )
        items = ItemPrior(
            estimates,
            priors,
            features=None if features is None else features.to_numpy(),
            explained=explained,
            residual=self.residual,
        )
        posterior = Posterior(test.measurement, items, priors)
        if self.method == "mode":
            fit = approximate(posterior, rng)
        else:
            fit = sample_posterior(posterior, rng, n_chains=self.chains, ess=self.ess, max_draws=self.max_draws)
        return Analysis(
            test=test,
            chosen=chosen,
            features=features,
            explained=explained,
            residual=self.residual and bool(explained),
            priors=priors_name,
            estimates=estimates,
            fit=fit,
            checks=self.checks and self.method == "mcmc",
            fit_seconds=time.perf_counter() - started,
            cautions=(*test.cautions, *(chosen.cautions if chosen else ()), *cautions),
        )

    def _priors_for(self, features: pd.DataFrame | None) -> tuple[str, list[str]]:
        """The name of the priors to use, and cautions about the features."""
        if features is None:
            return self.priors or "weak", []
        n_items, n_features = features.shape
        if (obstacle := _obstacle(features)) and self.priors in ("weak", "paper"):
            raise InputError(f"{obstacle} Or keep them all with {option('priors', 'shrinkage')}.")
        if obstacle:
            return "shrinkage", [f"The features cannot all be told apart over these {n_items} items. {_SHRUNK}"]
        if self.priors is None and n_features * _ITEMS_PER_FREE_COEFFICIENT > n_items:
            return "shrinkage", [f"There are {n_features} features for only {n_items} items. {_SHRUNK}"]
        return self.priors or "weak", [_SHRUNK] * (self.priors == "shrinkage")


def fit_test(
    model: IEHODINA, test: BinaryTest, features: ItemFeatures | TableSource | None, layout: Layout | None
) -> ItemExplanation:
    """`model.fit`, for a test that has been read already."""
    if features is None and model.explain != "none":
        raise InputError("There are no features to explain items by. Pass stems or a table.")
    chosen = None
    if features is not None:
        chosen = choose_features(features, test, model.features, screen=model.priors != "shrinkage", layout=layout)
    with single_threaded_blas():
        rng = np.random.default_rng(model.seed)
        result = assemble(model._estimate(test, chosen, rng), rng)
    warn(*result.cautions)
    return result


def _obstacle(features: pd.DataFrame) -> str | None:
    """Why the data alone cannot give every coefficient, if they cannot."""
    n_items, n_features = features.shape
    if n_features > n_items - 2:
        return f"{n_features} features are too many for {n_items} items. Name fewer with {option('features')}."
    try:
        check_rank(np.column_stack([np.ones(n_items), features - features.mean()]), ["intercept", *features.columns])
    except InputError as error:
        return str(error)
    return None
