"""The rival of every Q-matrix: one ability, on the same steps and through the same likelihood.

It is the two-parameter logistic model, sequential for partial credit (Tutz, 1990). The distribution of ability is
estimated too: under a normal one, a skewed ability would pass for several attributes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from mixdiag.diagnosis.estimation import m_step
from mixdiag.discovery.search.fitting import Answers
from mixdiag.latent.likelihood import log_likelihoods, posterior
from mixdiag.numerics.acceleration import accelerate
from mixdiag.numerics.quadrature import normal_grid

_NODES = 33
_NORMAL_STUDENTS = 30  # imaginary students of normal ability, who hold the scale and smooth the distribution
_EDGE = 1e-6


class OneAbility(NamedTuple):
    success: np.ndarray  # (steps, nodes)
    proportions: np.ndarray  # (nodes,)

    def read(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These students' probabilities of the nodes, and their log-likelihoods."""
        return posterior(log_likelihoods(steps, self.success), self.proportions)


def fit_one_ability(answers: Answers) -> OneAbility:
    """By accelerated EM."""
    nodes, normal = normal_grid(_NODES)
    design = np.column_stack([np.ones(_NODES), nodes])
    n_steps = len(answers.items)
    blocks = np.array([(m_step.LOGIT, _NODES * step, _NODES, 2 * step, 2, 0, 0) for step in range(n_steps)], np.int64)
    work = m_step.work_arrays(2)

    def model(parameters: np.ndarray) -> OneAbility:
        success = expit(parameters[:-_NODES].reshape(n_steps, 2) @ design.T).clip(_EDGE, 1 - _EDGE)
        shares = parameters[-_NODES:] ** 2 + 1e-300
        return OneAbility(success, shares / shares.sum())

    def update(parameters: np.ndarray) -> tuple[np.ndarray, float]:
        success, proportions = model(parameters)
        counts = answers.counts(success, proportions, spread=normal)
        values = parameters[:-_NODES].copy()
        m_step.maximize_blocks(blocks, design.ravel(), counts.successes.ravel(), counts.failures.ravel(), values, *work)
        students = counts.classes + _NORMAL_STUDENTS * normal
        objective = counts.log_likelihood + _NORMAL_STUDENTS * normal @ np.log(proportions)
        return np.append(values, np.sqrt(students / students.sum())), objective

    start = np.append(np.column_stack([logit(answers.rates), np.ones(n_steps)]), np.sqrt(normal))
    return model(accelerate(update, start, tolerance=0.02, max_iterations=300).parameters)
