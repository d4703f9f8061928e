"""The workloads that score a fixed set of features, by their interactions."""

import numpy as np
import torch
from torch import Tensor, nn
from workload import Feed, Workload, floats, mlp, table, zipf

BAG_SIZES = (3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1)


class Dcn(nn.Module):
    """The layers and bag sizes of MLPerf's DLRM-DCNv2, with 50,000 rows in each table."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(table(50_000, 128, 0.05) for _ in BAG_SIZES)
        self.bottom = mlp(13, 512, 256, 128)
        self.down = nn.ModuleList(nn.Linear(3456, 512, bias=False) for _ in range(3))
        self.up = nn.ModuleList(nn.Linear(512, 3456) for _ in range(3))
        self.top = mlp(3456, 1024, 1024, 512, 256, 1, last=False)

    def forward(self, dense: Tensor, *bags: Tensor) -> Tensor:
        first = x = torch.cat(
            [self.bottom(dense), *(t(b).sum(1) for t, b in zip(self.tables, bags, strict=True))], 1
        )
        for down, up in zip(self.down, self.up, strict=True):
            x = first * up(down(x)) + x
        return torch.sigmoid(self.top(x))


def dcn_request(rng: np.random.Generator, n: int) -> Feed:
    return {
        "dense": floats(rng, n, 13),
        **{f"bag_{i}": zipf(rng, 50_000, n, k) for i, k in enumerate(BAG_SIZES)},
    }


class Experts(nn.Module):
    """A multi-task ranker: 120 narrow features, 6 experts, 3 gated towers."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(table(50_000, 16) for _ in range(120))
        self.norm = nn.BatchNorm1d(1952)
        self.experts = nn.ModuleList(mlp(1952, 128, 64) for _ in range(6))
        self.gates = nn.ModuleList(nn.Linear(1952, 6) for _ in range(3))
        self.towers = nn.ModuleList(mlp(64, 32, 1, last=False) for _ in range(3))

    def forward(self, dense: Tensor, fields: Tensor) -> tuple[Tensor, ...]:
        x = self.norm(torch.cat([dense, *(t(fields[:, i]) for i, t in enumerate(self.tables))], 1))
        experts = torch.stack([expert(x) for expert in self.experts], 1)
        return tuple(
            torch.sigmoid(tower((gate(x).softmax(1).unsqueeze(2) * experts).sum(1)))
            for gate, tower in zip(self.gates, self.towers, strict=True)
        )


def experts_request(rng: np.random.Generator, n: int) -> Feed:
    return {"dense": floats(rng, n, 32), "fields": zipf(rng, 50_000, n, 120)}


class FactorizationMachineBlock(nn.Module):
    """Wukong's interactions X X' Y, of low rank, which an MLP turns into new embeddings."""

    def __init__(self, count_in: int, count_out: int, width: int, rank: int) -> None:
        super().__init__()
        self.count_out = count_out
        self.projection = nn.Parameter(torch.randn(count_in, rank) * count_in**-0.5)
        self.norm = nn.LayerNorm(count_in * rank)
        self.mlp = mlp(count_in * rank, 512, count_out * width, last=False)

    def forward(self, x: Tensor) -> Tensor:
        interactions = torch.bmm(x, x.permute(0, 2, 1) @ self.projection)
        return self.mlp(self.norm(interactions.flatten(1))).view(x.size(0), self.count_out, -1)


class LinearCompressBlock(nn.Module):
    """Weighted sums of the embeddings."""

    def __init__(self, count_in: int, count_out: int) -> None:
        super().__init__()
        self.linear = nn.Linear(count_in, count_out, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x.permute(0, 2, 1)).permute(0, 2, 1)


class WukongLayer(nn.Module):
    def __init__(self, count_in: int, count_out: int, width: int) -> None:
        super().__init__()
        self.machine = FactorizationMachineBlock(count_in, count_out // 2, width, rank=16)
        self.compress = LinearCompressBlock(count_in, count_out // 2)
        same = count_in == count_out
        self.residual = nn.Identity() if same else LinearCompressBlock(count_in, count_out)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(torch.cat([self.machine(x), self.compress(x)], 1) + self.residual(x))


class Wukong(nn.Module):
    """Four layers of stacked factorization machines, over 39 fields and the dense features."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(table(50_000, 64) for _ in range(39))
        self.bottom = mlp(32, 256, 64, last=False)
        self.layers = nn.Sequential(*(WukongLayer(count, 32, 64) for count in (40, 32, 32, 32)))
        self.head = mlp(32 * 64, 512, 256, 1, last=False)

    def forward(self, dense: Tensor, fields: Tensor) -> Tensor:
        embeddings = [t(fields[:, i]) for i, t in enumerate(self.tables)]
        x = self.layers(torch.stack([*embeddings, self.bottom(dense)], 1))
        return torch.sigmoid(self.head(x.flatten(1)))


def wukong_request(rng: np.random.Generator, n: int) -> Feed:
    return {"dense": floats(rng, n, 32), "fields": zipf(rng, 50_000, n, 39)}


WORKLOADS = {
    "dcn": Workload(Dcn, dcn_request, ["click"], (1, 64, 1024), 40),
    "experts": Workload(Experts, experts_request, ["click", "like", "buy"], (1, 64, 2048), 120),
    "wukong": Workload(Wukong, wukong_request, ["click"], (1, 64, 1024), 80, dynamo=True),
}
