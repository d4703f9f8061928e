"""Trains a generated dlrm with PyTorch and sparse gradients, for larder-bench.

python torch_train.py MODEL.onnx ROWS_FOLDER sgd|adagrad RATE BATCH_SIZE THREADS
    [TABLES [BYTES FOLDER]]

TABLES is "embeddings" (the default) or "bags" for torch.nn's modules, and "modules" or "collection"
for larder.torch's bags, which then get a cache of BYTES in all and keep their rows in FOLDER.

The batches are in memory before the clock starts, and the first steps are not timed.
"""

import sys
import time
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

UNTIMED_STEPS = 2


def perceptron(weights: dict[str, torch.Tensor], name: str) -> nn.Sequential:
    layers = nn.Sequential()
    while (weight := weights.get(f"{name}.{len(layers)}.weight")) is not None:
        layers.extend([nn.Linear(weight.shape[1], weight.shape[0]), nn.ReLU(inplace=True)])
    return layers


class Tables(nn.ModuleList):
    """Calls its tables one by one."""

    def forward(self, ids: list[torch.Tensor]) -> list[torch.Tensor]:
        return [table(own) for table, own in zip(self, ids, strict=True)]


def make_tables(rows: list[torch.Tensor], kind: str, cache: str = "", folder: str = "") -> Any:
    if kind in ("embeddings", "bags"):
        make: Any = (nn.Embedding if kind == "embeddings" else nn.EmbeddingBag).from_pretrained
        mode = {"mode": "sum"} if kind == "bags" else {}
        return Tables(make(each, freeze=False, sparse=True, **mode) for each in rows)
    import larder.torch

    def bags(**options: Any) -> list[larder.torch.EmbeddingBag]:
        make = larder.torch.EmbeddingBag.from_pretrained
        return [make(each, freeze=False, mode="sum", **options) for each in rows]

    if kind == "modules":
        return Tables(bags(cache=int(cache) // len(rows), folder=folder))
    return larder.torch.EmbeddingCollection(bags(), cache=cache, folder=folder)


class Dlrm(nn.Module):
    def __init__(self, path: str, *tables: str) -> None:
        super().__init__()
        weights = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
            for tensor in onnx.load(path).graph.initializer
        }
        count = sum(name.startswith("tables.") for name in weights)
        self.bottom = perceptron(weights, "bottom")
        self.top = perceptron(weights, "top")[:-1]
        self.load_state_dict({name: weights[name] for name in self.state_dict()}, assign=True)
        rows = [weights[f"tables.{table}.weight"] for table in range(count)]
        self.tables = make_tables(rows, *tables)
        vectors = count + 1
        rows, columns = torch.tril_indices(vectors, vectors, -1)
        self.pairs = rows * vectors + columns

    def forward(self, dense: torch.Tensor, *ids: torch.Tensor) -> torch.Tensor:
        """Gives logits."""
        x = self.bottom(dense)
        vectors = torch.stack([x, *self.tables(list(ids))], dim=1)
        dots = torch.bmm(vectors, vectors.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
        logits: torch.Tensor = self.top(torch.cat([x, dots], dim=1))
        return logits.view(-1)


def main() -> None:
    path, folder, method, rate, batch_size, threads, *tables = sys.argv[1:]
    tables = tables or ["embeddings"]
    torch.set_num_threads(int(threads))
    model = Dlrm(path, *tables)
    name = "SGD" if method == "sgd" else "Adagrad"
    if tables[0] in ("embeddings", "bags"):
        optimizers = [getattr(torch.optim, name)(model.parameters(), float(rate))]
    else:
        import larder.torch

        layers = [*model.bottom.parameters(), *model.top.parameters()]
        optimizers = [
            getattr(torch.optim, name)(layers, float(rate)),
            getattr(larder.torch, name)(model, float(rate)),
        ]
    names = ["label", "dense", *(f"cat_{table}" for table in range(len(model.tables)))]
    columns = [torch.from_numpy(np.load(f"{folder}/{name}.npy")) for name in names]
    if tables[0] != "embeddings":
        columns[2:] = [ids.view(-1, 1) for ids in columns[2:]]
    losses, ends = [], []
    for labels, *inputs in zip(*(each.split(int(batch_size)) for each in columns), strict=True):
        loss = nn.functional.binary_cross_entropy_with_logits(model(*inputs), labels)
        model.zero_grad()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        losses.append(loss.item())
        ends.append(time.perf_counter())
    speed = (len(ends) - UNTIMED_STEPS) * int(batch_size) / (ends[-1] - ends[UNTIMED_STEPS - 1])
    print(f"Epoch 1: loss {np.mean(losses):.6f}, {speed:.0f} rows a second")


if __name__ == "__main__":
    main()
