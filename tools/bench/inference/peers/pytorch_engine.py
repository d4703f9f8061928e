"""Eager PyTorch as an engine of worker.py. The model must be a generated DLRM with bags."""

import functools
from collections.abc import Callable
from itertools import count, takewhile
from typing import Any

import onnx
import torch
from torch.nn import functional

Layers = list[tuple[torch.Tensor, torch.Tensor]]


class Engine:
    """The model, as it is written for PyTorch, on the weights in the file."""

    version = torch.__version__

    def __init__(self, path: str, threads: int) -> None:
        torch.set_num_threads(threads)
        weights = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
            for tensor in onnx.load(path).graph.initializer
        }

        def numbered(pattern: str, step: int = 1) -> list[torch.Tensor]:
            names = (pattern.format(number) for number in count(0, step))
            return [weights[name] for name in takewhile(weights.__contains__, names)]

        def layers(name: str) -> Layers:
            return list(
                zip(numbered(name + ".{}.weight", 2), numbered(name + ".{}.bias", 2), strict=True)
            )

        self.tables = numbered("tables.{}.weight")
        self.bottom = layers("bottom")
        self.top = layers("top")
        self.rows, self.columns = torch.tril_indices(len(self.tables) + 1, len(self.tables) + 1, -1)

    @torch.inference_mode()
    def score(self, dense: torch.Tensor, *sparse: torch.Tensor) -> torch.Tensor:
        x = dense
        for layer in self.bottom:
            x = functional.linear(x, *layer).relu_()
        bags = [
            functional.embedding_bag(
                sparse[2 * i], table, sparse[2 * i + 1], mode=("sum", "mean")[i % 2]
            )
            for i, table in enumerate(self.tables)
        ]
        vectors = torch.stack([x, *bags], dim=1)
        dots = torch.bmm(vectors, vectors.transpose(1, 2))[:, self.rows, self.columns]
        x = torch.cat([x, dots], dim=1)
        for layer in self.top[:-1]:
            x = functional.linear(x, *layer).relu_()
        return functional.linear(x, *self.top[-1]).sigmoid_()

    def bind(self, inputs: list[Any]) -> Callable[[], Any]:
        return functools.partial(self.score, *map(torch.from_numpy, inputs))

    def outputs(self, result: Any) -> list[Any]:
        return [result.numpy()]
