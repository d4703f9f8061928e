"""Decides which axes of an exported model's inputs vary, and names them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from larder.torch._example import Example
from larder.torch._stand_ins import Call

_BATCH = "batch"


class DefaultAxes:
    """The axes that vary unless the user chooses: the batch, and the lengths of lists of ids.

    Every first axis varies. The dynamo exporter checks which sizes a model needs, so there all
    axes of integer inputs may vary too, along with the same axes of their weights and masks. The
    TorchScript exporter checks nothing, so there only the lengths of bags vary.
    """

    def __init__(
        self, example: Example, calls: Sequence[Call], outputs: Sequence[Tensor], is_dynamo: bool
    ) -> None:
        """`calls` are the lookups, and `outputs` the results, of the example."""
        self._example = example
        self._is_dynamo = is_dynamo
        bags = [call for call in calls if call.form.mode is not None]
        # The inputs whose last axis counts ids or bounds, even if it is as long as the batch.
        self._lists = example.sources_of(
            [each for call in bags for each in (call.ids, call.weights)]
            + [call.offsets for call in bags if call.form.has_last_offset]
        )
        self._batch_size = next((len(each) for each in outputs if each.dim() > 0), None)
        self._axes = {name: self._axes_of(index) for index, name in enumerate(example.names)}
        # Larder can tell that weights go with a bag's ids only if their axes have the same names.
        for call in bags:
            ids, weights = example.sources_of([call.ids]), example.sources_of([call.weights])
            if len(ids) == len(weights) == 1:
                of_ids, of_weights = (self._axes[example.names[i]] for i in (*ids, *weights))
                of_weights.update({axis: of_ids[axis] for axis in of_weights.keys() & of_ids.keys()})

    def options(self) -> dict[str, Any]:
        """The arguments for `torch.onnx.export`."""
        if not self._is_dynamo:
            return {"dynamic_axes": self._axes}
        shapes = [dict.fromkeys(axes, torch.export.Dim.AUTO) or None for axes in self._axes.values()]
        return {"dynamic_shapes": (tuple(shapes),)}

    def settle(self, graph: Any, model: nn.Module) -> None:
        """Names the axes that vary in the exported graph."""
        # The axes that the exporter found to be equal, as their input's index, number and size.
        groups: dict[str, list[tuple[int, int, Any]]] = defaultdict(list)
        for value in graph.input:
            for axis in self._axes.get(value.name, {}):
                size = value.type.tensor_type.shape.dim[axis]
                if size.dim_param:
                    groups[size.dim_param].append((self._example.names.index(value.name), axis, size))
        settled = {symbol: self._settle(group, model) for symbol, group in groups.items()}
        for value in graph.output:
            for size in value.type.tensor_type.shape.dim:
                if size.dim_param in settled:
                    size.CopyFrom(settled[size.dim_param])
        del graph.value_info[:]

    def _axes_of(self, index: int) -> dict[int, str]:
        name, tensor = self._example.names[index], self._example.tensors[index]
        if tensor.dim() == 0:
            return {}
        is_list = index in self._lists
        is_batch = len(tensor) == self._batch_size and not (is_list and tensor.dim() == 1)
        axes = {0: _BATCH if is_batch else f"{name}_count"}
        ranks = [min(tensor.dim(), 2) if is_list else 1]
        for ids in self._example.tensors if self._is_dynamo else ():
            if not ids.is_floating_point() and tensor.shape[: ids.dim()] == ids.shape:
                ranks.append(ids.dim())
        for axis in range(1, max(ranks)):
            axes[axis] = f"{name}_length" if axis == 1 else f"{name}_length_{axis}"
        return axes

    def _settle(self, group: Sequence[tuple[int, int, Any]], model: nn.Module) -> Any:
        """Gives equal axes one name or one fixed size, and returns the first of them."""
        names = [self._axes[self._example.names[index]][axis] for index, axis, _ in group]
        index, axis, first = group[0]
        first.dim_param = _BATCH if _BATCH in names else names[0]
        is_guess = all(axis > 0 and index not in self._lists for index, axis, _ in group)
        if is_guess and not self._can_be_shorter(group, model):
            first.dim_value = self._example.tensors[index].shape[axis]
        for _, _, size in group[1:]:
            size.CopyFrom(first)
        return first

    def _can_be_shorter(self, group: Sequence[tuple[int, int, Any]], model: nn.Module) -> bool:
        """Tells a list from fields that the model takes one by one, which the exporter lets vary."""
        tensors = [each.clone() for each in self._example.tensors]
        for index, axis, _ in group:
            if tensors[index].shape[axis] <= 1:
                return True
            tensors[index] = tensors[index].narrow_copy(axis, 0, tensors[index].shape[axis] - 1)
        try:
            with torch.no_grad():
                self._example.call(model, tensors)
        except Exception:
            return False
        return True


def flat_shapes(dynamic_axes: Mapping[str, Any], names: Sequence[str]) -> tuple[Any, ...]:
    """Turns `dynamic_axes` into the `dynamic_shapes` of a `FlatModel` with these inputs."""
    shapes = []
    for name in names:
        axes = dynamic_axes.get(name, {})
        named = axes if isinstance(axes, Mapping) else {axis: f"{name}_{axis}" for axis in axes}
        shapes.append(dict(named) or None)
    return (tuple(shapes),)
