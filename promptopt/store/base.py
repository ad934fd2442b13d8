"""The protocol of a store."""

from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Protocol, Self

JSON = Any


class Documents(Protocol):
    """Several operations on one connection."""

    def get(self, namespace: str, key: str) -> JSON | None: ...

    def get_many(self, namespace: str, keys: Collection[str]) -> dict[str, JSON]: ...

    def put_many(self, namespace: str, values: Mapping[str, JSON]) -> None: ...

    def add_many(self, namespace: str, values: Mapping[str, JSON]) -> dict[str, JSON]:
        """Stores those that are new. Returns what each key now holds."""


class Store(Protocol):
    """Compute this step once. It keeps JSON documents by namespace and key, and says whose turn it is.

    - A write that has returned outlives the process. One that has not is whole or absent.
    - The first value added under a key stays, and every later writer is given that one.
    - At most one living worker holds a claim. A worker's claims end when it does, however it ends.
    - A store that is broken, full or silent raises PromptoptError, and never waits for ever.
    """

    @property
    def shared(self) -> bool:
        """Whether workers on other machines may take part in the same run."""

    @property
    def url(self) -> Any:
        """As SQLAlchemy's `URL`."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def get(self, namespace: str, key: str) -> JSON | None: ...

    def put(self, namespace: str, key: str, value: JSON) -> None: ...

    def setdefault(self, namespace: str, key: str, value: JSON) -> JSON: ...

    def documents(self) -> AbstractContextManager[Documents]: ...

    def transaction(self, name: str) -> AbstractContextManager[Documents]:
        """All or nothing, and alone among the transactions of this name."""

    def editing(self, namespace: str, key: str) -> AbstractContextManager[dict[str, JSON]]:
        """One document to change in place, with nobody else editing it."""

    def claim(self, name: str) -> AbstractAsyncContextManager[bool]:
        """True, and held until the block ends, unless another worker holds it."""

    def join(self, worker: str) -> None:
        """Marks a worker as living until this store is closed."""

    def is_living(self, worker: str) -> bool:
        """Whether a worker that joined through another store object is still there."""
