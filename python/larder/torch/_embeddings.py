"""`Embedding` and `EmbeddingBag`, with the arguments of torch.nn's classes."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from larder.errors import InvalidArgumentError, UnimplementedError
from larder.torch._lookup import Lookup, look_up
from larder.torch._storage import Cache, Folder
from larder.torch._table import UNIT_VARIANCE, Table, as_ids
from larder.torch._workers import Group


class Embedding(Table):
    """A `torch.nn.Embedding` whose rows may be larger than memory.

    Train it with one of `larder.torch`'s optimizers. Gradients are always sparse, whatever
    `sparse` says. `max_norm` and `scale_grad_by_freq` are refused.

    Args:
        num_embeddings: The number of rows, or None for a table that takes any int64 as an id.
        cache: The memory for rows and their optimizer state: bytes, or text such as "1GiB" or
            "10%". By default, up to half of the available memory.
        folder: Where trained rows and checkpoints are kept. Without a folder, the rows go to
            temporary files, and `state_dict` copies the trained rows into memory.
        process_group: Shards the rows over the group's ranks, each of which has a `cache` of this
            size. All ranks must then make the same calls on the table.
        seed: With its id, decides a row's initial values. By default it is drawn from PyTorch's
            generator.
        init_scale: Initial values are uniform between `-init_scale` and `init_scale`.
    """

    def __init__(
        self,
        num_embeddings: int | None,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Any = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        cache: Cache = None,
        folder: Folder = None,
        process_group: Group = None,
        seed: int | None = None,
        init_scale: float = UNIT_VARIANCE,
    ) -> None:
        super().__init__(
            num_embeddings,
            embedding_dim,
            padding_idx,
            weight=_weight,
            freeze=_freeze,
            device=device,
            dtype=dtype,
            max_norm=max_norm,
            scale_grad_by_freq=scale_grad_by_freq,
            cache=cache,
            folder=folder,
            process_group=process_group,
            seed=seed,
            init_scale=init_scale,
        )
        self.norm_type = norm_type
        self.sparse = sparse

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Any,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        *,
        cache: Cache = None,
        folder: Folder = None,
        process_group: Group = None,
    ) -> Self:
        """Makes a table with a copy of a float32 matrix: a tensor, or a (mapped) NumPy array."""
        return cls(
            *_shape_of(embeddings),
            padding_idx,
            max_norm,
            norm_type,
            scale_grad_by_freq,
            sparse,
            embeddings,
            freeze,
            cache=cache,
            folder=folder,
            process_group=process_group,
        )

    def forward(self, input: Tensor) -> Tensor:
        """Returns a row for each id."""
        with self._storage.checks:
            lookup = self._lookup(input)
        return look_up([lookup])[0]

    def _lookup(self, input: Tensor) -> Lookup:
        if input.is_nested:
            raise UnimplementedError("larder.torch.Embedding takes no nested tensors")
        return Lookup(self, input.shape, as_ids(input, "input"))


class EmbeddingBag(Table):
    """A `torch.nn.EmbeddingBag` whose rows may be larger than memory.

    See `Embedding` for the arguments that torch.nn's class lacks.
    """

    def __init__(
        self,
        num_embeddings: int | None,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Any = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        cache: Cache = None,
        folder: Folder = None,
        process_group: Group = None,
        seed: int | None = None,
        init_scale: float = UNIT_VARIANCE,
    ) -> None:
        if mode not in ("sum", "mean", "max"):
            raise InvalidArgumentError(f"mode must be 'sum', 'mean' or 'max', not {mode!r}")
        super().__init__(
            num_embeddings,
            embedding_dim,
            padding_idx,
            weight=_weight,
            freeze=False,
            device=device,
            dtype=dtype,
            max_norm=max_norm,
            scale_grad_by_freq=scale_grad_by_freq,
            cache=cache,
            folder=folder,
            process_group=process_group,
            seed=seed,
            init_scale=init_scale,
        )
        self.norm_type = norm_type
        self.mode = mode
        self.sparse = sparse
        self.include_last_offset = include_last_offset

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Any,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        *,
        cache: Cache = None,
        folder: Folder = None,
        process_group: Group = None,
    ) -> Self:
        """Makes a table with a copy of a float32 matrix: a tensor, or a (mapped) NumPy array."""
        return cls(
            *_shape_of(embeddings),
            max_norm,
            norm_type,
            scale_grad_by_freq,
            mode,
            sparse,
            embeddings,
            include_last_offset,
            padding_idx,
            cache=cache,
            folder=folder,
            process_group=process_group,
        ).requires_grad_(not freeze)

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        """Returns a pooled row for each bag: each row of a 2-D `input`, or each of `offsets`."""
        with self._storage.checks:
            lookup = self._lookup(input, offsets, per_sample_weights)
        return look_up([lookup])[0]

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, mode={self.mode!r}"

    def _lookup(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Lookup:
        weights = per_sample_weights
        if weights is not None:
            self._check_weights(input, weights)
        if input.dim() not in (1, 2):
            raise InvalidArgumentError(f"input must be 1-D or 2-D, not {input.dim()}-D")
        if input.dim() == 2 and offsets is not None:
            raise InvalidArgumentError("offsets must be None if input is 2-D")
        has_end = self.include_last_offset
        if input.is_nested:
            input, offsets, has_end = input.values(), input.offsets(), True
            weights = None if weights is None else weights.values()
        elif input.dim() == 2:
            bags, size = input.shape
            offsets = torch.from_numpy(np.arange(bags, dtype=np.int64) * size)
            has_end = False
        if offsets is None or offsets.dim() != 1:
            raise InvalidArgumentError("offsets must be a 1-D tensor if input is 1-D")
        ids, starts = as_ids(input, "input"), as_ids(offsets, "offsets")
        weights = None if weights is None else weights.contiguous()
        if has_end:
            if len(starts) == 0 or int(starts[-1]) != len(ids):
                raise InvalidArgumentError(
                    f"with include_last_offset, offsets must end with the input's size, {len(ids)}"
                )
            starts = starts[:-1]
        return Lookup(self, starts.shape, ids, self.mode, starts, weights)

    def _check_weights(self, input: Tensor, weights: Tensor) -> None:
        if self.mode != "sum":
            raise UnimplementedError(f"per_sample_weights need mode='sum', not {self.mode!r}")
        if weights.shape != input.shape or weights.dtype != torch.float32 or not weights.is_cpu:
            raise InvalidArgumentError(
                f"per_sample_weights must be float32 on the CPU, with the input's shape "
                f"{list(input.shape)}, not {weights.dtype} on {weights.device} with the shape "
                f"{list(weights.shape)}"
            )


def _shape_of(embeddings: Any) -> tuple[int, int]:
    if embeddings.ndim != 2:
        raise InvalidArgumentError(f"embeddings must be 2-D, not {embeddings.ndim}-D")
    return embeddings.shape[0], embeddings.shape[1]
