import enum
from collections.abc import Sequence
from typing import Any

from larder._core.trainable import Tables

class UnknownIds(enum.Enum):
    random = ...
    zeros = ...
    error = ...

# A table is its stand-in's name, its name in the store, and its place. Returns the fields of a
# `larder.Generation`.
def write(
    staged: bytes,
    tables: Sequence[tuple[str, str, Tables, int]],
    unknown_ids: UnknownIds,
    folder: bytes,
    /,
) -> dict[str, Any]: ...
