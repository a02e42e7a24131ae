"""The tables of mastery and its change."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixdiag.core.privacy import FEWEST_STUDENTS
from mixdiag.growth.estimation.inference import BEFORE, BOTH, EVERYONE, NOW, RETESTED, Estimate, Inference
from mixdiag.stats.significance import adjusted, interval, t_test

ESTIMATED = "estimated"
NOT_TESTED = "not tested"
FEW_TESTED = "under half tested"
UNLINKED = "no common items"
UNDETERMINED = "undetermined"

_NORMAL_QUANTILE = 1.96
_ERRORS = ["se", "lower", "upper"]
_SPAN = ["attribute", "from_time", "to_time"]

Row = dict[str, object]


@dataclass(frozen=True, eq=False)
class Shares:
    """The tables for each group of an `inference`."""

    inference: Inference

    def tables(self) -> dict[str, pd.DataFrame]:
        """Those about all students."""
        tables = {"mastery": self.mastery(), "changes": self.changes(), "transitions": self.transitions()}
        return tables | {"retested": retested} if len(retested := self.retested()) else tables

    def group_tables(self, names: tuple[str, ...]) -> dict[str, pd.DataFrame]:
        """Those about the groups with these `names`."""
        groups = range(len(names))
        return {
            "group_mastery": _by_group(names, [self.mastery(group) for group in groups]),
            "group_changes": _by_group(names, [self.changes(group) for group in groups]),
            "group_transitions": _by_group(names, [self.transitions(group) for group in groups]),
            "group_differences": self.differences(names),
        }

    def mastery(self, group: int = 0) -> pd.DataFrame:
        """A row for each attribute and occasion."""
        design, rows = self.inference.design, []
        for k, attribute in enumerate(design.qmatrix.attributes):
            for time, name in enumerate(design.times):
                row: Row = {"attribute": attribute, "time": name, "status": NOT_TESTED}
                if n_tested := self._n_tested(group, k, time):
                    rate = self.inference.combination({(group, EVERYONE, NOW, time, k): 1})
                    row |= {"n_tested": n_tested, "status": self._status(rate, [group], k, time)}
                    row |= _share("mastery_rate", rate, self.inference.groups[group].sum())
                rows.append(row)
        columns = ["attribute", "time", "mastery_rate", *_ERRORS, "n_tested", "status"]
        return pd.DataFrame(rows, columns=columns).astype({"n_tested": "Int64"})

    def changes(self, group: int = 0) -> pd.DataFrame:
        """A row from each test of an attribute to its next, and from its first to its last."""
        rows = []
        for k, earlier, later in self._spans([group]):
            ends = (group, EVERYONE, NOW, earlier, k), (group, EVERYONE, NOW, later, k)
            change = self.inference.combination({ends[0]: -1, ends[1]: 1})
            is_linked = self._is_linked(k, (group, earlier), (group, later))
            row = self._named(k, earlier, later) | _difference("change", change, is_linked)
            row |= {"n_common_items": self._n_common_items(group, k, earlier, later)}
            rows.append(row | {"status": self._status(change, [group], k, earlier, later)})
        return _tests(rows, [*_SPAN, "change"], ["n_common_items", "status"])

    def differences(self, names: tuple[str, ...]) -> pd.DataFrame:
        """The change in each group, less that in the first."""
        rows, shares = [], self.inference.shares[:, EVERYONE, NOW]
        for group in range(1, len(names)):
            for k, earlier, later in self._spans([0, group]):
                signs = {(group, later): 1.0, (group, earlier): -1.0, (0, later): -1.0, (0, earlier): 1.0}
                gap = self.inference.combination({(g, EVERYONE, NOW, t, k): sign for (g, t), sign in signs.items()})
                own = shares[:, later, k] - shares[:, earlier, k] if gap.is_determined else np.full(len(names), np.nan)
                row = self._named(k, earlier, later) | {"group": names[group], "reference": names[0]}
                is_linked = all(self._is_linked(k, (g, earlier), (g, later)) for g in (0, group))
                have_same_forms = all(self._is_linked(k, (0, t), (group, t)) for t in (earlier, later))
                row |= {"change": own[group], "reference_change": own[0]}
                row |= _difference("difference", gap, is_linked or have_same_forms, most=2)
                rows.append(row | {"status": self._status(gap, [0, group], k, earlier, later)})
        return _tests(rows, [*_SPAN, "group", "reference", "change", "reference_change", "difference"], ["status"])

    def transitions(self, group: int = 0) -> pd.DataFrame:
        """Four rows from each test of an attribute to its next: the chance of each state, given the earlier one."""
        rows = [
            self._named(k, earlier, later) | row
            for k, earlier, later in self.inference.design.intervals
            if self._n_tested(group, k, earlier) and self._n_tested(group, k, later)
            for row in self._moves(group, k, earlier, later)
        ]
        return pd.DataFrame(rows, columns=[*_SPAN, "from", "to", "probability", *_ERRORS, "share", "status"])

    def retested(self) -> pd.DataFrame:
        """Where under half of the students were tested both times: the change among those who were."""
        inference, rows = self.inference, []
        for k, earlier, later in inference.design.intervals:
            n_students = int(inference.members[RETESTED, later, k].sum())
            if FEWEST_STUDENTS <= n_students < len(inference.sample.ids) / 2:
                now, before = (0, RETESTED, NOW, later, k), (0, RETESTED, BEFORE, later, k)
                change = inference.combination({now: 1, before: -1})
                is_linked = self._is_linked(k, (0, earlier), (0, later))
                row = self._named(k, earlier, later) | {"n_students": n_students}
                row |= _difference("change", change, is_linked)
                if change.is_determined:
                    row |= {"from_rate": inference.shares[before], "to_rate": inference.shares[now]}
                status = ESTIMATED if is_linked else UNLINKED
                rows.append(row | {"status": status if change.is_determined else UNDETERMINED})
        return _tests(rows, [*_SPAN, "n_students", "from_rate", "to_rate", "change"], ["status"])

    def _moves(self, group: int, k: int, earlier: int, later: int) -> Iterator[Row]:
        inference = self.inference
        now, before, both = ((group, EVERYONE, kind, later, k) for kind in (NOW, BEFORE, BOTH))
        shares = inference.shares
        is_retested = inference.groups[group] & inference.members[RETESTED, later, k]
        worth = is_retested.sum() * self._reliability(group, k, earlier) * self._reliability(group, k, later)
        for state, size in enumerate(np.clip([1 - shares[before], shares[before]], 1e-12, 1)):
            chance = float(np.clip((shares[both] if state else shares[now] - shares[both]) / size, 0, 1))
            slopes = {both: 1.0, before: -chance} if state else {now: 1.0, both: -1.0, before: chance}
            mastering = inference.estimate(chance, {index: slope / size for index, slope in slopes.items()})
            status = self._status(mastering, [group], k, earlier, later)
            if is_retested.sum() < FEWEST_STUDENTS:
                mastering, status = mastering._replace(is_determined=False), UNDETERMINED
            for following, estimate in enumerate([mastering._replace(value=1 - chance), mastering]):
                row: Row = {"from": state, "to": following, "status": status}
                row |= {"share": size * estimate.value} if estimate.is_determined else {}
                yield row | _share("probability", estimate, worth * size)

    def _spans(self, groups: list[int]) -> Iterator[tuple[int, int, int]]:
        n_times, n_attributes = self.inference.design.tested.shape
        for k in range(n_attributes):
            times = [time for time in range(n_times) if all(self._n_tested(group, k, time) for group in groups)]
            yield from ((k, times[at - 1], times[at]) for at in range(1, len(times)))
            if len(times) > 2:
                yield k, times[0], times[-1]

    def _named(self, k: int, earlier: int, later: int) -> Row:
        design = self.inference.design
        return dict(zip(_SPAN, [design.qmatrix.attributes[k], design.times[earlier], design.times[later]], strict=True))

    def _n_tested(self, group: int, k: int, time: int) -> int:
        """Or 0, if they are too few to be described."""
        count = int(np.count_nonzero(self.inference.evidence[time, k] & self.inference.groups[group]))
        return count if count >= FEWEST_STUDENTS else 0

    def _reliability(self, group: int, k: int, time: int) -> float:
        """The share of the variance of mastery that the answers of those who were tested reveal."""
        inference = self.inference
        chances = inference.mastery[NOW, time, k, inference.evidence[time, k] & inference.groups[group]]
        return float(chances.var() / max(chances.mean() * (1 - chances.mean()), 1e-12))

    def _status(self, estimate: Estimate, groups: list[int], k: int, *times: int) -> str:
        if not estimate.is_determined:
            return UNDETERMINED
        if len(times) == 2 and not all(self._is_linked(k, (g, times[0]), (g, times[1])) for g in groups):
            return UNLINKED
        sizes = self.inference.groups.sum(axis=1)
        is_few = any(self._n_tested(group, k, time) < sizes[group] / 2 for group in groups for time in times)
        return FEW_TESTED if is_few else ESTIMATED

    @cached_property
    def _forms(self) -> np.ndarray:
        """Attributes x groups x occasions x versions of steps: who took which of the attribute's steps when."""
        return (self.inference.n_answers >= FEWEST_STUDENTS) & self.inference.design.needs.T[:, None, None]

    def _n_common_items(self, group: int, k: int, earlier: int, later: int) -> int:
        design, forms = self.inference.design, self._forms[k, group]
        return len(np.unique(design.steps.items[design.version_steps[forms[earlier] & forms[later]]]))

    def _is_linked(self, k: int, one: tuple[int, int], other: tuple[int, int]) -> bool:
        """Whether a chain of common items of attribute `k` leads from one (group, occasion) to the other."""
        forms = self._forms[k]
        reached = forms[one]
        while (further := forms[forms @ reached].any(axis=0)).sum() > reached.sum():
            reached = further
        return bool(forms[other] @ reached)


