"""Turns the example call of a model into named tensors, and decides which of their axes vary."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from larder.errors import InvalidArgumentError
from larder.torch._stand_ins import Call

BATCH = "batch"


class Example:
    """A model's arguments. Its tensors become the inputs, and everything else becomes constant."""

    def __init__(self, model: nn.Module, args: Any, kwargs: Mapping[str, Any] | None) -> None:
        args = args if isinstance(args, tuple) else (args,)
        self._signature = inspect.signature(model.forward)
        self._arguments = dict(self._signature.bind(*args, **(kwargs or {})).arguments)
        self._leaves, self._structure = pytree.tree_flatten_with_path(self._arguments)
        found = [(path, each) for path, each in self._leaves if isinstance(each, Tensor)]
        if not found:
            raise InvalidArgumentError("args holds no tensor; pass a tuple of forward's arguments")
        self._paths = [path for path, _ in found]
        # Copies, since an exporter would take one tensor that is passed twice for one input.
        self.tensors = tuple(each.detach().clone() for _, each in found)
        self.names = [name_of(path) for path in self._paths]

    def call(self, model: nn.Module, tensors: Sequence[Tensor]) -> Any:
        """Calls the model with `tensors` in place of the example's."""
        given = iter(tensors)
        leaves = [next(given) if isinstance(each, Tensor) else each for _, each in self._leaves]
        bound = self._signature.bind_partial()
        bound.arguments.update(pytree.tree_unflatten(leaves, self._structure))
        return model(*bound.args, **bound.kwargs)

    def flatten_shapes(self, dynamic_shapes: Any) -> list[Any]:
        """Returns each tensor's entry in a `dynamic_shapes` that follows forward's parameters."""
        if not isinstance(dynamic_shapes, Mapping):
            dynamic_shapes = dict(zip(self._arguments, dynamic_shapes, strict=True))
        if unknown := set(dynamic_shapes) - set(self._arguments):
            raise InvalidArgumentError(f"dynamic_shapes names {unknown}, which is no argument")
        entries = []
        for path in self._paths:
            entry = dynamic_shapes.get(_key_of(path[0]))
            for step in path[1:]:
                entry = None if entry is None else step.get(entry)
            entries.append(entry)
        return entries

    def varying_axes(
        self, calls: Sequence[Call], batch_size: int | None, is_checked: bool
    ) -> list[dict[int, str]]:
        """Names each input's axes that may vary, given the lookups that the example makes.

        If `is_checked`, the exporter fixes any of these axes that the model cannot vary, so the
        result may be generous.
        """
        bags = [call for call in calls if call.form.mode is not None]
        flat = [call for call in bags if call.offsets is not None]
        ragged = self._sources([x for call in flat for x in (call.ids, call.weights)])
        ragged |= self._sources([call.offsets for call in flat if call.form.has_last_offset])
        lists = self._sources(
            [x for call in bags if call.offsets is None for x in (call.ids, call.weights)]
        )
        # A matrix whose columns go to the tables one by one holds fields, and not a list.
        fields = [call.ids._base for call in calls if call.form.mode is None and call.ids.dim() == 1]
        ids = [each for each in self.tensors if each.dim() > 1 and not each.is_floating_point()]
        axes = []
        for index, (name, tensor) in enumerate(zip(self.names, self.tensors, strict=True)):
            varying = {}
            if tensor.dim() > 0:
                is_batch = len(tensor) == batch_size and not (index in ragged and tensor.dim() == 1)
                varying[0] = BATCH if is_batch else f"{name}_count"
            later = 1 if index in lists and tensor.dim() > 1 else 0
            if is_checked and not any(tensor is each for each in fields):
                alike = [each.dim() for each in ids if tensor.shape[: each.dim()] == each.shape]
                later = max([later, *(rank - 1 for rank in alike)])
            for axis in range(1, later + 1):
                varying[axis] = f"{name}_length" if axis == 1 else f"{name}_length_{axis}"
            axes.append(varying)
        return axes

    def _sources(self, arguments: Sequence[Tensor | None]) -> set[int]:
        """The inputs that are these arguments of lookups, or that they seem to be computed from."""
        sources = set()
        for argument in arguments:
            if argument is None:
                continue
            same = {i for i, each in enumerate(self.tensors) if each is argument}
            sources |= same or {
                i
                for i, each in enumerate(self.tensors)
                if each.shape == argument.shape
                and each.is_floating_point() == argument.is_floating_point()
            }
        return sources


class FlatModel(nn.Module):
    """The model as a function from the example's tensors to a tuple of tensors."""

    def __init__(self, model: nn.Module, example: Example) -> None:
        super().__init__()
        self.model = model
        self._call = example.call

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(outputs_of(self._call(self.model, inputs)).values())


def outputs_of(result: Any) -> dict[str, Tensor]:
    """Names the tensors that a model returned: by their keys, or else `output` and a number."""
    outputs = {}
    for path, each in pytree.tree_flatten_with_path(result)[0]:
        if isinstance(each, Tensor):
            is_named = len(path) > 0 and isinstance(_key_of(path[0]), str)
            outputs[name_of(path) if is_named else name_of(path, "output")] = each
    return outputs


def name_of(path: Sequence[Any], *prefix: str) -> str:
    return "_".join([*prefix, *(str(_key_of(step)) for step in path)])


def _key_of(step: Any) -> Any:
    if isinstance(step, pytree.MappingKey):
        return step.key
    return step.idx if isinstance(step, pytree.SequenceKey) else step.name


def automatic_shapes(axes: Sequence[Mapping[int, str]]) -> list[Any]:
    """Lets the exporter vary these axes, unless it finds that the model needs a fixed size."""
    return [dict.fromkeys(each, torch.export.Dim.AUTO) or None for each in axes]
