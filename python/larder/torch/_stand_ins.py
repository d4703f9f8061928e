"""Modules that take the place of Larder's tables while a model is exported.

A stand-in has no rows. The exporter sees each of its calls as one opaque node, which
`_onnx_lookups` defines afterwards. So the exporter can neither copy a table nor fold one into a
constant, and a bag means the same whichever exporter runs.
"""

import dataclasses
from typing import Any

import torch
from torch import Tensor, nn

from larder.errors import InvalidArgumentError, UnimplementedError
from larder.torch._embeddings import Embedding, EmbeddingBag
from larder.torch._table import Table

DOMAIN = "larder"


@dataclasses.dataclass(frozen=True)
class Form:
    """What a node computes. Its inputs are the ids, then any offsets, then any weights."""

    table: str
    width: int
    # None for an `Embedding`, which gives a row for each id.
    mode: str | None = None
    padding_id: int | None = None
    has_offsets: bool = False
    has_last_offset: bool = False
    has_weights: bool = False


@dataclasses.dataclass
class Call:
    """The arguments of one lookup."""

    form: Form
    ids: Tensor
    offsets: Tensor | None = None
    weights: Tensor | None = None

    def result_shape(self) -> list[Any]:
        if self.form.mode is None:
            return [*self.ids.shape, self.form.width]
        if self.offsets is None:
            return [self.ids.shape[0], self.form.width]
        return [self.offsets.shape[0] - int(self.form.has_last_offset), self.form.width]


class Recorder:
    """Makes the stand-ins of one export, and notes their lookups."""

    def __init__(self) -> None:
        # The type of the nodes that compute each form.
        self.node_types: dict[Form, str] = {}
        # The lookups that were made outside an exporter.
        self.calls: list[Call] = []

    def stand_in(self, name: str, table: Table) -> nn.Module:
        """Returns a copy of `table` without rows. It keeps hooks, and the methods of a subclass."""
        bases: tuple[type, ...] = (
            _BagStandIn if isinstance(table, EmbeddingBag) else _EmbeddingStandIn,
        )
        if type(table) not in (Embedding, EmbeddingBag):
            bases = (type(table), *bases)

        # A closure, since the exporter objects if a module's attributes change while it traces.
        def look_up(ids: Tensor, offsets: Any = None, weights: Any = None, **form: Any) -> Tensor:
            return self._look_up(
                Call(Form(name, table.embedding_dim, **form), ids, offsets, weights)
            )

        members = {"_look_up": staticmethod(look_up), "_save_to_state_dict": _save_parameters}
        stand_in: nn.Module = object.__new__(type(type(table).__name__, bases, members))
        vars(stand_in).update(vars(table), _storage=None, _mirror=None, _stepped_by=None)
        stand_in._parameters = {
            key: value for key, value in table._parameters.items() if value is not table.anchor
        }
        return stand_in

    def _look_up(self, call: Call) -> Tensor:
        for ids in (call.ids, call.offsets):
            if ids is not None and ids.dtype not in (torch.int64, torch.int32, torch.uint64):
                raise InvalidArgumentError(
                    f"table '{call.form.table}' takes int64 or int32, not {ids.dtype}"
                )
        kind = "Embedding" if call.form.mode is None else "EmbeddingBag"
        node_type = self.node_types.setdefault(call.form, f"{kind}{len(self.node_types)}")
        inputs = [each for each in (call.ids, call.offsets, call.weights) if each is not None]
        if torch.jit.is_tracing():
            return _TracedNode.apply(node_type, call, *inputs)
        if torch.compiler.is_exporting():
            return torch.onnx.ops.symbolic(
                f"{DOMAIN}::{node_type}",
                inputs,
                dtype=torch.float32,
                shape=call.result_shape(),
                version=1,
            )
        self.calls.append(call)
        return torch.zeros(call.result_shape(), dtype=torch.float32)


def _save_parameters(module: nn.Module, *arguments: Any) -> None:
    nn.Module._save_to_state_dict(module, *arguments)


class _EmbeddingStandIn(Embedding):
    def forward(self, input: Tensor) -> Tensor:
        result: Tensor = self._look_up(input)
        return result


class _BagStandIn(EmbeddingBag):
    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        if input.is_nested:
            raise UnimplementedError("a nested tensor cannot be exported; pass ids and offsets")
        if (input.dim(), None if offsets is None else offsets.dim()) not in ((1, 1), (2, None)):
            raise InvalidArgumentError("a bag takes 1-D ids and 1-D offsets, or 2-D ids alone")
        # Comparing the shapes also tells the exporter that they vary together.
        if per_sample_weights is not None and not torch.jit.is_tracing():
            self._check_weights(input, per_sample_weights)
        result: Tensor = self._look_up(
            input,
            offsets,
            per_sample_weights,
            mode=self.mode,
            padding_id=self.padding_idx,
            has_offsets=offsets is not None,
            has_last_offset=offsets is not None and self.include_last_offset,
            has_weights=per_sample_weights is not None,
        )
        return result


class _TracedNode(torch.autograd.Function):
    """The opaque node, for the TorchScript exporter."""

    @staticmethod
    def forward(ctx: Any, node_type: str, call: Call, *inputs: Tensor) -> Tensor:
        # The tracer fails on some graphs if a function asks for the sizes of its inputs.
        like = inputs[0]
        if call.form.mode is not None:
            like = inputs[1][call.form.has_last_offset :] if call.form.has_offsets else like.sum(1)
        return like.unsqueeze(-1).float() * torch.zeros(call.form.width, dtype=torch.float32)

    @staticmethod
    def symbolic(graph: Any, node_type: str, call: Call, *inputs: Any) -> Any:
        rank = call.ids.dim() + 1 if call.form.mode is None else 2
        result_type = inputs[0].type().with_dtype(torch.float32)
        sizes = [None] * (rank - 1) + [call.form.width]
        return graph.op(f"{DOMAIN}::{node_type}", *inputs).setType(result_type.with_sizes(sizes))