def _share(name: str, estimate: Estimate, n_known: float) -> Row:
    """A share with its interval. That is never narrower than Wilson's for `n_known` students of known mastery.

    So it has width also at 0 and 1, where the error vanishes.
    """
    if not estimate.is_determined:
        return {}
    share, se, freedom, _ = estimate
    spread = _NORMAL_QUANTILE**2 / max(n_known, 1e-9)
    centre = (share + spread / 2) / (1 + spread)
    margin = np.sqrt(spread * max(share * (1 - share), 0) + spread**2 / 4) / (1 + spread)
    limits = interval(share, se, freedom)
    lower = np.minimum(limits["lower"], centre - margin).clip(0).round(6)
    upper = np.maximum(limits["upper"], centre + margin).clip(max=1).round(6)
    return {name: share, "se": se, "lower": lower, "upper": upper}


def _difference(name: str, estimate: Estimate, is_linked: bool, most: float = 1) -> Row:
    """A difference with its interval. It is not tested unless common items tell it from a difference between forms."""
    if not estimate.is_determined:
        return {}
    value, se, freedom, _ = estimate
    limits = {end: float(limit.clip(-most, most)) for end, limit in interval(value, se, freedom).items()}
    p_value = t_test(np.array(value), np.maximum(se, 1e-9), freedom)["p_value"]
    return {name: value, "se": se, **limits, "p_value": float(p_value) if is_linked else np.nan}


def _tests(rows: list[Row], first: list[str], last: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=[*first, *_ERRORS, "p_value", "p_adjusted", *last])
    return table.assign(p_adjusted=adjusted(table["p_value"]))


def _by_group(names: tuple[str, ...], tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table, with the column `group` first. Its p-values are adjusted as one family."""
    table = pd.concat(tables, keys=names, names=["group", None]).reset_index("group").reset_index(drop=True)
    return table.assign(p_adjusted=adjusted(table["p_value"])) if "p_value" in table else table
