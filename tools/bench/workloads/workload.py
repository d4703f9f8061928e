"""What a workload of export.py consists of, and the parts that the workloads share.

Weights are random and seeded. Ids follow Zipf 1.05, with the popular ones scattered over each
table.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import nn

Feed = dict[str, np.ndarray]


@dataclass
class Workload:
    build: Callable[[], nn.Module]
    request: Callable[[np.random.Generator, int], Feed]  # Inputs in forward()'s order.
    outputs: list[str]
    batch_sizes: tuple[int, ...]
    batches: int  # Of the largest size. Enough to score for a few seconds.
    per_request: tuple[str, ...] = ()  # Inputs whose first axis is always 1.
    dynamo: bool = False  # Whether to use PyTorch's newer exporter.


@functools.cache
def _popularity(rows: int) -> tuple[np.ndarray, np.ndarray]:
    weights = np.cumsum(np.arange(1, rows + 1) ** -1.05)
    return weights / weights[-1], np.random.default_rng(rows).permutation(rows)


def zipf(rng: np.random.Generator, rows: int, *shape: int) -> np.ndarray:
    cumulative, order = _popularity(rows)
    return order[np.searchsorted(cumulative, rng.random(shape))]


def floats(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, dtype=np.float32)


def table(rows: int, width: int, deviation: float = 0.3) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.randn(rows, width) * deviation, freeze=False)


def mlp(*sizes: int, act: Callable[[], nn.Module] = nn.ReLU, last: bool = True) -> nn.Sequential:
    layers: list[nn.Module] = []
    for a, b in pairwise(sizes):
        linear = nn.Linear(a, b)
        nn.init.kaiming_normal_(linear.weight)
        layers += [linear, act()]
    return nn.Sequential(*(layers if last else layers[:-1]))
