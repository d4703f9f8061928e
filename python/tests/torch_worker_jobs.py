"""What the workers of torch_workers_test run: `python torch_worker_jobs.py JOB FOLDER`.

Each worker leaves its job's result in FOLDER/JOB-SIZE-RANK.pt.
"""

import copy
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

import larder
import larder.torch as lt

ROWS, WIDTH, BATCH = 101, 6, 24
KEY_STRIDE = -(2**55)
OPTIMIZERS: dict[str, Callable[[nn.Module], Any]] = {
    "sgd": lambda model: lt.SGD(model, 0.5, weight_decay=0.1),
    "adagrad": lambda model: lt.Adagrad(model, 0.1, lr_decay=0.1, eps=1e-3),
    "row_wise": lambda model: lt.RowWiseAdagrad(model, 0.1, eps=1e-3),
    "adam": lambda model: lt.SparseAdam(model, 0.01, eps=1e-3),
}


class Model(nn.Module):
    """Has a collection and a table of its own. Ranks other than 0 start with other weights."""

    def __init__(self, group: Any = None, folder: Any = None, cache: Any = None) -> None:
        super().__init__()
        torch.manual_seed(0 if group is None else group.rank())
        options = {"process_group": group, "folder": folder, "cache": cache}
        given = torch.linspace(-1, 1, ROWS * WIDTH).view(ROWS, WIDTH)
        self.tables = lt.EmbeddingCollection(
            {
                "user": lt.Embedding(ROWS, WIDTH, padding_idx=3),
                "mean": lt.EmbeddingBag(None, WIDTH, mode="mean", padding_idx=KEY_STRIDE),
                "max": lt.EmbeddingBag.from_pretrained(given.sin(), freeze=False, mode="max"),
                "frozen": lt.Embedding.from_pretrained(given),
            },
            **options,
        )
        self.weighted = lt.EmbeddingBag(None, WIDTH, mode="sum", **options)
        self.gate = nn.Linear(1, 1)
        self.head = nn.Linear(5 * WIDTH, 1)

    def forward(self, user: Tensor, items: Tensor, keys: Tensor) -> Tensor:
        found = self.tables([user, keys, items, user])
        weights = self.gate(items.unsqueeze(2) / ROWS).squeeze(2)
        result: Tensor = self.head(
            torch.cat([*found, self.weighted(keys, None, weights)], 1).tanh()
        )
        return result


def batch(number: int) -> list[Tensor]:
    """Returns the joined batch's inputs, and then its targets."""
    generator = torch.Generator().manual_seed(number)
    ids = (torch.rand(BATCH, 5, generator=generator) ** 2 * ROWS).long()
    return [ids[:, 0], ids[:, 1:], ids[:, 1:] * KEY_STRIDE, ids[:, :1] % 2.0]


def train(
    model: nn.Module, optimizer: str, steps: Iterable[int], group: Any = None
) -> list[Tensor]:
    """Accumulates two batches a step, and clips. Returns the gradients' norms."""
    rank, size = (0, 1) if group is None else (group.rank(), group.size())
    optimizers = [torch.optim.SGD(lt.dense_parameters(model), 0.1), OPTIMIZERS[optimizer](model)]
    norms = []
    for step in steps:
        model.zero_grad()
        for number in (2 * step, 2 * step + 1):
            # In every third batch, the last rank has no rows.
            takers = max(size - (number % 3 == 0), 1)
            own = torch.arange(BATCH) % takers == rank
            *inputs, targets = (each[own] for each in batch(number))
            ((model(*inputs) - targets).square().sum() * size / BATCH).backward()
        norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.5))
        for each in optimizers:
            each.step()
    return norms


def contents(model: Any) -> list[Tensor]:
    keyed = [model.tables["mean"], model.weighted]
    return [
        model(*batch(999)[:3]).detach(),
        *(model.tables[name].read_rows() for name in ("user", "max", "frozen")),
        *(table.written_ids() for table in keyed),
        *(table.read_rows(torch.arange(ROWS) * KEY_STRIDE) for table in keyed),
    ]


def parity(folder: Path, group: Any) -> Any:
    """Trains with each optimizer, and once more behind no cache."""
    results = {}
    for optimizer, cache in [*((name, None) for name in OPTIMIZERS), ("adam", 0)]:
        model = Model(group, cache=cache)
        trained: nn.Module = model
        if group is not None and optimizer == "sgd":
            wrapped: Any = model
            wrapped.gate = DistributedDataParallel(model.gate)
            wrapped.head = DistributedDataParallel(model.head)
        elif group is not None:
            trained = DistributedDataParallel(model)
        norms = train(trained, optimizer, range(6), group)
        ids, rows = model.weighted.gradient()
        gradient = ids.sort().values, rows[ids.argsort()]
        results[optimizer, cache] = [
            norms,
            gradient,
            contents(model),
            contents(copy.deepcopy(model)),
        ]
    return results


def shares(folder: Path, group: Any) -> Any:
    """Writes all rows of a table, and returns this rank's memory and each run's size on disk."""
    rows = folder / f"shares-{1 if group is None else group.size()}"
    table = lt.Embedding(60_000, 64, process_group=group, folder=rows)
    # The ids are multiples of 6, which must not all go to one rank.
    keyed = lt.Embedding(None, 64, process_group=group, folder=rows)
    for each, ids in [(table, torch.arange(60_000)), (keyed, torch.arange(60_000) * 6)]:
        each(ids).sum().backward()
        lt.SGD(each).step()
        each.state_dict()
    files = [[file.stat().st_size for file in run.glob("checkpoint-*/*")] for run in rows.iterdir()]
    return table.stats()["cache_bytes"], [sum(sizes) for sizes in files]


