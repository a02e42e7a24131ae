"""The specification of an item response model, and fitting it."""

import time
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from mixdiag.core.errors import InputError, listing, warn
from mixdiag.core.parallel import single_threaded_blas
from mixdiag.core.progress import note
from mixdiag.data import Layout, as_responses, check_limit
from mixdiag.irt.estimation.conditional import fit_conditional
from mixdiag.irt.estimation.free_parameters import FLAT, MODELS, STEEPEST
from mixdiag.irt.estimation.marginal import Estimate, Evidence, fit_marginal
from mixdiag.irt.result import IRTResult
from mixdiag.irt.sample import on_items
from mixdiag.latent.checks.forms import linked_to_first
from mixdiag.latent.sample import gather_students
from mixdiag.latent.steps import Steps

MAX_PARAMETERS = 4_000  # their information matrix is held whole
_FOR_PARTIAL_CREDIT = {"rasch": "pcm", "2pl": "gpcm"}
_FEWEST_ITEMS = {"rasch": 2, "pcm": 2, "2pl": 3, "gpcm": 3, "3pl": 4}


@dataclass(frozen=True)
class IRT:
    """An item response model: `rasch`, `2pl`, `3pl`, `pcm` or `gpcm`.

    Scores above 1 are never dichotomised: for such items `rasch` means the partial-credit model, and `2pl` and `3pl`
    the generalised one. `method` is `marginal`, or `conditional` for `rasch` and `pcm`.
    """

    model: str = "rasch"
    _: KW_ONLY
    method: str = "marginal"
    tolerance: float = 1e-6
    max_iterations: int = 2_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", {"1pl": "rasch"}.get(name := str(self.model).lower(), name))
        if self.model not in MODELS:
            raise InputError(f'There is no IRT model "{self.model}". Choose from {", ".join(MODELS)}.')
        if self.method not in ("marginal", "conditional"):
            raise InputError(f'There is no method "{self.method}". Choose marginal or conditional.')
        if self.method == "conditional" and self.model not in ("rasch", "pcm"):
            raise InputError(
                f"Only rasch and pcm have a conditional likelihood. Fit {self.model} by the marginal method."
            )

    def fit(
        self,
        responses: Any,
        *,
        weights: Any = None,
        cluster: Any = None,
        students: Any = None,
        layout: Layout | None = None,
    ) -> IRTResult:
        """Estimate the items. `weights` and `cluster` are Series by id, or columns of the responses or `students`."""
        if self.method == "conditional" and (weights is not None or cluster is not None):
            raise InputError("The conditional method takes no weights or clusters. Use the marginal method.")
        responses = as_responses(responses, layout)
        sample, population = gather_students(
            responses, weights=weights, cluster=cluster, students=students, layout=layout
        )
        started = time.perf_counter()
        found = Steps.found_in(sample.scores)
        varies = found.highest > found.lowest
        if varies.sum() < _FEWEST_ITEMS[self.model]:
            raise InputError(
                f"{responses.source}: the {self.model} model needs {_FEWEST_ITEMS[self.model]} items whose scores "
                f"vary, and there are {varies.sum()}. Add items or students."
            )
        sample, names = on_items(sample, varies).placed(population), np.array(responses.items, object)
        model = self.model
        if found.highest[varies].max() > 1 and model not in ("pcm", "gpcm"):
            model = _FOR_PARTIAL_CREDIT.get(model, model)
            note(f"Scores above 1 keep their partial credit, by the {'pcm' if model == 'pcm' else 'gpcm'} model.")
        scores, covariance = sample.scores, None
        with single_threaded_blas():
            evidence = Evidence.of(scores, sample.student_weights(), model)
            check_limit(
                evidence.parameters.count, MAX_PARAMETERS, "item parameters", "Fit a simpler model, or fewer items."
            )
            estimate, *others = fit_marginal(evidence, tolerance=self.tolerance, max_iterations=self.max_iterations)
            if self.method == "conditional":
                estimate, covariance = fit_conditional(scores, evidence, estimate)
        set_aside = tuple(names[~varies])
        result = IRTResult(
            model=model,
            method=self.method,
            item_names=tuple(names[varies]),
            set_aside=set_aside,
            **vars(estimate),
            n_students=len(scores),
            n_excluded=len(sample.excluded),
            fit_seconds=time.perf_counter() - started,
            estimation_cautions=(
                *_cautions(estimate, others, names[varies], set_aside),
                *_unlinked(scores, names[varies]),
            ),
            conditional_covariance=covariance,
            sample=sample,
        )
        warn(*result.estimation_cautions)
        return result


def _unlinked(scores: np.ndarray, items: np.ndarray) -> Iterator[str]:
    if not (linked := linked_to_first(scores)).all():
        yield (
            f"No common item or student links {listing(items[linked], 3)} with {listing(items[~linked], 3)}. They "
            "share a scale only if those who took each are equally able, as when forms are assigned at random."
        )


def _cautions(
    estimate: Estimate, others: list[Estimate], items: np.ndarray, set_aside: tuple[str, ...]
) -> Iterator[str]:
    curves = estimate.curves
    slopes = curves.slopes * estimate.sd
    if not estimate.converged:
        yield f"The fit did not converge in {estimate.iterations:,} iterations. Try a simpler model."
    if set_aside:
        yield f"The items {listing(set_aside)} were set aside: everyone who answered them has the same score."
    if estimate.sd < 0.1:
        yield "The students hardly differ in ability: the items do not go together. Check the scoring."
    if any(abs(other.log_likelihood - estimate.log_likelihood) > 1 for other in others):
        yield (
            "The likelihood has several maxima, of which the highest found is reported. The test seems to measure "
            "several things, and this ability may be only one of them. Fit a diagnostic model, or each part alone."
        )
    if (backwards := slopes < -FLAT).any():
        yield f"Stronger students do worse on {listing(items[backwards])}. Check the answer key."
    if (flat := np.abs(curves.slopes) <= FLAT).any():
        yield f"The items {listing(items[flat])} hardly depend on ability, so their difficulties mean little."
    if (steep := np.abs(slopes) >= STEEPEST).any():
        yield (
            f"The discrimination of {listing(items[steep])} has no finite estimate, and is held at {STEEPEST:g}. "
            "Look for repeated items, or fit the Rasch model."
        )
    if (gaps := (curves.in_range & ~curves.possible).any(axis=1)).any():
        yield (
            f"On {listing(items[gaps])}, a score below the highest was obtained by nobody. It has probability 0, and "
            "the thresholds beside it are blank. If scores start at 1, subtract 1."
        )
