"""Runs lookups in tables that share a storage, as one call that autograd can differentiate."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from larder._core import trainable
from larder.errors import FailedPreconditionError, UnimplementedError
from larder.torch._table import Table


@dataclasses.dataclass
class Lookup:
    """One table's checked arguments. The tensors are contiguous vectors."""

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
    for each, anchor in zip(lookups, anchors, strict=True):
        if anchor.dtype != torch.float32 or not anchor.is_cpu:
            raise UnimplementedError(
                f"{each.table} stays float32 and on the CPU, and cannot become {anchor.dtype} on "
                f"{anchor.device}; convert the model's other modules one by one"
            )
    if not torch.is_grad_enabled():
        return _run(lookups)
    for each, anchor in zip(lookups, anchors, strict=True):
        each.table._mirror.notice_other_optimizer(anchor, each.table)
    handover: list[tuple[Table, Any]] = []
    link = _Accumulate.apply(handover, *anchors)
    weights = [each.weights for each in lookups]
    return list(_LookUp.apply(lookups, handover, link, *weights))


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
    return None if tensor is None else tensor.numpy(force=True)


def _as_matrix(gradient: Tensor) -> Any:
    """Returns the gradient's rows, without a copy if they only lie apart, as after `cat`."""
    matrix = gradient.reshape(-1, gradient.shape[-1])
    if matrix.stride(1) != 1 or matrix.stride(0) < matrix.shape[1]:
        matrix = matrix.contiguous()
    return _array(matrix)


class _LookUp(torch.autograd.Function):
    """Computes the results and the weights' gradients, and hands the tables' gradients over."""

    @staticmethod
    def forward(ctx: Any, lookups: Sequence[Lookup], handover: Any, *_: Any) -> tuple[Tensor, ...]:
        trains = [each.table.anchor.requires_grad for each in lookups]
        weights_train = ctx.needs_input_grad[3:]
        # These gradients depend on the rows, which a step may change before the backward pass.
        row_lookups = {
            i: Lookup(each.table, each.ids.shape, each.ids)
            for i, each in enumerate(lookups)
            if weights_train[i] or (trains[i] and each.mode == "max")
        }
        results = _run([*lookups, *row_lookups.values()])
        rows = dict(zip(row_lookups, results[len(lookups) :], strict=True))
        ctx.handover = handover
        ctx.lookups = [(each.table, each.mode, trains[i]) for i, each in enumerate(lookups)]
        saved = [
            (each.ids, each.starts, each.weights, rows.get(i)) for i, each in enumerate(lookups)
        ]
        ctx.save_for_backward(*(tensor for group in saved for tensor in group))
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(
            *(results[i] for i in range(len(lookups)) if not (trains[i] or weights_train[i]))
        )
        return tuple(results[: len(lookups)])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        weight_gradients: list[Tensor | None] = [None] * len(gradients)
        ctx.handover.clear()
        for i, gradient in enumerate(gradients):
            if gradient is None:
                continue
            table, mode, trains = ctx.lookups[i]
            ids, starts, weights, rows = saved[4 * i : 4 * i + 4]
            lookup = _for_core(table, mode, ids, starts, weights)
            for_core = (lookup, _as_matrix(gradient), _array(rows))
            if trains:
                ctx.handover.append((table, for_core))
            if ctx.needs_input_grad[3 + i]:
                weight_gradients[i] = torch.empty_like(weights)
                trainable.weight_gradients(for_core, _array(weight_gradients[i]))
        return None, None, None, *weight_gradients


class _Accumulate(torch.autograd.Function):
    """Adds the gradients that were handed over to the tables.

    This is a node of its own because autograd skips it when only other gradients are asked for, as
    by `torch.autograd.grad`.
    """

    @staticmethod
    def forward(ctx: Any, handover: Any, *anchors: Tensor) -> Tensor:
        ctx.handover = handover
        ctx.set_materialize_grads(False)
        return anchors[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> tuple[None, ...]:
        if ctx.handover:
            tables, gradients = zip(*ctx.handover, strict=True)
            ctx.handover.clear()
            for table in tables:
                table._mirror.follow(table.anchor)
            norms = tables[0]._storage.tables.add_gradients(gradients)
            for table, norm in zip(tables, norms, strict=True):
                table._mirror.show(table.anchor, norm)
                table._mirror.is_applied = False
        return (None,) * len(ctx.needs_input_grad)
