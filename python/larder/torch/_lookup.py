"""Runs lookups in tables that share a storage, as one call that autograd can differentiate."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd.graph import get_gradient_edge

from larder._core import trainable
from larder.errors import FailedPreconditionError, UnimplementedError
from larder.torch._table import Table

# Tables, each with the gradient of one of its lookups as `Tables.add_gradients` takes it, or with
# None if the lookup's result has no gradient. On other ranks that result may have one.
_Gradients: TypeAlias = list[tuple[Table, Any]]


@dataclasses.dataclass
class Lookup:
    """One table's checked arguments. The tensors are contiguous."""

    table: Table
    # The result's shape, without the width.
    shape: tuple[int, ...]
    ids: Tensor
    mode: str | None = None
    starts: Tensor | None = None
    weights: Tensor | None = None


def look_up(lookups: Sequence[Lookup]) -> list[Tensor]:
    """Returns each lookup's result."""
    if torch.jit.is_tracing() or torch.compiler.is_exporting():
        raise FailedPreconditionError("a Larder table cannot be traced: use larder.torch.export")
    if torch.compiler.is_compiling():
        return list(torch.compiler.disable(_look_up)(lookups))
    return _look_up(lookups)


def _look_up(lookups: Sequence[Lookup]) -> list[Tensor]:
    if not lookups:
        return []
    anchors = [each.table.anchor for each in lookups]
    with lookups[0].table._storage.checks:
        for each, anchor in zip(lookups, anchors, strict=True):
            if anchor.dtype != torch.float32 or not anchor.is_cpu:
                raise UnimplementedError(
                    f"{each.table} stays float32 and on the CPU, and cannot become {anchor.dtype} "
                    f"on {anchor.device}; convert the model's other modules one by one"
                )
            each.table._mirror.check_copy(anchor, each.table)
    weights = [each.weights for each in lookups]
    weights_train = any(each is not None and each.requires_grad for each in weights)
    if not torch.is_grad_enabled() or not (weights_train or any(a.requires_grad for a in anchors)):
        return _run(lookups)
    for each, anchor in zip(lookups, anchors, strict=True):
        each.table._mirror.notice_other_optimizer(anchor, each.table)
    if not weights_train:
        return list(_LookUp.apply(lookups, None, *weights, *anchors))
    handover: _Gradients = []
    return list(_LookUp.apply(lookups, handover, *weights, _Accumulate.apply(handover, *anchors)))


def _run(lookups: Sequence[Lookup]) -> list[Tensor]:
    results = [
        torch.empty((*each.shape, each.table.embedding_dim), dtype=torch.float32, device="cpu")
        for each in lookups
    ]
    lookups[0].table._storage.tables.look_up(
        [_for_core(each.table, each.mode, each.ids, each.starts, each.weights) for each in lookups],
        [result.numpy() for result in results],
    )
    return results


def _for_core(
    table: Table, mode: str | None, ids: Tensor, starts: Tensor | None, weights: Tensor | None
) -> Any:
    return table._index, ids.numpy(), table.padding_idx, mode, _array(starts), _array(weights)


def _array(tensor: Tensor | None) -> Any:
    if tensor is None:
        return None
    return (tensor.detach() if tensor.requires_grad else tensor).numpy()


def _as_matrix(gradient: Tensor) -> Any:
    """Returns the gradient's rows, without a copy if they only lie apart, as after `cat`."""
    matrix = gradient if gradient.dim() == 2 else gradient.reshape(-1, gradient.shape[-1])
    row_stride, column_stride = matrix.stride()
    if column_stride != 1 or row_stride < matrix.shape[1]:
        matrix = matrix.contiguous()
    return _array(matrix)


