"""A table's entry in a `state_dict`: a vector of the bytes that `Tables.save` returns.

The other tensors of a `state_dict` share their memory with the model. If training goes on, they
change, while a table's entry would go on naming the old rows. So an entry that has not been copied
is marked as outdated when its table changes, and can then no longer be loaded.
"""

import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from larder.errors import FailedPreconditionError, InvalidArgumentError

# Replaces the last byte, which is otherwise 0 because it is the top of a 64-bit size.
_OUTDATED = 0xFF


def is_entry(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype == torch.uint8 and value.dim() == 1


def bytes_of(key: str, entry: Any) -> Any:
    """Returns the entry as `Tables.load` takes it."""
    if not is_entry(entry):
        raise InvalidArgumentError(
            f"'{key}' is not the vector of bytes that a Larder table saved; such an entry cannot "
            "be converted or averaged"
        )
    if len(entry) > 0 and entry[-1] == _OUTDATED:
        raise FailedPreconditionError(
            f"'{key}' has older rows than the other weights in its state_dict, because those went "
            "on changing with the model; keep copy.deepcopy(model.state_dict()) instead"
        )
    return entry.contiguous().numpy(force=True)


class UncopiedEntries:
    """The entries that one table has given out since it last changed, while they are in use."""

    def __init__(self) -> None:
        self._entries: list[tuple[weakref.ref[Any], weakref.ref[Any] | None]] = []

    def add(self, saved: Any, state_dict: Mapping[str, Any]) -> None:
        owner = weakref.ref(state_dict) if isinstance(state_dict, OrderedDict) else None
        self._entries = [each for each in self._entries if each[0]() is not None]
        self._entries.append((weakref.ref(saved), owner))

    def outdate(self, current: Any = None) -> None:
        """Call it when the table changes. Entries that equal `current` stay valid."""
        entries, self._entries = self._entries, []
        for entry, owner in entries:
            saved, state_dict = entry(), None if owner is None else owner()
            if saved is None:
                continue
            if current is not None and np.array_equal(saved, current):
                self._entries.append((entry, owner))
            elif state_dict is None or not all(map(is_entry, state_dict.values())):
                saved[-1] = _OUTDATED
