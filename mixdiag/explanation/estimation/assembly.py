"""From a finished estimation to the result that users see."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit

from mixdiag.diagnosis.profiles import ProfileReader
from mixdiag.diagnosis.verdicts import has_evidence
from mixdiag.explanation.checks.predictive import check_item_pairs, residual_ppp
from mixdiag.explanation.checks.validation import validate
from mixdiag.explanation.estimation.clusters import Clustering
from mixdiag.explanation.estimation.drawing import Fit, reported
from mixdiag.explanation.estimation.feature_choice import ChosenFeatures
from mixdiag.explanation.estimation.item_prior import PARAMETERS, Anchor
from mixdiag.explanation.estimation.posterior import Draws
from mixdiag.explanation.estimation.priors import PRIORS
from mixdiag.explanation.estimation.scores import BinaryTest
from mixdiag.explanation.parameters import Predictor
from mixdiag.explanation.reporting import summaries
from mixdiag.explanation.reporting.cautions import cautions_about
from mixdiag.explanation.reporting.facts import Convergence, FitStatistics, Sizes, Statistics
from mixdiag.explanation.reporting.students import criteria, mastery_rates, pass_over_students, profile_shares
from mixdiag.explanation.reporting.summaries import in_order
from mixdiag.explanation.result import ItemExplanation
from mixdiag.explanation.two_step import two_step

_KEPT_DRAWS = 4000
_DRAWS_FOR_STUDENTS = 600
_DRAWS_FOR_PROFILES_ALONE = 200
_DRAWS_PER_REPLICATE = 3  # of those for students, every third is used to replicate the data


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """A fit and all that went into it. Items, attributes and `features` are in the sampler's order."""

    test: BinaryTest
    chosen: ChosenFeatures | None
    features: pd.DataFrame | None
    explained: tuple[str, ...]
    residual: bool
    priors: str
    estimates: dict[str, Anchor]  # of the model without features
    fit: Fit
    checks: bool
    fit_seconds: float
    cautions: tuple[str, ...]

    @property
    def terms(self) -> list[str]:
        """The regressions' terms in the user's order."""
        return ["intercept", *(self.chosen.values.columns if self.chosen else ())]

    @cached_property
    def draws(self) -> Draws:
        """The draws that the result keeps."""
        return self.fit.thinned(_KEPT_DRAWS)

    @cached_property
    def clustering(self) -> Clustering | None:
        """What widens the intervals of functions of `draws`, if the students came in clusters."""
        clusters = self.test.clusters
        return Clustering.of(self.test.measurement, self.draws, clusters.design) if clusters else None

    @cached_property
    def widened(self) -> Draws:
        """The draws that intervals are taken from."""
        return self.clustering.widened_draws(self.draws) if self.clustering else self.fit.draws

    def shared_error(self, parameter: str, weights: np.ndarray) -> np.ndarray:
        """The variance that clusters add to weighted sums (sums x items) of the logits of guess or slip."""
        sums = self.draws[parameter] @ weights.T
        return self.clustering.added_variance(sums) if self.clustering else np.zeros(len(weights))


def assemble(analysis: Analysis, rng: np.random.Generator) -> ItemExplanation:
    """Summarise and check the draws, and put every table in the user's order."""
    test, fit, features = analysis.test, analysis.fit, analysis.features
    draws = analysis.draws
    terms = ["intercept", *(() if features is None else features.columns)]
    parameters = summaries.parameter_table(
        fit, analysis.widened, items=test.items, attributes=test.attributes, terms=terms
    )
    names = list(dict.fromkeys([*test.given.items, *test.given.attributes, *analysis.terms]))
    ordered = in_order(parameters.assign(column=parameters.index), kind=list(reported(draws)), name=names)
    values = np.hstack(list(reported(draws).values()))[:, ordered.pop("column")]
    coefficients = summaries.coefficient_table(
        parameters, analysis.widened, pd.DataFrame() if features is None else features
    )

    item_tables, predictor = _item_tables(analysis, rng)
    profiles, elpd, fit_tables, fit_statistics = _students_and_checks(analysis, rng)
    tables = {
        "coefficients": in_order(coefficients, parameter=PARAMETERS, term=analysis.terms),
        **item_tables,
        **fit_tables,
        "parameters": ordered,
        "traces": summaries.trace_table(fit, parameters),
    }
    statistics: Statistics = {**_sizes(analysis), **_convergence(fit), **fit_statistics}
    if predictor and features is not None and "residual_correlation" in draws:
        statistics["share_cut_off"] = predictor.share_cut_off(features)
    return ItemExplanation(
        explained=analysis.explained,
        residual=analysis.residual,
        priors=analysis.priors,
        method="mcmc" if fit.sample else "mode",
        features=analysis.chosen.values.loc[tables["items"]["item"]] if analysis.chosen else None,
        extractor=analysis.chosen.extractor if analysis.chosen else None,
        predictor=predictor,
        draws=pd.DataFrame(values.astype(np.float32), columns=summaries.labels(ordered)),  # halves the saved model
        findings=tables,
        statistics=statistics,
        cautions=(*analysis.cautions, *cautions_about(analysis.explained, analysis.residual, statistics, tables)),
        excluded=test.excluded,
        student_profiles=profiles,
        student_elpd=elpd,
    )


