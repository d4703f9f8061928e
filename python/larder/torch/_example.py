"""Turns the example call of a model into named tensors, and its result likewise."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn
from torch.utils import _pytree as pytree

from larder.errors import InvalidArgumentError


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
        self.names = [_name_of(path) for path in self._paths]

    def call(self, model: nn.Module, tensors: Sequence[Tensor]) -> Any:
        """Calls the model with `tensors` in place of the example's."""
        given = iter(tensors)
        leaves = [next(given) if isinstance(each, Tensor) else each for _, each in self._leaves]
        bound = self._signature.bind_partial()
        bound.arguments.update(pytree.tree_unflatten(leaves, self._structure))
        return model(*bound.args, **bound.kwargs)

    def sources_of(self, arguments: Sequence[Tensor | None]) -> set[int]:
        """The inputs that are these arguments of lookups, or that they seem to be computed from."""
        inputs = list(enumerate(self.tensors))
        sources: set[int] = set()
        for argument in arguments:
            if argument is None:
                continue
            kind = (argument.shape, argument.is_floating_point())
            # A slice such as `ids[:, 3]` keeps the last axis of its input.
            whole = argument if argument._base is None else argument._base
            same = {i for i, x in inputs if x is whole and x.shape[-1:] == argument.shape[-1:]}
            sources |= same or {i for i, x in inputs if (x.shape, x.is_floating_point()) == kind}
        return sources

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
            outputs[_name_of(path) if is_named else _name_of(path, "output")] = each
    return outputs


def _name_of(path: Sequence[Any], *prefix: str) -> str:
    return "_".join([*prefix, *(str(_key_of(step)) for step in path)])


def _key_of(step: Any) -> Any:
    if isinstance(step, pytree.MappingKey):
        return step.key
    return step.idx if isinstance(step, pytree.SequenceKey) else step.name


