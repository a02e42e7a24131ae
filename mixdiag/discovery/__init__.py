"""Learning a Q-matrix from the responses."""

from typing import TYPE_CHECKING

from mixdiag.core.lazy import lazy_names

if TYPE_CHECKING:
    from mixdiag.discovery.model import QLearner as QLearner
    from mixdiag.discovery.result import QLearnerResult as QLearnerResult

# Names are imported on first use: every diagnosis asks whether its Q-matrix was learned, and needs `names` alone.
_HOMES = {"QLearner": "model", "QLearnerResult": "result"}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
