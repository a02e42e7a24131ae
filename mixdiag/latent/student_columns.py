"""Finding the columns that options name, such as weights and groups, among the tables about students."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from mixdiag.core.arguments import as_list
from mixdiag.core.errors import InputError, listing
from mixdiag.core.inputs import ColumnSource, TableSources
from mixdiag.data import Layout, Responses, as_covariates, join_students


class StudentTables:
    """Finds variables by name, in the further columns of the responses and in other tables, which it joins by id."""

    def __init__(self, responses: Responses, layout: Layout | None) -> None:
        self.responses = responses
        self.layout = layout
        self.columns: dict[str, pd.Series] = dict(responses.extras.items())
        self.unmatched: list[pd.DataFrame] = []
        self.others = [responses.absent]  # the columns of those who have no responses

    def add(self, sources: TableSources | None) -> list[str]:
        """Join one table or several, and return the names of their columns."""
        names: list[str] = []
        for source in as_list(sources):
            table = as_covariates(source, self.layout)
            ids = self.responses.ids
            name = table.attrs.get("source", "the table of students")
            absent = self.responses.excluded.iloc[:, 0]
            join = join_students(
                ids, table.index, left_source=self.responses.source, right_source=name, set_aside=absent
            )
            self.unmatched.append(join.excluded)
            self.others.append(table.drop(index=table.index[join.right_rows]))
            for column, values in table.iloc[join.right_rows].set_axis(ids[join.left_rows]).reindex(ids).items():
                if column in self.columns and not _agree(values, self.columns[column]):
                    raise InputError(f'{name}: column "{column}" has other values in another input. Rename one.')
                self.columns[column] = values
                names.append(column)
        return list(dict.fromkeys(names))

    def find(self, given: ColumnSource | None, role: str) -> str | None:
        """The name of the column that `given` names or is: a name, a Series by id, or one value for each row."""
        if given is None:
            return None
        if isinstance(given, str):
            found = [name for name in self.columns if name.casefold() == given.strip().casefold()]
            if given not in self.columns and len(found) != 1:
                offered = f"There are {listing(self.columns, 20)}" if self.columns else "There are only items"
                raise InputError(f'No column "{given}" was found for the {role}. {offered}. Is it in another table?')
            return given if given in self.columns else found[0]
        if isinstance(given, Mapping):
            given = pd.Series(given)
        if isinstance(given, pd.Series):
            return self.add(given.to_frame(role if given.name is None else str(given.name)))[0]
        if np.asarray(given, object).shape != self.responses.ids.shape or len(self.responses.excluded):
            raise InputError(
                f"The {role} must be a column's name, or a Series indexed by id. A plain list needs one value "
                f"for each of the {len(self.responses.ids):,} students, and no row of the responses left out."
            )
        self.columns[role] = pd.Series(given, self.responses.ids)
        return role

    def require(self, names: Iterable[str], role: str) -> None:
        """Find the columns that a fitted model needs, and keep each under the model's spelling."""
        for name in names:
            self.columns[name] = self.columns[str(self.find(name, role))]

    def table(self) -> pd.DataFrame:
        """Every column, by id."""
        return pd.DataFrame(self.columns, index=self.responses.ids)


def _agree(one: pd.Series, other: pd.Series) -> bool:
    both = one.notna() & other.notna()
    return bool((one[both].to_numpy(object) == other[both].to_numpy(object)).all())
