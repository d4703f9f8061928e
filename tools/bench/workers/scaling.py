"""Times a DLRM with larder.torch's tables on one worker and on several, each with one thread.

    python tools/bench/workers/scaling.py [--workers=2] [--batch_size=2048] [--bag=1]

The model has the sizes of larder-bench's `dlrm`, and trains with Adagrad. The workers are processes
on this machine, which talk through gloo on loopback. The batches are in memory before the clock
starts, and the first steps are not timed. Runs of each kind take turns, and medians are shown.
"""

import argparse
import itertools
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.multiprocessing.spawn import start_processes
from torch.nn.parallel import DistributedDataParallel

import larder.torch

TABLES, WIDTH, DENSE_FEATURES, ZIPF_EXPONENT = 26, 64, 13, 1.05
UNTIMED_STEPS = 5


class Result(NamedTuple):
    """Rank 0's figures. All but the first are for one step."""

    rows_per_second: float
    cpu_seconds: float
    distinct_ids: float
    sent_bytes: float
    collectives: float
    dense_bytes: float


def perceptron(*widths: int) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in itertools.pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])
    return layers


class Layers(nn.Module):
    """The dense part of the model. It gives logits."""

    def __init__(self) -> None:
        super().__init__()
        rows, columns = torch.tril_indices(TABLES + 1, TABLES + 1, -1)
        self.pairs = rows * (TABLES + 1) + columns
        self.bottom = perceptron(DENSE_FEATURES, 512, 256, WIDTH)
        self.top = perceptron(WIDTH + len(self.pairs), 512, 256, 1)[:-1]

    def forward(self, dense: Tensor, found: list[Tensor]) -> Tensor:
        x = self.bottom(dense)
        vectors = torch.stack([x, *found], dim=1)
        dots = torch.bmm(vectors, vectors.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
        logits: Tensor = self.top(torch.cat([x, dots], dim=1))
        return logits.view(-1)


def draw_batches(options: argparse.Namespace, size: int, rank: int) -> list[tuple[Tensor, ...]]:
    """Returns dense features, ids by table, and labels. All ranks have the same popular ids."""
    torch.manual_seed(0)
    scattered = torch.stack([torch.randperm(options.rows) for _ in range(TABLES)])
    shares = torch.arange(1, options.rows + 1).double().pow(-ZIPF_EXPONENT).cumsum(0)
    torch.manual_seed(1 + rank)
    batches: list[tuple[Tensor, ...]] = []
    for _ in range(UNTIMED_STEPS + options.steps):
        draws = torch.rand(TABLES, size * options.bag, dtype=torch.float64) * shares[-1]
        ids = scattered.gather(1, torch.searchsorted(shares, draws)).view(TABLES, size, -1)
        batches.append((torch.rand(size, DENSE_FEATURES), ids, torch.rand(size).round()))
    return batches


def work(rank: int, workers: int, size: int, options: argparse.Namespace, folder: Path) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=workers)
    batches = draw_batches(options, size, rank)
    tables = larder.torch.EmbeddingCollection(
        [
            larder.torch.EmbeddingBag(options.rows, WIDTH, mode="sum", init_scale=0.05)
            for _ in range(TABLES)
        ],
        cache=options.cache,
        folder=folder / "rows",
        process_group=dist.group.WORLD,
    )
    layers: nn.Module = Layers()
    if workers > 1:
        layers = DistributedDataParallel(layers, gradient_as_bucket_view=True)
    optimizers = torch.optim.Adagrad(layers.parameters(), 0.01), larder.torch.Adagrad(tables, 0.01)

    def train(some: list[tuple[Tensor, ...]]) -> list[float]:
        for dense, ids, labels in some:
            logits = layers(dense, tables(list(ids)))
            nn.functional.binary_cross_entropy_with_logits(logits, labels).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
        counts = [tables[0].stats().get(name, 0) for name in ("sent_bytes", "collectives")]
        return [time.perf_counter(), time.process_time(), *counts]

    before, after = train(batches[:UNTIMED_STEPS]), train(batches[UNTIMED_STEPS:])
    seconds, cpu, sent, collectives = (
        (end - start) / options.steps for start, end in zip(before, after, strict=True)
    )
    if rank == 0:
        distinct = statistics.mean(
            sum(len(each.unique()) for each in ids) for _, ids, _ in batches[UNTIMED_STEPS:]
        )
        # What a ring all-reduce sends. It is computed, since PyTorch does not count it.
        dense = 2 * (workers - 1) / workers * sum(each.nbytes for each in layers.parameters())
        torch.save(
            [workers * size / seconds, cpu, distinct, sent, collectives, dense], folder / "out"
        )
    dist.destroy_process_group()


def measure(workers: int, size: int, options: argparse.Namespace) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        start_processes(work, (workers, size, options, Path(folder)), workers)
        return torch.load(Path(folder, "out"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch_size", type=int, default=2048, help="of the single worker")
    parser.add_argument("--bag", type=int, default=1, help="ids for each input row and table")
    parser.add_argument("--rows", type=int, default=200_000, help="of each table")
    parser.add_argument("--cache", help="of each worker; by default its share is resident")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")

    # Several workers each take the single worker's batch, and then divide it.
    size, workers = options.batch_size, options.workers
    kinds = [(1, size), (workers, size), (workers, size // workers)]
    runs = [[measure(*kind, options) for kind in kinds] for _ in range(options.repeats)]
    results = [
        Result(*map(statistics.median, zip(*repeats, strict=True)))
        for repeats in zip(*runs, strict=True)
    ]
    print(
        "| Workers | Batch of each | Rows a second | Speed-up | CPU ms a step | Distinct ids "
        "| Tables' bytes sent | Collectives | Dense bytes sent |\n" + "|---" * 9 + "|"
    )
    for (workers, size), each in zip(kinds, results, strict=True):
        print(
            f"| {workers} | {size} | {each.rows_per_second:,.0f} "
            f"| {each.rows_per_second / results[0].rows_per_second:.2f}x "
            f"| {each.cpu_seconds * 1000:.1f} | {each.distinct_ids:,.0f} | {each.sent_bytes:,.0f} "
            f"| {each.collectives:.0f} | {each.dense_bytes:,.0f} |"
        )


if __name__ == "__main__":
    main()
