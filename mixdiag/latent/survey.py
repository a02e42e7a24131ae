"""The columns that say how students were sampled, and the weights and design that they hold."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mixdiag.core.arguments import check_choice, check_number
from mixdiag.core.errors import InputError, listing, option
from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.core.progress import note
from mixdiag.data.columns.names import fits_pattern
from mixdiag.latent.survey_options import DEFAULT_FAY
from mixdiag.stats.survey import Replicates, SurveyDesign

REPLICATE_METHODS = ("fay", "brr", "jk1", "jk2")
NO_CLUSTER = "none"
FEWEST_DEFAULT_CLUSTERS = 8
_FEW_CLUSTERS = 20
_FAR = 10  # times the next lower weight

_AROUND = r"(cnt|id|student)?({})(id|no|nr|num|number|code|name)?"
_SCHOOL = re.compile(_AROUND.format("school|sch|schl|campus|psu|cluster"))
_CLASS = re.compile(_AROUND.format("class|classroom|homeroom|teacher"))


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """The names of the columns that hold a sampling design.

    It has a field for each of the `SurveyOptions`. Clusters are read within strata, so each stratum may number its own
    from 1.

    Parameters
    ----------
    cluster_is_default : bool, default False
        Whether the cluster was found and not asked for. A student without one is then a cluster alone.
    cluster_within : str, optional
        The column of schools, where there are too few of them and the clusters are their classes.
    """

    weights: str | None = None
    cluster: str | None = None
    strata: str | None = None
    replicate_weights: tuple[str, ...] = ()
    replicate_method: str | None = None
    fay: float = DEFAULT_FAY
    cluster_is_default: bool = False
    cluster_within: str | None = None

    def __post_init__(self) -> None:
        check_choice("replicate_method", self.replicate_method, (*REPLICATE_METHODS, None))
        check_number("fay", self.fay, most=0.99)
        if bool(self.replicate_weights) != (self.replicate_method is not None):
            raise InputError(
                f"{option('replicate_weights')} and {option('replicate_method')} go together. The survey's manual "
                f"names the method: {listing(REPLICATE_METHODS)}. PISA's is fay, and that of TIMSS and NAEP jk2."
            )
        if self.replicate_weights and (self.cluster or self.strata):
            raise InputError(
                f"Replicate weights already allow for clusters and strata. Leave out {option('cluster')} and "
                f"{option('strata')}."
            )

    @property
    def is_complex(self) -> bool:
        """Whether standard errors must allow for the design."""
        return bool(self.survey_columns)

    @property
    def survey_columns(self) -> list[str]:
        """Every column of the design."""
        names = (self.weights, self.cluster, self.cluster_within, self.strata, *self.replicate_weights)
        return [name for name in dict.fromkeys(names) if name is not None]

    @property
    def optional_columns(self) -> list[str]:
        """Those in which a blank does not leave the student out."""
        return [name for name in (self.cluster, self.cluster_within) if name and self.cluster_is_default]

    def with_default_cluster(self, table: pd.DataFrame, *, compared: Iterable[str] = ()) -> Self:
        """With the schools or else the classes in `table` as clusters, unless the design is given; and say so.

        Columns that are `compared`, as groups or covariates, are no clusters: their differences are what is estimated.
        A handful of clusters counts only if whole clusters are compared, as when each class had one treatment.
        """
        if self.cluster or self.replicate_weights:
            return self
        compared = [name for name in compared if name in table]
        names = [name for name in cluster_candidates(table) if name not in (*compared, self.strata, self.weights)]
        school = next((name for name in names if _SCHOOL.fullmatch(_key(name))), None)
        sizes: dict[Self, int] = {}
        compared_whole = []
        for name in names:
            within = school if _CLASS.fullmatch(_key(name)) else None
            found = replace(self, cluster=name, cluster_within=within, cluster_is_default=True)
            clusters = table.groupby([column for column in (self.strata, within, name) if column])
            if 1 < clusters.ngroups < table[name].count():
                sizes[found] = clusters.ngroups
                if any(clusters[column].nunique().max() == 1 for column in compared):
                    compared_whole.append(found)
        ample = [each for each, size in sizes.items() if size >= FEWEST_DEFAULT_CLUSTERS]
        if ample or compared_whole:
            found = ample[0] if ample else compared_whole[-1]
            note(
                f'Standard errors allow for the {sizes[found]:,} clusters in "{found.cluster}". '
                f"{option('cluster', NO_CLUSTER)} treats students as independent."
            )
            return found
        if sizes:
            found = list(sizes)[-1]
            note(
                f'"{found.cluster}" has too few values to estimate how such clusters vary: standard errors are about '
                f"these {sizes[found]}, and not about others like them."
            )
        return self

    def weights_in(self, table: pd.DataFrame) -> np.ndarray | None:
        """The checked weights of the rows of `table`, with mean 1; None if there are none."""
        return None if self.weights is None else checked_weights(table[self.weights])

    def design_of(self, table: pd.DataFrame) -> SurveyDesign:
        """The design of the rows of `table`, which is indexed by student. A student's rows are one cluster at least."""
        if self.replicate_weights:
            return SurveyDesign(len(table), replicates=self._replicates(table))
        strata = None if self.strata is None else pd.factorize(table[self.strata])[0]
        if self.cluster is None:
            clusters = None if table.index.is_unique else pd.factorize(table.index)[0]
            return SurveyDesign(len(table), clusters, strata)
        columns = [name for name in (self.strata, self.cluster_within, self.cluster) if name]
        clusters = table[columns].reset_index(drop=True).groupby(columns, sort=False, dropna=False).ngroup().to_numpy()
        if (alone := table[self.cluster].isna().to_numpy()).any():
            clusters = pd.factorize(np.where(alone, -1 - pd.factorize(table.index)[0], clusters))[0]
        design = SurveyDesign(len(table), clusters, strata)
        if design.n_units == 1:
            raise InputError(f'Column "{self.cluster}" holds one cluster, and robust errors need many.')
        return design

    def _replicates(self, table: pd.DataFrame) -> Replicates:
        full = np.ones(len(table)) if self.weights is None else _numbers(table[self.weights])
        factors = np.column_stack([_numbers(table[name]) / full for name in self.replicate_weights])
        count = factors.shape[1]
        scales = {"fay": 1 / (count * (1 - self.fay) ** 2), "brr": 1 / count, "jk1": (count - 1) / count, "jk2": 1.0}
        # Under the right method, the variance of a total that one student makes alone is that total squared.
        spread = float(np.quantile(((factors - 1) ** 2).sum(axis=1), 0.75))
        fitting = [method for method, scale in scales.items() if 0.75 < scale * spread < 1.35]
        if self.replicate_method == "jk2" and 1.5 < spread < 2.7:  # both halves of each stratum, as in TIMSS since 2015
            return Replicates(factors, 0.5, max(count // 2, 1))
        if self.replicate_method not in fitting:
            remedy = (
                f"They would suit {option('replicate_method', fitting[-1])}."
                if fitting
                else f"Check that all of them are named, that {option('weights')} names the full weight on the same "
                f"scale, and Fay's factor ({option('fay')})."
            )
            raise InputError(
                f"The {count} replicate weights do not vary as {self.replicate_method} makes them: standard errors "
                f"would be {np.sqrt(scales[str(self.replicate_method)] * spread):.2g} times their true size. {remedy}"
            )
        return Replicates(factors, scales[self.replicate_method], max(count - (self.replicate_method == "jk1"), 1))


def cluster_candidates(names: Iterable[str]) -> list[str]:
    """Those of the column `names` that name a school, then those that name a class."""
    names = list(names)
    return [name for kind in (_SCHOOL, _CLASS) for name in names if kind.fullmatch(_key(name))]


def replicate_columns(patterns: str | Sequence[str] | None, names: Iterable[str], weights: str | None) -> list[str]:
    """The columns among `names` that `patterns` mean, in which `*` stands for any characters; never the `weights`."""
    offered = [name for name in names if name != weights]
    found: list[str] = []
    for pattern in [] if patterns is None else patterns.split(",") if isinstance(patterns, str) else patterns:
        if not (matching := [name for name in offered if fits_pattern(name, pattern.strip())]):
            raise InputError(
                f'No column "{pattern}" was found for the replicate weights. There are {listing(offered)}.'
            )
        found += matching
    return list(dict.fromkeys(found))


def checked_weights(column: pd.Series) -> np.ndarray:
    """The weights in `column`, which is indexed by student, scaled to mean 1.

    Weights far above all others are refused where they are a customary missing code, or let a few students decide.
    """
    weights = _numbers(column)
    if not weights.any():
        raise InputError(f'Column "{column.name}" gives every student the weight 0.')
    shares = weights / weights.max()  # their sum could overflow
    levels = np.unique(weights[weights > 0])
    for lowest in levels[1:][levels[1:] / _FAR > levels[:-1]]:
        heavy = weights >= lowest
        share = shares[heavy].sum() / shares.sum()
        is_code = lowest == levels[-1] and re.fullmatch(r"9+[789]", f"{lowest:.10g}")
        if is_code or (column.index[heavy].nunique() < FEWEST_STUDENTS and share > 0.1):
            value = f"{weights[heavy][0]:.10g}"
            raise InputError(
                f'Column "{column.name}", student "{column.index[heavy][0]}": found the weight {value}, where '
                f"{(~heavy).sum():,} others have {weights[~heavy].max():.10g} or less. So {heavy.sum():,} would carry "
                f"{share:.0%} of all the weight. If it means no value, pass "
                f"{option('missing', f'{column.name}={value}')}. If it is real, trim it."
            )
    return shares / shares.mean()


def design_cautions(survey: Survey, design: SurveyDesign, weights: np.ndarray | None) -> list[str]:
    """What a reader should know about the `design` and `weights` that the columns of `survey` hold."""
    found = []
    if design.clusters is not None and survey.cluster and design.n_units < _FEW_CLUSTERS:
        found.append(f"With only {design.n_units} clusters, standard errors are themselves uncertain.")
    if weights is not None and (effective := len(weights) / np.mean(weights**2)) < len(weights) / 5:
        found.append(
            f'The weights in "{survey.weights}" are so uneven that {len(weights):,} students tell as much as '
            f"{effective:,.0f} would with equal weights. Check the largest, or trim them."
        )
    return found


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def _numbers(column: pd.Series) -> np.ndarray:
    weights = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if (faulty := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError(
            f'Column "{column.name}", student "{column.index[faulty][0]}": found "{column[faulty].iloc[0]}", '
            "but a weight must be a number, zero or more."
        )
    return weights