def mistakes(folder: Path, group: Any) -> Any:
    """Makes mistakes on rank 1 alone, between two steps. Returns the errors and the contents."""
    model = Model(group)
    trained = DistributedDataParallel(model)
    train(trained, "sgd", [0], group)
    user, is_odd, ids = model.tables["user"], group.rank() == 1, torch.tensor([1, 2])

    def step(factor: float = 1, rate: float = 1, clears: bool = False) -> None:
        model.zero_grad()
        (user(ids) * factor).sum().backward()
        user.zero_grad(set_to_none=False) if clears else None
        lt.SGD(user, rate).step()

    def accumulate() -> None:
        model.zero_grad()
        user(ids).sum().backward()
        user.zero_grad() if is_odd else None
        user(ids).sum().backward()

    def pretrained(process_group: Any) -> Any:
        matrix = torch.full((5, 2), float(is_odd))
        return lt.Embedding.from_pretrained(matrix, process_group=process_group)

    calls: dict[str, Callable[[], Any]] = {
        "accumulated": accumulate,
        "matrix": lambda: pretrained(group),
        "joined": lambda: lt.EmbeddingCollection([pretrained(None)], process_group=group),
        "id": lambda: user(ids + ROWS * is_odd),
        "type": lambda: model.tables({"user": ids.float() if is_odd else ids}),
        "name": lambda: model.tables({"nobody" if is_odd else "user": ids}),
        "infinite": lambda: step(factor=torch.inf if is_odd else 1),
        "rate": lambda: step(rate=1 + is_odd),
        "cleared": lambda: step(clears=is_odd),
        "save": lambda: model.state_dict() if is_odd else user(ids),
        "write": lambda: user.write_rows(ids, torch.ones(2, WIDTH + is_odd)),
        "shape": lambda: lt.Embedding(5 + is_odd, 2, process_group=group),
        "pickle": lambda: pickle.dumps(model),
        "raise": lambda: lt.on_rank_zero(model, lambda: user(ids + ROWS)),
        "train": lambda: lt.on_rank_zero(model, step),
    }
    errors = {}
    for name, call in calls.items():
        try:
            call()
        except (larder.Error, KeyError) as error:
            errors[name] = f"{type(error).__name__}: {error}"
    train(trained, "sgd", [1], group)
    return errors, contents(model)


def checks(folder: Path, group: Any) -> Any:
    """Runs several jobs, since workers take seconds to start."""
    return {job.__name__: job(folder, group) for job in (parity, shares, mistakes)}


def _resumed(folder: Path, group: Any) -> tuple[Model, nn.Module, int]:
    model = Model(group, folder / "rows", cache="4KiB")
    steps, state = torch.load(folder / "last.pt")
    model.load_state_dict(state)
    return model, DistributedDataParallel(model), steps


def _save(folder: Path, steps: int, state: Any) -> None:
    torch.save((steps, state), folder / "next.pt")
    os.replace(folder / "next.pt", folder / "last.pt")
    lt.remove_checkpoints(folder / "rows", keep=[state])


def killed(folder: Path, group: Any) -> None:
    """Saves two steps after last.pt, and loses rank 1 before the next state is saved."""
    model, trained, steps = _resumed(folder, group)
    train(trained, "row_wise", range(steps, steps + 2), group)
    state = model.state_dict()
    if group.rank() == 0:
        _save(folder, steps + 2, state)
    train(trained, "row_wise", [steps + 2], group)
    model.tables.state_dict()
    if group.rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    model.state_dict()


def finish(folder: Path, group: Any) -> Any:
    """Takes two steps after last.pt, and then evaluates, saves and exports from rank 0."""
    model, trained, steps = _resumed(folder, group)
    train(trained, "row_wise", range(steps, steps + 2), group)
    scores = lt.on_rank_zero(model, lambda: model(*batch(999)[:3]).detach())
    lt.on_rank_zero(model, lambda: _save(folder, steps + 2, model.state_dict()))
    exported = lt.export(model, tuple(batch(0)[:3]), folder / "served", dynamo=False)
    return scores, exported.number


def save_alone(folder: Path, group: Any) -> None:
    """Also has a rank that is only slow, after it has sent more than the other has received."""
    table = lt.Embedding(5, 2, process_group=group)
    if group.rank() == 0:
        table(torch.tensor([1]))
        dist.recv(torch.zeros(1), 1)
    else:
        sent: Any = dist.isend(torch.zeros(1), 0)
        time.sleep(6)
        table(torch.tensor([1]))
        sent.wait()
    table(torch.tensor([1]))
    if group.rank() == 0:
        table.state_dict()
    dist.barrier()


def main() -> None:
    job, folder = sys.argv[1], Path(sys.argv[2])
    torch.set_num_threads(1)
    place = os.environ.get("STORE_FILE")
    dist.init_process_group(
        "gloo",
        init_method="env://" if place is None else f"file://{place}",
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
    )
    result = globals()[job](folder, dist.group.WORLD)
    torch.save(result, folder / f"{job}-{dist.get_world_size()}-{dist.get_rank()}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
