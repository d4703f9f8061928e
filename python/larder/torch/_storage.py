"""Owns the C++ tables behind one module or one collection, and copies and pickles them."""

import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from larder._core import trainable
from larder.errors import UnimplementedError
from larder.torch._workers import SharedChecks, Workers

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
    """Tables that share a cache and a folder, and the workers over which they are sharded."""

    def __init__(
        self,
        descriptions: Sequence[Description],
        cache: Cache,
        folder: Folder,
        workers: Workers | None = None,
    ) -> None:
        self.descriptions = list(descriptions)
        self.cache = cache
        self.workers = workers
        self.checks = SharedChecks(workers)
        with self.checks:
            self.folder = None if folder is None else os.path.abspath(folder)
        self.tables = trainable.Tables(
            self.descriptions,
            "auto" if cache is None else str(cache),
            os.fsencode(self.folder or ""),
            torch.get_num_threads(),
            None if workers is None else workers.channel,
        )
        # Makes backward passes on several threads take turns at the gradients and the anchors.
        self.backward_lock = threading.Lock()
        # The interpreter does not destroy every object at exit, and files must not stay behind.
        weakref.finalize(self, _close, self.tables, os.getpid())

    def answer_other_ranks(self) -> None:
        """Takes part in a lookup for which this rank has no ids."""
        if self.workers is not None:
            self.tables.look_up([], [])

    def __deepcopy__(self, memo: dict[int, Any]) -> "Storage":
        copy = Storage(self.descriptions, self.cache, self.folder, self.workers)
        copy.tables.load([(self.tables, index) for index in range(len(self.descriptions))])
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        if self.workers is not None:
            raise UnimplementedError("a sharded table cannot be pickled; save its state_dict")
        saved = [self.tables.save(index) for index in range(len(self.descriptions))]
        return Storage, (self.descriptions, self.cache, self.folder), saved

    def __setstate__(self, saved: list[Any]) -> None:
        self.tables.load(saved)


def _close(tables: trainable.Tables, owner: int) -> None:
    if os.getpid() == owner:
        tables.close()
