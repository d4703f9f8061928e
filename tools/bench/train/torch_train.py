"""Trains a workload with PyTorch and sparse gradients, for larder-bench.

python torch_train.py dlrm|experts MODEL.onnx ROWS_FOLDER LABEL[,LABEL...] OPTIMIZER RATE
    BATCH_SIZE THREADS [TABLES [BYTES FOLDER]]

OPTIMIZER is sgd, adagrad or rowwise_adagrad, which leaves the dense layers to Adagrad. experts
needs the modules of tools/bench/workloads beside this script.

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


def read_weights(path: str) -> dict[str, torch.Tensor]:
    return {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }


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
        weights = read_weights(path)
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


def load_experts(path: str) -> Any:
    import feature_models

    # As in the exported file, the batch norm uses its stored statistics. The exporter merged those
    # with the norm's equal weights, so the file lacks some names, whose initial values are right.
    model = feature_models.Experts().eval()
    model.load_state_dict(read_weights(path), strict=False)
    for table in model.tables:
        table.sparse = True
    return model


class RowWiseAdagrad:
    """FBGEMM's exact row-wise Adagrad, which torch.optim lacks."""

    def __init__(self, tables: list[nn.Parameter], rate: float) -> None:
        self.sums = {table: torch.zeros(len(table)) for table in tables}
        self.rate = rate

    @torch.no_grad()
    def step(self) -> None:
        for table, sums in self.sums.items():
            assert table.grad is not None
            gradient = table.grad.coalesce()
            ids, values = gradient.indices()[0], gradient.values()
            sums.index_add_(0, ids, values.square().mean(1))
            table.index_add_(0, ids, values / (sums[ids, None].sqrt() + 1e-8), alpha=-self.rate)


def make_optimizers(model: Any, method: str, rate: float, in_larder: bool) -> list[Any]:
    name = "SGD" if method == "sgd" else "Adagrad"
    make = getattr(torch.optim, name)
    if not in_larder and method != "rowwise_adagrad":
        return [make(model.parameters(), rate)]
    layers = make([*model.bottom.parameters(), *model.top.parameters()], rate)
    if not in_larder:
        return [layers, RowWiseAdagrad(list(model.tables.parameters()), rate)]
    import larder.torch

    return [layers, getattr(larder.torch, name)(model, rate)]


def main() -> None:
    workload, path, folder, tasks, method, rate, batch_size, threads, *tables = sys.argv[1:]
    tables = tables or ["embeddings"]
    torch.set_num_threads(int(threads))

    def read(*names: str) -> list[torch.Tensor]:
        return [torch.from_numpy(np.load(f"{folder}/{name}.npy")) for name in names]

    if workload == "experts":
        model, columns = load_experts(path), read("dense", "fields")
    else:
        model = Dlrm(path, *tables)
        columns = read("dense", *(f"cat_{table}" for table in range(len(model.tables))))
    if tables[0] != "embeddings":
        columns[1:] = [ids.view(-1, 1) for ids in columns[1:]]
    in_larder = tables[0] not in ("embeddings", "bags")
    optimizers = make_optimizers(model, method, float(rate), in_larder)
    columns.insert(0, torch.stack(read(*tasks.split(",")), 1))
    losses, ends = [], []
    for labels, *inputs in zip(*(each.split(int(batch_size)) for each in columns), strict=True):
        outputs = model(*inputs)
        if workload == "experts":
            mean = nn.functional.binary_cross_entropy(torch.cat(outputs, 1), labels)
            loss = mean * len(outputs)
        else:
            loss = nn.functional.binary_cross_entropy_with_logits(outputs, labels.view(-1))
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
