"""The entries of an item explanation's `summary.json`."""

from typing import NotRequired, TypedDict


class Convergence(TypedDict):
    """How well the chains mixed. All but `converged` is None for the approximation at the mode."""

    converged: bool
    min_ess: float | None
    min_ess_tail: float | None
    max_r_hat: float | None
    divergences: int | None
    n_chains: int | None
    n_draws: int | None


class Sizes(TypedDict):
    """What was fitted, and how long it took."""

    fit_seconds: float
    n_students: int
    n_excluded: int
    cluster: NotRequired[str | None]  # absent from the models of 0.1.0
    n_clusters: NotRequired[int | None]
    n_items: int
    n_attributes: int
    n_distinct_profiles: int
    n_parameters: int


class FitStatistics(TypedDict, total=False):
    """The checks of fit. Without them the first four are None, and the others absent."""

    ppp: float | None
    ppp_item_pairs: float | None
    dic: float | None
    elpd_loo: float | None
    n_item_pairs: int
    n_misfitting_pairs: int
    log_likelihood: float
    p_dic: float
    elpd_loo_se: float
    p_loo: float
    n_high_pareto_k: int
    share_cut_off: float


class Statistics(Sizes, Convergence, FitStatistics):
    """The numbers about a fit as a whole."""


class ExplanationFacts(Statistics):
    """Those numbers, with the model that they are of."""

    model: str
    explained: list[str]
    residual: bool
    priors: str
    method: str
    features: list[str]
    cautions: list[str]
