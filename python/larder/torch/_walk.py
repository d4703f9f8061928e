"""Finds a model's Larder tables, and puts other modules in their place for an exporter.

Each table is an `Embedding` or an `EmbeddingBag`, with the attributes of torch.nn's class:

    num_embeddings  None for a keyed table, which takes any int64 as an id. A dense table refuses an
                    id outside [0, num_embeddings), so negative ids do not wrap.
    embedding_dim   Rows are float32.
    padding_idx     None, or an id. It is not negative in a dense table. A bag leaves the id out,
                    and an `Embedding` returns the id's row, which starts as zeros and never trains.
    mode, include_last_offset   Only in an `EmbeddingBag`.

An id that a keyed table has never trained or written gives a random row, which no store holds.

`table._storage.tables` is the table's `larder._core.trainable.Tables`, which is a `TrainableHandle`
in C++, and `table._index` is its index there. `ps::TrainableTables::Rows(index)` gives the current
rows as a RowStore.
"""

import contextlib
from collections.abc import Iterator, Mapping

from torch import nn

from larder.torch._table import Table


def named_tables(model: nn.Module) -> dict[str, Table]:
    """Returns each table once, under its first path. The path of `model` itself is empty."""
    return {name: each for name, each in model.named_modules() if isinstance(each, Table)}


@contextlib.contextmanager
def swapped(model: nn.Module, stand_ins: Mapping[Table, nn.Module]) -> Iterator[nn.Module]:
    """Yields the model with a stand-in wherever it has one of the tables, and then restores it.

    A stand-in gets the arguments of its table's `forward`, also within an `EmbeddingCollection`.
    """
    places = [
        (parent._modules, name, child)
        for parent in model.modules()
        for name, child in parent._modules.items()
        if isinstance(child, Table) and child in stand_ins
    ]
    try:
        for children, name, table in places:
            children[name] = stand_ins[table]
        yield stand_ins.get(model, model) if isinstance(model, Table) else model
    finally:
        for children, name, table in places:
            children[name] = table
