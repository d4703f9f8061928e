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

    The batch size varies, and the length of every bag. With the dynamo exporter, which finds out
    which axes are equal, so may the other axes of integer inputs and of their weights and masks.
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
        self._starts = example.sources_of([call.offsets for call in bags]) - self._lists
        self._batch_size = next((len(each) for each in outputs if each.dim() > 0), None)
        self._counts_batch = [each.shape[:1] == (self._batch_size,) for each in outputs]
        self._axes = {name: self._axes_of(index) for index, name in enumerate(example.names)}
        # Larder can tell that weights go with a bag's ids only if their axes have the same names.
        for call in bags:
            ids, weights = example.sources_of([call.ids]), example.sources_of([call.weights])
            if len(ids) == len(weights) == 1:
                of_ids, of_weights = (self._axes[example.names[i]] for i in (*ids, *weights))
                of_weights.update(
                    {axis: of_ids[axis] for axis in of_weights.keys() & of_ids.keys()}
                )

    def options(self) -> dict[str, Any]:
        """The arguments for `torch.onnx.export`."""
        if not self._is_dynamo:
            return {"dynamic_axes": self._axes}
        shapes = [
            dict.fromkeys(axes, torch.export.Dim.AUTO) or None for axes in self._axes.values()
        ]
        return {"dynamic_shapes": (tuple(shapes),)}

    def settle(self, graph: Any, model: nn.Module) -> None:
        """Names the axes that vary in the exported graph."""
        # The axes that the exporter found to be equal, as their input's index, number and size.
        groups: dict[str, list[tuple[int, int, Any]]] = defaultdict(list)
        for value in graph.input:
            for axis in self._axes.get(value.name, {}):
                size = value.type.tensor_type.shape.dim[axis]
                if size.dim_param:
                    groups[size.dim_param].append(
                        (self._example.names.index(value.name), axis, size)
                    )
        settled = {symbol: self._settle(group, model) for symbol, group in groups.items()}
        for value, counts_batch in zip(graph.output, self._counts_batch, strict=True):
            for axis, size in enumerate(value.type.tensor_type.shape.dim):
                if size.dim_param in settled:
                    size.CopyFrom(settled[size.dim_param])
                elif size.dim_param and axis == 0 and counts_batch:
                    size.dim_param = _BATCH
        del graph.value_info[:]

    def _axes_of(self, index: int) -> dict[int, str]:
        name, tensor = self._example.names[index], self._example.tensors[index]
        if tensor.dim() == 0:
            return {}
        last = tensor.dim() - 1
        varying = {0, last} if index in self._lists else {0}
        for ids in self._example.tensors if self._is_dynamo else ():
            if not ids.is_floating_point() and tensor.shape[: ids.dim()] == ids.shape:
                varying.update(range(ids.dim()))
        axes = {axis: f"{name}_length" + (f"_{axis}" if axis > 1 else "") for axis in varying}
        is_batch = len(tensor) == self._batch_size and not (index in self._lists and last == 0)
        is_one_of_many = self._batch_size is not None and not is_batch
        axes[0] = _BATCH if is_batch else f"{name}_count"
        if last > 0 and index in self._starts and tensor.shape[last] == self._batch_size:
            # The offsets of several tables, stacked.
            axes.update({0: f"{name}_count", last: _BATCH})
        elif len(tensor) == 1 and is_one_of_many and not (index in self._lists and last == 0):
            # All rows share this input, as many items share one user.
            del axes[0]
        return axes

    def _is_guess(self, index: int, axis: int) -> bool:
        """Whether the axis might count fields or tables, and not rows or ids."""
        tensor = self._example.tensors[index]
        if index in self._lists | self._starts and axis == tensor.dim() - 1:
            return False
        is_stack = tensor.dim() > 1 and not tensor.is_floating_point()
        return axis > 0 or (is_stack and len(tensor) != self._batch_size)

    def _settle(self, group: Sequence[tuple[int, int, Any]], model: nn.Module) -> Any:
        """Gives equal axes one name or one fixed size, and returns the first of them."""
        names = [self._axes[self._example.names[index]][axis] for index, axis, _ in group]
        index, axis, first = group[0]
        first.dim_param = _BATCH if _BATCH in names else names[0]
        is_guess = all(self._is_guess(index, axis) for index, axis, _ in group)
        if is_guess and not self._can_change(group, model):
            first.dim_value = self._example.tensors[index].shape[axis]
        for _, _, size in group[1:]:
            size.CopyFrom(first)
        return first

    def _can_change(self, group: Sequence[tuple[int, int, Any]], model: nn.Module) -> bool:
        """Tells a list from fields that the model takes one by one, which exporters let vary."""
        tensors = [each.clone() for each in self._example.tensors]
        for index, axis, _ in group:
            size = tensors[index].shape[axis]
            # A list gets shorter, since the example's may be as long as the model allows.
            if axis == 0:
                tensors[index] = torch.cat([tensors[index], tensors[index][:1]])
            elif size > 1:
                tensors[index] = tensors[index].narrow_copy(axis, 0, size - 1)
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
