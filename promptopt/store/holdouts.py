"""How often rows have served as a holdout, across runs."""

from collections.abc import Iterable
from statistics import median_high

from promptopt.store.base import Store

_ROWS = "holdout-rows"
_TESTS = "holdout-tests"


def record_use(database: Store, row_ids: Iterable[str], test_id: str) -> int:
    """1 for the first test on these rows, 2 for the second. A test that is repeated keeps its number."""
    rows = set(row_ids)
    with database.transaction(_ROWS) as documents:
        if (known := documents.get(_TESTS, test_id)) is not None:
            return known
        uses = documents.get_many(_ROWS, rows)
        documents.put_many(_ROWS, {row: uses.get(row, 0) + 1 for row in rows})
        # The median, so that adding or dropping a few rows does not make a used holdout look new.
        use = median_high(uses.get(row, 0) for row in rows) + 1
        return documents.add_many(_TESTS, {test_id: use})[test_id]
