"""Models with known parameters: drawing students from them, and seeing how well a fit recovers the truth."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdiag.core.errors import InputError
from mixdiag.data import Responses, exclusions
from mixdiag.diagnosis import LCDM, ClassModel
from mixdiag.irt import IRT
from mixdiag.irt.parameters import Curves
from mixdiag.latent.steps import Steps


def student_ids(n_students: int) -> pd.Index:
    return pd.Index([f"s{number}" for number in range(1, n_students + 1)], dtype="str", name="student")


def as_simulated(scores: np.ndarray, items: tuple[str, ...]) -> Responses:
    ids = student_ids(len(scores))
    extras, nobody = pd.DataFrame(index=ids), exclusions(ids[:0], ())
    return Responses(ids=ids, items=items, scores=scores, extras=extras, excluded=nobody, source="the simulated data")


def _copies(items: tuple[str, ...], chosen: np.ndarray) -> tuple[str, ...]:
    """Names for the `chosen` items: an item that is used again gets a number."""
    uses: Counter[int] = Counter()
    names = []
    for item in chosen.tolist():
        uses[item] += 1
        names.append(items[item] + (f"_copy{uses[item]}" if uses[item] > 1 else ""))
    return tuple(names)


@dataclass(frozen=True, eq=False)
class DiagnosticTruth:
    model: ClassModel
    specification: LCDM  # how data from it is fitted; its model is given by item

    def __post_init__(self) -> None:
        if self.model.qmatrix.option_labels:
            raise InputError("Chosen options cannot be simulated. Give a Q-matrix by item or by step, or a fit of one.")

    @property
    def items(self) -> tuple[str, ...]:
        return self.model.qmatrix.items

    def with_items(self, n_items: int) -> "DiagnosticTruth":
        """A test of another length: whole copies of this one, then the items that keep the attributes most even."""
        qmatrix, steps = self.model.qmatrix, self.model.steps
        left = np.unique(steps.items).tolist()
        chosen = left * (n_items // len(left))
        rest: list[int] = []
        while len(chosen) + len(rest) < n_items:
            covered, rows = qmatrix.matrix[chosen + rest].sum(axis=0), qmatrix.matrix[left]
            rest.append(left.pop(int(np.argmin(rows @ covered / rows.sum(axis=1)))))
        order = np.array(chosen + sorted(rest))
        if not qmatrix.matrix[order].any(axis=0).all():
            raise InputError(f"{n_items} items cannot cover all {len(qmatrix.attributes)} attributes. Take more.")
        positions, kept = np.nonzero(order[:, None] == steps.items)
        longer = replace(qmatrix.take(order), items=_copies(self.items, order), half_points=())
        model = replace(
            self.model,
            qmatrix=longer,
            steps=Steps(positions, steps.levels[kept], steps.lowest[order], steps.highest[order]),
            success=self.model.success[kept],
        )
        origins = dict(zip(longer.items, (self.items[item] for item in order), strict=True))
        models, drop = dict(self.specification.model), self.specification.drop or {}  # type: ignore[arg-type]
        specification = replace(
            self.specification,
            qmatrix=longer,
            model={name: models[origin] for name, origin in origins.items()},
            drop={name: drop[origin] for name, origin in origins.items() if origin in drop},
        )
        return DiagnosticTruth(model, specification)

    def draw(self, n_students: int, rng: np.random.Generator) -> tuple[Responses, pd.DataFrame]:
        """Responses, and each student's true mastery."""
        scores, classes = self.model.draw(n_students, rng)
        responses = as_simulated(scores, self.items)
        mastery = self.model.patterns[classes].astype(np.int8)
        return responses, pd.DataFrame(mastery, responses.ids, list(self.model.qmatrix.attributes))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"qmatrix": self.model.qmatrix.to_table()}

    def assess(self, n_students: int, rng: np.random.Generator) -> dict[str, float]:
        """Draw, fit, and compare with the truth. A mastery that the fit leaves open counts as wrong."""
        responses, mastery = self.draw(n_students, rng)
        # The Bayesian fit pools items, and would be flattered by simulated ones, which are all alike.
        fit = replace(self.specification, method="ml").fit(responses, seed=int(rng.integers(2**31)))
        right = (
            fit.profiles[mastery.columns].reindex(mastery.index).to_numpy(float, na_value=np.nan) == mastery.to_numpy()
        )
        true, found = self.model, fit.model
        keys = [pd.Index(model.steps.items * 128 + model.steps.levels) for model in (true, found)]
        in_fit = keys[1].get_indexer(keys[0])
        gaps = found.success[in_fit[in_fit >= 0]] - true.success[in_fit >= 0]
        rate_gaps = (found.proportions - true.proportions) @ true.patterns
        return {
            "converged": fit.converged,
            "not_identified": fit.identifiability == "not identified",
            "profile_accuracy": right.all(axis=1).mean(),
            **{f"accuracy_{name}": share for name, share in zip(mastery.columns, right.mean(axis=0), strict=True)},
            "success_rmse": np.sqrt(np.mean(gaps**2 @ true.proportions)),
            "mastery_rate_rmse": np.sqrt(np.mean(rate_gaps**2)),
        }


@dataclass(frozen=True, eq=False)
class IRTTruth:
    model: str
    items: tuple[str, ...]
    curves: Curves
    mean: float = 0.0
    sd: float = 1.0

    def with_items(self, n_items: int) -> "IRTTruth":
        """A test of another length: whole copies of this one, then items spread evenly over its difficulties."""
        copies, n_more = divmod(n_items, len(self.items))
        ranks = ((np.arange(n_more) + 0.5) * len(self.items) / max(n_more, 1)).astype(int)
        more = np.sort(np.argsort(self.curves.difficulties, kind="stable")[ranks])
        order = np.concatenate([np.tile(np.arange(len(self.items)), copies), more])
        return replace(
            self, items=_copies(self.items, order), curves=Curves(self.curves.values[order], self.curves.top[order])
        )

    def draw(self, n_students: int, rng: np.random.Generator) -> tuple[Responses, pd.DataFrame]:
        """Responses, and each student's true ability."""
        abilities = rng.normal(self.mean, self.sd, n_students)
        responses = as_simulated(self.curves.draw(abilities, rng), self.items)
        return responses, pd.DataFrame({"ability": abilities}, responses.ids)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def assess(self, n_students: int, rng: np.random.Generator) -> dict[str, float]:
        """Draw, fit, and compare with the truth. Reliability is the squared correlation of estimate and ability."""
        responses, truth = self.draw(n_students, rng)
        fit = IRT(self.model).fit(responses)
        scale = 1.0 if fit.model in ("rasch", "pcm") else self.sd  # the fit's origin and unit are its population's
        true = self.curves.rescaled(self.mean, scale)
        kept = pd.Index(self.items).get_indexer(fit.item_names)
        return {
            "converged": fit.converged,
            "reliability": fit.abilities["ability"].corr(truth["ability"]) ** 2,
            "ability_rmse": np.sqrt(((fit.abilities["ability"] - (truth["ability"] - self.mean) / scale) ** 2).mean()),
            "difficulty_rmse": np.sqrt(np.mean((fit.curves.difficulties - true.difficulties[kept]) ** 2)),
            "discrimination_rmse": np.sqrt(np.mean((fit.curves.slopes - true.slopes[kept]) ** 2)),
        }


Truth = DiagnosticTruth | IRTTruth
