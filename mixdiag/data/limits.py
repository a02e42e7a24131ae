"""The limits on input that all models share; a model's own stand beside its code.

Each is checked before the memory that it guards is spent.
"""

from mixdiag.core.errors import InputError

MAX_ATTRIBUTES = 16
MAX_ITEMS = 5_000
MAX_COLUMNS = 10_000
MAX_CELLS = 2_000_000_000
MAX_SCORE = 20
MAX_TOPICS = 200
MAX_VOCABULARY = 100_000
MAX_TEXT_CHARACTERS = 500_000


def check_limit(count: int, limit: int, what: str, remedy: str, *, source: str | None = None) -> None:
    """Refuse `count` of `what` (a plural noun) when it is above `limit`; `remedy` is a sentence."""
    if count > limit:
        where = f"{source}: " if source else ""
        raise InputError(f"{where}{count:,} {what} are more than the limit of {limit:,}. {remedy}")
