"""Lets PyTorch's handling of gradients reach a table, whose gradient is kept in C++.

A table has one parameter of two numbers, its anchor. The anchor's value means nothing. Its gradient
is the L2 norm of the table's gradient, followed by a tiny marker. So `clip_grad_norm_` and
`GradScaler` see the right norm, and the marker shows afterwards what they or `zero_grad` did: the
table's gradient is then cleared or scaled in the same way.
"""

import math
import warnings
from typing import Any

import numpy as np
import torch
from torch import nn

from larder._core import trainable
from larder.errors import UnimplementedError

# Too small to change a norm, and large enough that its square is a normal float32.
_MARKER = 2.0**-40


def new_anchor(trains: bool) -> nn.Parameter:
    return nn.Parameter(torch.zeros(2, dtype=torch.float32, device="cpu"), requires_grad=trains)


class GradientMirror:
    """Keeps one table's gradient in step with the gradient of its anchor."""

    def __init__(self, tables: trainable.Tables, index: int) -> None:
        self._tables = tables
        self._index = index
        self._norm = 0.0
        self.is_applied = True
        # The anchor's count of changes, for a copy of a table that has not been trained itself.
        self._version_when_copied: int | None = None

    def show(self, anchor: nn.Parameter, norm: float) -> None:
        """Gives the anchor a gradient that stands for a table's gradient of this norm."""
        self._norm = norm
        self._version_when_copied = None
        anchor.grad = torch.from_numpy(np.array((norm, _MARKER), np.float32))

    def follow(self, anchor: nn.Parameter) -> float:
        """Does to the table's gradient what was done to the anchor's, and returns its norm."""
        gradient = anchor.grad
        norm, marker = (0.0, 0.0) if gradient is None else gradient.tolist()
        if norm == 0 and marker == 0:
            self._tables.clear_gradient(self._index)
            self._norm = 0.0
            return 0.0
        if not math.isfinite(norm):
            return math.inf
        factor = marker / _MARKER
        if not math.isclose(norm, self._norm * factor, rel_tol=1e-4, abs_tol=1e-30):
            raise UnimplementedError(
                "a Larder table's gradient can only be cleared or scaled, as zero_grad and "
                "clip_grad_norm_ do; it was changed in another way, for example by "
                "clip_grad_value_, or by DistributedDataParallel if the table has no process_group"
            )
        if factor != 1:
            self._tables.scale_gradient(self._index, factor)
            self.show(anchor, self._norm * abs(factor))
        return self._norm

    def watch_copy(self, anchor: nn.Parameter) -> None:
        """Call it when the table has become a copy of another table."""
        self._version_when_copied = None if anchor.is_inference() else anchor._version

    def check_copy(self, anchor: nn.Parameter, table: Any) -> None:
        """Refuses a copy whose model has been averaged with another, which left the rows behind."""
        if self._version_when_copied is not None and anchor._version != self._version_when_copied:
            raise UnimplementedError(
                f"{table} is a copy whose parameters were changed in place, as by AveragedModel; "
                "that cannot reach a Larder table's rows, so use load_state_dict, or average only "
                "larder.torch.dense_parameters"
            )

    def notice_load(self, anchor: nn.Parameter) -> None:
        """Call it when the table's rows have been loaded, which brings a copy up to date."""
        if self._version_when_copied is not None:
            self.watch_copy(anchor)

    def notice_other_optimizer(self, anchor: nn.Parameter, table: Any) -> None:
        """Undoes a step that one of PyTorch's optimizers took on the anchor."""
        if not any(anchor.tolist()):
            return
        # At zero, the anchor adds nothing to a penalty on all of a model's parameters.
        anchor.data.zero_()
        if not self.is_applied:
            warnings.warn(
                f"{table} is not being trained: only larder.torch's optimizers can step it, "
                "and they must do so before any zero_grad",
                RuntimeWarning,
                stacklevel=2,
            )
