"""`on_rank_zero`, by which one rank uses sharded tables alone."""

from collections.abc import Callable
from typing import TypeVar

from torch import nn

from larder.errors import UnimplementedError
from larder.torch._walk import named_tables

_Result = TypeVar("_Result")


def on_rank_zero(model: nn.Module, function: Callable[[], _Result]) -> _Result:
    """Runs `function` on rank 0 alone, while the other ranks answer for their rows of `model`.

        auc = larder.torch.on_rank_zero(model, lambda: evaluate(model))

    All ranks call it. `function` may look up rows, take a `state_dict` and export, but not train.
    Every rank gets its result, which must be picklable, or an error if it raises. If the model has
    no sharded table, `function` is simply called.
    """
    storages = {table._storage for table in named_tables(model).values()}
    groups = {each.workers for each in storages if each.workers is not None}
    if not groups:
        return function()
    if len(groups) > 1:
        raise UnimplementedError("the model's tables are sharded over different process groups")
    sharded = [each.tables for each in storages if each.workers is not None]
    return groups.pop().on_rank_zero(sharded, function)
