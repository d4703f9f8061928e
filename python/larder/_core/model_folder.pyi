import enum
from collections.abc import Sequence
from typing import Any

from larder._core.trainable import Tables

class UnknownIds(enum.Enum):
    random = ...
    zeros = ...
    error = ...

class Draft:
    # Sets the rule for the keyed tables, and returns the fields of a `larder.Generation`.
    def commit(self, unknown_ids: UnknownIds, /) -> dict[str, Any]: ...
    def close(self) -> None: ...

# A table is its stand-in's name, its name in the store, and its place. The staged model can then be
# loaded, and answers for untrained ids as the tables do.
def begin(
    staged: bytes, tables: Sequence[tuple[str, str, Tables, int]], folder: bytes, /
) -> Draft: ...
