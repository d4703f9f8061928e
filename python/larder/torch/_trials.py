"""Checks that an exported model scores as the PyTorch model does.

Both of PyTorch's exporters can turn one of the example's sizes into a constant without a word, so
the check also tries a batch with other sizes.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from larder.errors import Error, FailedPreconditionError
from larder.session import InferenceSession
from larder.torch._example import Example, outputs_of
from larder.torch._stand_ins import Call

# Wide enough for another order of additions. The faults that are looked for are far larger.
_TOLERANCE = 1e-3
# Values such as -1e9 mask positions out, and say nothing of how large the other values are.
_SMALLEST_MASK = 1e4
_ADVICE = (
    "The exporter may have made a constant of a size or a value: use x.shape[0] in place of "
    "len(x), and neither loop over the batch nor branch on tensors in Python. dynamic_axes={} "
    "fixes all sizes, and check=False skips this comparison"
)


class Trial(NamedTuple):
    """A batch, and the model's outputs for it."""

    name: str
    feed: dict[str, Any]
    # None for an output whose values cannot be compared.
    values: list[Any]
    shapes: list[tuple[int, ...]]


def make_trials(
    model: nn.Module, example: Example, calls: Sequence[Call], graph: Any
) -> list[Trial]:
    """Runs the model on the example, and on a larger batch if it accepts one."""
    varying = {
        value.name: [i for i, size in enumerate(value.type.tensor_type.shape.dim) if size.dim_param]
        for value in graph.input
    }

    def trial(name: str, tensors: Sequence[Tensor]) -> Trial:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            first, second = (
                list(outputs_of(example.call(model, [x.clone() for x in tensors])).values())
                for _ in range(2)
            )
        # Rounding may change ranks and other integers, and some outputs are random.
        values = [
            a.double().numpy() if a.is_floating_point() and a.allclose(b, equal_nan=True) else None
            for a, b in zip(first, second, strict=True)
        ]
        inputs = zip(example.names, tensors, strict=True)
        feed = {name: each.numpy() for name, each in inputs if name in varying}
        return Trial(name, feed, values, [tuple(each.shape) for each in first])

    trials = [trial("the example", example.tensors)]
    for tensors in _larger_batches(example, calls, varying):
        try:
            return [*trials, trial("a larger batch", tensors)]
        except Exception:
            continue
    return trials


def _larger_batches(
    example: Example, calls: Sequence[Call], varying: Mapping[str, list[int]]
) -> Iterator[list[Tensor]]:
    """Repeats the first element along the axes that vary, and then along fewer of them."""
    flat = [call for call in calls if call.offsets is not None]
    lists = example.sources_of([each for call in flat for each in (call.ids, call.weights)])
    # One more row would hide a constant batch size within the tolerance, if the batch is large.
    inputs = zip(example.names, example.tensors, strict=True)
    rows = min((len(each) for name, each in inputs if 0 in varying.get(name, [])), default=1)
    choices: list[tuple[set[int], bool]] = [(set(), False), (lists, False), (lists, True)]
    for more_rows, (skipped, only_batch) in itertools.product((rows // 4 + 1, 1), choices):
        tensors = []
        for index, (name, tensor) in enumerate(zip(example.names, example.tensors, strict=True)):
            for axis in [] if index in skipped else varying.get(name, []):
                if tensor.shape[axis] > 0 and not (only_batch and axis > 0):
                    copies = [tensor.narrow(axis, 0, 1)] * (more_rows if axis == 0 else 1)
                    tensor = torch.cat([*copies, tensor], axis)
            tensors.append(tensor)
        yield tensors


def compare(session: InferenceSession, trials: Sequence[Trial]) -> None:
    """Raises FailedPreconditionError unless the session gives each trial's outputs."""
    for trial in trials:
        try:
            fault = _find_fault(session, trial)
        except Error as error:
            fault = str(error)
        if fault:
            raise FailedPreconditionError(
                f"the exported model differs from PyTorch's on {trial.name}: {fault}. {_ADVICE}"
            )


def _find_fault(session: InferenceSession, trial: Trial) -> str | None:
    results = session.run(None, trial.feed)
    for output, found, wanted, shape in zip(
        session.get_outputs(), results, trial.values, trial.shapes, strict=True
    ):
        if found.shape != shape:
            return f"'{output.name}' has the shape {list(found.shape)}, not {list(shape)}"
        if wanted is None:
            continue
        sizes = np.abs(wanted)
        scale = sizes.max(initial=_TOLERANCE, where=sizes < _SMALLEST_MASK)
        tolerance = max(_TOLERANCE, 16 * float(np.finfo(found.dtype).eps))
        differs = ~np.isclose(found, wanted, tolerance, tolerance * scale, equal_nan=True)
        if differs.any():
            return f"'{output.name}' has {found[differs][0]:g}, not {wanted[differs][0]:g}"
    return None
