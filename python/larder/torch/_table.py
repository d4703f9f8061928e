"""What `Embedding` and `EmbeddingBag` share: their rows, and how those are saved and loaded."""

import math
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from larder._core import trainable
from larder.errors import InvalidArgumentError, UnimplementedError
from larder.torch._anchor import GradientMirror, new_anchor
from larder.torch._entries import UncopiedEntries, bytes_of, is_entry
from larder.torch._storage import Cache, Description, Folder, Storage
from larder.torch._workers import Group, workers_of

# Uniform values within this bound have the variance of torch.nn's initial rows, which is 1.
UNIT_VARIANCE = math.sqrt(3)

# A table's key in a state_dict, and the key that torch.nn's modules use.
_ROWS = "rows"
_WEIGHT = "weight"
_ANCHOR = "anchor"
# Takes the place of a state_dict's entry once a collection has loaded the entry.
_LOADED = object()


class Table(nn.Module):
    """The base of `Embedding` and `EmbeddingBag`.

    A table has no `weight` tensor, because its rows need not fit in memory. Use `read_rows` and
    `write_rows` instead.
    """

    def __init__(
        self,
        num_embeddings: int | None,
        embedding_dim: int,
        padding_idx: int | None,
        *,
        weight: Any,
        freeze: bool,
        device: Any,
        dtype: torch.dtype | None,
        max_norm: float | None,
        scale_grad_by_freq: bool,
        cache: Cache,
        folder: Folder,
        process_group: Group,
        seed: int | None,
        init_scale: float,
    ) -> None:
        super().__init__()
        if max_norm is not None:
            raise UnimplementedError("Larder's tables do not support max_norm")
        if scale_grad_by_freq:
            raise UnimplementedError("Larder's tables do not support scale_grad_by_freq")
        if device is not None and torch.device(device).type != "cpu":
            raise UnimplementedError(f"Larder's tables support only device='cpu', not '{device}'")
        if dtype not in (None, torch.float32):
            raise UnimplementedError(f"Larder's tables support only dtype=float32, not {dtype}")
        self.num_embeddings = None if num_embeddings is None else operator.index(num_embeddings)
        self.embedding_dim = operator.index(embedding_dim)
        self.padding_idx = _padding_id(padding_idx, self.num_embeddings)
        self.max_norm = max_norm
        self.scale_grad_by_freq = scale_grad_by_freq
        self.anchor = new_anchor(trains=not freeze)
        if seed is None:
            # Like torch.nn, a table with given weights draws no random number.
            seed = 0 if weight is not None else int(torch.randint(2**63 - 1, (), device="cpu"))
        description = Description(
            type(self).__name__,
            self.num_embeddings,
            self.embedding_dim,
            operator.index(seed) % 2**64,
            float(init_scale),
            self.padding_idx,
        )
        self._attach(Storage([description], cache, folder, workers_of(process_group)), 0)
        if weight is not None:
            with self._storage.checks:
                weight = self._as_weights(weight)
            self._storage.tables.load([weight])

    def read_rows(self, ids: Any = None) -> Tensor:
        """Returns a copy of the rows of `ids`, or of all the rows of a dense table."""
        with self._storage.checks:
            if ids is None:
                if self.num_embeddings is None:
                    raise InvalidArgumentError(
                        "a keyed table's read_rows needs ids; see written_ids"
                    )
                ids = torch.arange(self.num_embeddings)
            ids = torch.as_tensor(ids)
            rows = torch.empty((*ids.shape, self.embedding_dim), dtype=torch.float32, device="cpu")
            lookup = (self._index, as_ids(ids, "ids").numpy(), None, None, None, None)
        self._storage.tables.look_up([lookup], [rows.numpy()])
        return rows

    def write_rows(self, ids: Any, rows: Any) -> None:
        """Sets the rows of `ids`, and sets their optimizer state to zeros."""
        with self._storage.checks:
            ids = torch.as_tensor(ids)
            rows = torch.as_tensor(rows, dtype=torch.float32).detach().contiguous()
            if rows.shape != (*ids.shape, self.embedding_dim):
                raise InvalidArgumentError(
                    f"ids of shape {list(ids.shape)} need rows of shape "
                    f"{[*ids.shape, self.embedding_dim]}, not {list(rows.shape)}"
                )
            ids = as_ids(ids, "ids")
        self._storage.tables.assign(self._index, ids.numpy(), rows.numpy())
        self._uncopied.outdate()

    def written_ids(self) -> Tensor:
        """Returns the ids of a keyed table whose rows have been trained or written, ascending."""
        if self.num_embeddings is not None:
            raise InvalidArgumentError("only a keyed table lists its ids")
        return torch.from_numpy(self._storage.tables.written_ids(self._index))

    def gradient(self) -> tuple[Tensor, Tensor]:
        """Returns the distinct ids that have a gradient, and a copy of the gradient of each."""
        with self._storage.checks:
            self._mirror.follow(self.anchor)
        ids, rows = self._storage.tables.gradient(self._index)
        return torch.from_numpy(ids), torch.from_numpy(rows).view(-1, self.embedding_dim)

    def stats(self) -> dict[str, int]:
        """Returns the table's step count, whether it is resident, and the counts of its cache."""
        return self._storage.tables.stats(self._index)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"

    def __getattr__(self, name: str) -> Any:
        # A copy would let `nn.init.normal_(table.weight)` pass and do nothing.
        if name == _WEIGHT:
            raise AttributeError(
                "a Larder table has no weight tensor: use read_rows and write_rows, or the "
                "arguments seed and init_scale"
            )
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == _WEIGHT:
            raise AttributeError("a Larder table has no weight tensor: use write_rows")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        del state["_mirror"], state["_uncopied"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._attach(self._storage, self._index)
        self._mirror.watch_copy(self.anchor)
        # Only an optimizer that was copied along with the table goes on with the table's state.
        self._stepped_by: object = state["_stepped_by"]

    def _attach(self, storage: Storage, index: int) -> None:
        self._storage = storage
        self._index = index
        self._mirror = GradientMirror(storage.tables, index)
        self._uncopied = UncopiedEntries()
        # Identifies the optimizer that took the last step, unless the rows were loaded since.
        self._stepped_by = None

    def _as_weights(self, weight: Any) -> Any:
        if isinstance(weight, Tensor):
            if weight.dtype != torch.float32:
                raise UnimplementedError(f"Larder's tables are float32, not {weight.dtype}")
            weight = weight.numpy(force=True)
        if weight.dtype != np.float32:
            raise UnimplementedError(f"Larder's tables are float32, not {weight.dtype}")
        if weight.shape != (self.num_embeddings, self.embedding_dim):
            raise InvalidArgumentError(f"weights of shape {list(weight.shape)} do not fit {self}")
        return np.ascontiguousarray(weight)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        # A subclass may have parameters and buffers of its own.
        super()._save_to_state_dict(destination, prefix, keep_vars)
        del destination[prefix + _ANCHOR]
        saved = self._storage.tables.save(self._index)
        destination[prefix + _ROWS] = torch.from_numpy(saved)
        if prefix:
            self._uncopied.add(saved, destination)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        key = _key_in(state_dict, prefix)
        if key is None:
            missing_keys.append(prefix + _ROWS)
        others = {name: value for name, value in state_dict.items() if name != key}
        super()._load_from_state_dict(
            others, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        if prefix + _ANCHOR in missing_keys:
            missing_keys.remove(prefix + _ANCHOR)
        load_tables({prefix: self}, state_dict)


def load_tables(tables: Mapping[str, Table], state_dict: dict[str, Any]) -> None:
    """Loads tables that share a storage, by their prefixes, all or none."""
    keys = {prefix: _key_in(state_dict, prefix) for prefix in tables}
    wanted = {key: tables[p] for p, key in keys.items() if key and state_dict[key] is not _LOADED}
    if not wanted:
        return
    storage = next(iter(wanted.values()))._storage
    sources: list[Any] = [None] * len(storage.descriptions)
    with storage.checks:
        for key, table in wanted.items():
            value = state_dict[key]
            is_weight = key.endswith(_WEIGHT)
            sources[table._index] = table._as_weights(value) if is_weight else bytes_of(key, value)
    storage.tables.load(sources)
    for key, table in wanted.items():
        table._stepped_by = None
        table._mirror.notice_load(table.anchor)
        table._uncopied.outdate(current=sources[table._index])
        state_dict[key] = _LOADED  # PyTorch passes a copy of the caller's dictionary.


def remove_checkpoints(folder: str | os.PathLike[str], keep: Iterable[Mapping[str, Any]]) -> int:
    """Removes every checkpoint in `folder` that no `state_dict` in `keep` needs.

    Returns how many were removed. Raises, and removes nothing, if one of `keep` needs no checkpoint
    that is in the folder.
    """
    if isinstance(keep, Mapping):
        raise TypeError("keep must be a list of state_dicts")
    return trainable.remove_checkpoints(os.fsencode(folder), [_saved_in(each) for each in keep])


def as_ids(ids: Tensor, argument: str) -> Tensor:
    """Returns the ids as contiguous int64."""
    if ids.dtype not in (torch.int64, torch.int32, torch.uint64) and ids.numel() > 0:
        raise InvalidArgumentError(f"{argument} must be int64 or int32, not {ids.dtype}")
    if not ids.is_cpu:
        raise UnimplementedError(f"{argument} must be on the CPU, not on {ids.device}")
    return (ids if ids.dtype == torch.int64 else ids.long()).contiguous()


def _padding_id(padding_idx: int | None, rows: int | None) -> int | None:
    if padding_idx is None:
        return None
    padding_idx = operator.index(padding_idx)
    limit = 2**63 if rows is None else rows
    if not -limit <= padding_idx < limit:
        raise InvalidArgumentError(f"padding_idx {padding_idx} is outside the table")
    return padding_idx if rows is None else padding_idx % rows


def _key_in(state_dict: Mapping[str, Any], prefix: str) -> str | None:
    return next((prefix + name for name in (_ROWS, _WEIGHT) if prefix + name in state_dict), None)


def _saved_in(state_dict: Mapping[str, Any]) -> Sequence[Any]:
    return [
        bytes_of(key, value)
        for key, value in state_dict.items()
        if key.rpartition(".")[2] == _ROWS and is_entry(value)
    ]
