"""The confidential table of scores, from which a saved model gets its students back."""

import numpy as np
import pandas as pd

from mixdiag.core.parallel import map_blocks
from mixdiag.data import exclusions
from mixdiag.diagnosis.parameters import ClassModel
from mixdiag.latent.sample import Sample


def score_table(model: ClassModel, sample: Sample, variables: list[str]) -> pd.DataFrame:
    """The id, each item's score as analysed, and the columns `variables`."""
    by_item = zip(model.qmatrix.items, map_blocks(np.copy, sample.scores.T), strict=True)
    columns = {item: pd.arrays.IntegerArray(scores, scores < 0) for item, scores in by_item}
    table = pd.DataFrame(columns, sample.ids, copy=False)
    return table.assign(**{name: sample.extras[name].array for name in variables}).reset_index()


def sample_from(model: ClassModel, table: pd.DataFrame) -> Sample:
    """The students of a `score_table`."""
    table = table.set_index(table.columns[0])
    scores = np.column_stack([table[item].fillna(-1).to_numpy(np.int8) for item in model.qmatrix.items])
    nobody = exclusions(table.index[:0], "")
    sample = Sample(ids=table.index, scores=scores, extras=table[model.population.variables], left_out=(nobody,))
    return sample.placed(model.population)
