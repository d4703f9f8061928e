"""Scores batches with PyTorch for larder-bench: python torch_dlrm.py MODEL.onnx THREADS.

The model is a generated dlrm_bags. Standard input and output carry blocks of batches, in the layout
that torch_dlrm.cc describes.
"""

import struct
import sys
import time
from itertools import count, takewhile
from typing import BinaryIO

import numpy as np
import onnx
import torch
from torch.nn import functional

Layers = list[tuple[torch.Tensor, torch.Tensor]]


class Dlrm:
    """The model, as it is written for PyTorch, on the weights in the file."""

    def __init__(self, path: str) -> None:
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


def read_number(stream: BinaryIO) -> int:
    """Gives 0 at the end of the stream."""
    return int.from_bytes(stream.read(8), sys.byteorder)


def read_tensor(stream: BinaryIO, element: type) -> torch.Tensor:
    return torch.tensor(np.frombuffer(stream.read(read_number(stream)), element))


def main() -> None:
    torch.set_num_threads(int(sys.argv[2]))
    model = Dlrm(sys.argv[1])
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while batch_count := read_number(requests):
        batches = [
            [read_tensor(requests, np.float32).reshape(-1, model.bottom[0][0].shape[1])]
            + [read_tensor(requests, np.int64) for _ in range(2 * len(model.tables))]
            for _ in range(batch_count)
        ]
        results = []
        with torch.inference_mode():
            for batch in batches:
                start = time.perf_counter()
                scores = model.score(*batch)
                results.append((time.perf_counter() - start, scores))
        for seconds, scores in results:
            replies.write(struct.pack("d", seconds) + scores.numpy().tobytes())
        replies.flush()


if __name__ == "__main__":
    main()
