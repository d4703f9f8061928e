"""Trains one large table of larder.torch with Adagrad, for larder-bench.

python torch_large_table.py ROWS WIDTH CACHE_BYTES FOLDER BATCHES BATCH_SIZE THREADS

Ids are uniform, so nearly every lookup misses the cache and adds a row to the folder. The time
includes making the table and taking a checkpoint.
"""

import re
import sys
import time
from pathlib import Path

import torch

import larder.torch

IDS_PER_BAG = 5


def main() -> None:
    rows, width, cache, folder, batches, batch_size, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    torch.manual_seed(1)
    head = torch.nn.Linear(int(width), 1)
    dense = torch.optim.Adagrad(head.parameters(), 0.01)
    start = time.perf_counter()
    table = larder.torch.EmbeddingBag(int(rows), int(width), cache=cache, folder=folder)
    sparse = larder.torch.Adagrad(table, 0.01)
    losses = []
    for _ in range(int(batches)):
        ids = torch.randint(int(rows), (int(batch_size), IDS_PER_BAG))
        labels = (ids[:, :1] % 2).float()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(head(table(ids)), labels)
        loss.backward()
        for optimizer in (dense, sparse):
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
    table.state_dict()
    speed = len(losses) * int(batch_size) / (time.perf_counter() - start)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    mean = sum(losses) / len(losses)
    print(f"Epoch 1: loss {mean:.6f}, {speed:.0f} rows a second, peak RSS {peak} KiB")


if __name__ == "__main__":
    main()
