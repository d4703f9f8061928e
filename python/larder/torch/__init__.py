"""Embedding modules and optimizers for PyTorch, whose tables may be larger than memory.

    items = larder.torch.EmbeddingBag(None, 64, mode="sum", cache="1GiB", folder="rows")
    optimizer = larder.torch.Adagrad(model, lr=0.05)

The manual's pages are docs/reference/python_torch.md and docs/reference/python_workers.md.
"""

from larder.torch._collection import EmbeddingCollection
from larder.torch._embeddings import Embedding, EmbeddingBag
from larder.torch._export import export
from larder.torch._optimizers import SGD, Adagrad, RowWiseAdagrad, SparseAdam, dense_parameters
from larder.torch._rank_zero import on_rank_zero
from larder.torch._table import Table, remove_checkpoints

__all__ = [
    "SGD",
    "Adagrad",
    "Embedding",
    "EmbeddingBag",
    "EmbeddingCollection",
    "RowWiseAdagrad",
    "SparseAdam",
    "Table",
    "dense_parameters",
    "export",
    "on_rank_zero",
    "remove_checkpoints",
]