def _gets_gradient(anchor: Tensor) -> bool:
    """Whether the running backward pass is one that adds to this parameter's gradient."""
    try:
        return bool(torch._C._will_engine_execute_node(get_gradient_edge(anchor).node))
    except RuntimeError:
        raise UnimplementedError(
            "torch.autograd.grad cannot return a Larder table's gradient; pass it "
            "larder.torch.dense_parameters, or call backward and then the table's gradient()"
        ) from None


def _accumulate(gradients: _Gradients) -> None:
    gradients = [
        (table, each)
        for table, each in gradients
        if table.anchor.requires_grad and _gets_gradient(table.anchor)
    ]
    if not gradients:
        return
    storage = gradients[0][0]._storage
    with storage.backward_lock:
        with storage.checks:
            for table, _ in gradients:
                table._mirror.follow(table.anchor)
        norms = storage.tables.add_gradients(
            [table._index for table, _ in gradients],
            [each for _, each in gradients if each is not None],
        )
        for (table, _), norm in zip(gradients, norms, strict=True):
            if norm is not None:
                table._mirror.show(table.anchor, norm)
                table._mirror.is_applied = False


class _LookUp(torch.autograd.Function):
    """Takes the lookups, a handover or None, each lookup's weights, and what leads to the anchors.

    The backward pass adds to the tables' gradients, unless it can hand that over to `_Accumulate`.
    """

    @staticmethod
    def forward(ctx: Any, lookups: Sequence[Lookup], handover: Any, *_: Any) -> tuple[Tensor, ...]:
        count = len(lookups)
        trains = [each.table.anchor.requires_grad for each in lookups]
        weights_train = ctx.needs_input_grad[2:]
        # These gradients depend on the rows, which a step may change before the backward pass.
        row_lookups = {
            i: Lookup(each.table, each.ids.shape, each.ids)
            for i, each in enumerate(lookups)
            if weights_train[i] or (trains[i] and each.mode == "max")
        }
        results = _run([*lookups, *row_lookups.values()])
        rows = dict(zip(row_lookups, results[count:], strict=True))
        ctx.handover = handover
        ctx.lookups = []
        saved: list[Tensor | None] = []
        for i, each in enumerate(lookups):
            ctx.lookups.append((each.table, each.mode, trains[i]))
            saved += each.ids, each.starts, each.weights, rows.get(i)
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        if frozen := [results[i] for i in range(count) if not (trains[i] or weights_train[i])]:
            ctx.mark_non_differentiable(*frozen)
        return tuple(results[:count])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise UnimplementedError("a backward pass through a Larder table cannot create_graph")
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad
        of_inputs: list[Tensor | None] = [None] * len(needed)
        of_tables: _Gradients = []
        for i, gradient in enumerate(gradients):
            table, mode, trains = ctx.lookups[i]
            if gradient is None:
                if trains and table._storage.workers is not None:
                    of_tables.append((table, None))
                continue
            ids, starts, weights, rows = saved[4 * i : 4 * i + 4]
            lookup = _for_core(table, mode, ids, starts, weights)
            for_core = (lookup, _as_matrix(gradient), _array(rows))
            if trains:
                of_tables.append((table, for_core))
            if needed[2 + i]:
                of_inputs[2 + i] = torch.empty_like(weights)
                trainable.weight_gradients(for_core, _array(of_inputs[2 + i]))
        if ctx.handover is None:
            _accumulate(of_tables)
        else:
            ctx.handover[:] = of_tables
        return tuple(of_inputs)


class _Accumulate(torch.autograd.Function):
    """Adds the gradients that were handed over to the tables.

    Autograd skips this node when only the weights' gradients are asked for, as they can be with
    `torch.autograd.grad`.
    """

    @staticmethod
    def forward(ctx: Any, handover: _Gradients, *anchors: Tensor) -> Tensor:
        ctx.handover = handover
        ctx.set_materialize_grads(False)
        return anchors[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> tuple[None, ...]:
        _accumulate(ctx.handover)
        ctx.handover.clear()
        return (None,) * len(ctx.needs_input_grad)