def _item_tables(analysis: Analysis, rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], Predictor | None]:
    test, features, draws = analysis.test, analysis.features, analysis.draws
    items = summaries.item_table(analysis.fit.draws, analysis.widened).set_axis(test.items)
    items.insert(0, "n_students", test.measurement.n_answers.astype(int))
    tables, predictor = {}, None
    if features is not None and analysis.chosen:
        estimates = analysis.estimates
        if not analysis.explained:
            estimates = {name: Anchor(logit(items[name].to_numpy()), estimates[name].variances) for name in PARAMETERS}
        outcomes = {name: pd.Series(estimate.logits, test.items) for name, estimate in estimates.items()}
        tables["two_step"], explained_shares = two_step(outcomes, analysis.chosen.values, analysis.shared_error)
        targets = {name: estimates[name] for name in analysis.explained or PARAMETERS}
        tables["cold_start"], left_out = validate(targets, features, PRIORS[analysis.priors])
        tables["variance_explained"] = (
            tables["cold_start"][["parameter", "r2_loo"]]
            .merge(explained_shares.drop(columns="n_items"), how="left")
            .merge(summaries.variance_explained(draws, features), how="left")
        )
        if analysis.explained:
            effects = {name: values for name, values in analysis.widened.items() if name not in PARAMETERS}
            contributions = summaries.contribution_table(draws | effects if analysis.clustering else draws, features)
            tables["contributions"] = in_order(contributions, item=test.given.items, feature=analysis.terms)
            items = items.join(summaries.main_features(contributions, features.shape[1] * len(analysis.explained)))
            predictor = Predictor.of(draws, features, estimates, rng)
            items = items.join(predictor.predict(features, rng)[list(analysis.explained)].add_suffix("_predicted"))
        items = items.join(left_out)
    return {"items": in_order(items.reset_index(), item=test.given.items), **tables}, predictor


def _students_and_checks(
    analysis: Analysis, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.Series | None, dict[str, pd.DataFrame], FitStatistics]:
    """Students' profiles and predictive densities, the tables of attributes and item pairs, and the fit."""
    test, fit, measurement = analysis.test, analysis.fit, analysis.test.measurement
    draws = fit.thinned(_DRAWS_FOR_STUDENTS if analysis.checks else _DRAWS_FOR_PROFILES_ALONE)
    shares = profile_shares(measurement, draws)
    users_order = test.attributes.get_indexer(pd.Index(test.given.attributes))
    reader = ProfileReader(measurement.profiles[:, users_order], test.given.attributes)
    evidence = has_evidence(measurement.patterns.steps >= 0, test.qmatrix[:, users_order].astype(bool))
    students = pass_over_students(measurement, draws, shares, reader, evidence)
    of_student = measurement.patterns.index
    profiles = reader.table(students.readings[of_student], evidence[of_student]).set_axis(test.ids)

    rates = mastery_rates(analysis.draws["slope"], analysis.draws["attribute_intercept"])
    widened = analysis.clustering.widened_shares(rates) if analysis.clustering else None
    attributes = summaries.estimate_and_interval("mastery_rate", rates, widened)
    attributes.insert(0, "attribute", test.attributes)
    attributes["slope"] = fit.draws["slope"].mean(axis=0)
    attributes["intercept"] = fit.draws["attribute_intercept"].mean(axis=0)
    tables = {"attributes": in_order(attributes, attribute=test.given.attributes)}
    statistics = FitStatistics(ppp=None, ppp_item_pairs=None, dic=None, elpd_loo=None)
    elpd = None
    if analysis.checks:
        elpd = pd.Series(students.elpd[of_student], test.ids)
        few = {name: values[::_DRAWS_PER_REPLICATE] for name, values in draws.items()}, shares[::_DRAWS_PER_REPLICATE]
        statistics["ppp"] = residual_ppp(measurement, *few, rng)
        tables["item_pairs"], statistics["ppp_item_pairs"] = check_item_pairs(measurement, *few, test.items, rng)
        statistics["n_item_pairs"] = len(tables["item_pairs"])
        statistics["n_misfitting_pairs"] = int((tables["item_pairs"]["p_adjusted"] < 0.05).sum())
        statistics.update(criteria(measurement, draws, shares, students))
    return profiles, elpd, tables, statistics


def _sizes(analysis: Analysis) -> Sizes:
    test = analysis.test
    # As in the paper, an explained parameter counts as its regression's parameters, and not as the items' residuals.
    free = sum(values.shape[1] for name, values in analysis.fit.draws.items() if name not in analysis.explained)
    return {
        "fit_seconds": analysis.fit_seconds,
        "n_students": len(test.ids),
        "n_excluded": len(test.excluded),
        "cluster": test.clusters.column if test.clusters else None,
        "n_clusters": test.clusters.design.n_units if test.clusters else None,
        "n_items": len(test.items),
        "n_attributes": len(test.attributes),
        "n_distinct_profiles": test.measurement.able.shape[1],
        "n_parameters": free,
    }


def _convergence(fit: Fit) -> Convergence:
    sample = fit.sample
    return {
        "converged": fit.converged,
        "min_ess": float(sample.mixing.ess.min()) if sample else None,
        "min_ess_tail": float(sample.mixing.ess_tail.min()) if sample else None,
        "max_r_hat": float(sample.mixing.r_hat.max()) if sample else None,
        "divergences": sample.divergences if sample else None,
        "n_chains": len(sample.points) if sample else None,
        "n_draws": len(fit.draws["guess"]) if sample else None,
    }
