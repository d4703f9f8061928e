"""Owns the C++ tables behind one module or one collection, and copies and pickles them."""

import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from larder._core import trainable

if torch.backends.openmp.is_available():
    trainable.use_openmp_of(os.fsencode(torch._C.__file__))

Cache = int | str | None
Folder = str | os.PathLike[str] | None


class Description(NamedTuple):
    """What a table starts as."""

    name: str
    rows: int | None
    width: int
    seed: int
    scale: float
    zero_id: int | None


class Storage:
    """Tables that share a cache and a folder."""

    def __init__(self, descriptions: Sequence[Description], cache: Cache, folder: Folder) -> None:
        self.descriptions = list(descriptions)
        self.cache = cache
        self.folder = None if folder is None else os.path.abspath(folder)
        self.tables = trainable.Tables(
            self.descriptions,
            "auto" if cache is None else str(cache),
            os.fsencode(self.folder or ""),
            torch.get_num_threads(),
        )
        # Makes backward passes on several threads take turns at the gradients and the anchors.
        self.backward_lock = threading.Lock()
        # The interpreter does not destroy every object at exit, and files must not stay behind.
        weakref.finalize(self, _close, self.tables, os.getpid())

    def __deepcopy__(self, memo: dict[int, Any]) -> "Storage":
        copy = Storage(self.descriptions, self.cache, self.folder)
        copy.tables.load([(self.tables, index) for index in range(len(self.descriptions))])
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        saved = [self.tables.save(index) for index in range(len(self.descriptions))]
        return Storage, (self.descriptions, self.cache, self.folder), saved

    def __setstate__(self, saved: list[Any]) -> None:
        self.tables.load(saved)


def _close(tables: trainable.Tables, owner: int) -> None:
    if os.getpid() == owner:
        tables.close()
