"""Models that score a row of categorical and numeric features."""

import numpy as np
import torch
import torch.nn.functional as F
from example import Example, Feed, Random, floats, mlp, unsettle
from torch import Tensor, nn

ROWS, FIELDS, WIDTH = 600, 6, 8


def sample_fields(random: Random, batch: int) -> Feed:
    return {"ids": random.integers(0, ROWS, (batch, FIELDS)), "dense": floats(random, batch, 4)}


class MultiGateExperts(nn.Module):
    """Every expert sees every row, and each task has its own gate."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(ROWS, WIDTH)
        features = FIELDS * WIDTH + 4
        self.norm = nn.BatchNorm1d(features)
        activations = (nn.ReLU, nn.SiLU, nn.ELU, nn.LeakyReLU, nn.Mish, nn.Hardswish)
        self.experts = nn.ModuleList(mlp(features, 24, 12, activation=a) for a in activations)
        self.gates = nn.ModuleList(nn.Linear(features, len(activations)) for _ in range(2))
        self.towers = nn.ModuleList(mlp(12, 8, 1) for _ in range(2))

    def forward(self, ids: Tensor, dense: Tensor) -> tuple[Tensor, Tensor]:
        x = self.norm(torch.cat([self.table(ids).flatten(1), dense], dim=1))
        experts = torch.stack([expert(x) for expert in self.experts], dim=1)
        click, watch = (
            tower(torch.einsum("be,bed->bd", gate(x).softmax(dim=-1), experts))
            for gate, tower in zip(self.gates, self.towers, strict=True)
        )
        return torch.sigmoid(click), F.softplus(watch).squeeze(1)


def multi_gate_experts() -> Example:
    return Example(unsettle(MultiGateExperts()), sample_fields, ["click", "watch_time"])


class RoutedExperts(nn.Module):
    """Each row goes to its best two experts."""

    def __init__(self, experts: int = 8) -> None:
        super().__init__()
        self.table = nn.Embedding(ROWS, WIDTH)
        features = FIELDS * WIDTH + 4
        self.router = nn.Linear(features, experts)
        self.up = nn.Parameter(torch.randn(experts, features, 32) / 7)
        self.down = nn.Parameter(torch.randn(experts, 16, 4) / 4)

    def forward(self, ids: Tensor, dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = torch.cat([self.table(ids).flatten(1), dense], dim=1)
        logits = self.router(x)
        best, chosen = logits.topk(2, dim=-1)
        gates = torch.zeros_like(logits).scatter(1, chosen, best.softmax(dim=-1))
        hidden = F.glu(torch.einsum("bf,efh->beh", x, self.up), dim=-1)
        mixed = (torch.einsum("beh,eho->beo", hidden, self.down) * gates[..., None]).sum(dim=1)
        votes = F.one_hot(chosen, logits.shape[1]).sum(dim=1)
        load = torch.zeros_like(logits).scatter_add(1, chosen // 2, best)
        return mixed, votes, load


def routed_experts() -> Example:
    return Example(RoutedExperts(), sample_fields, ["scores", "votes", "load"])


class Interactions(nn.Module):
    """xDeepFM's compressed interactions, FiBiNET's gated bilinear pairs and AutoInt's attention."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(ROWS, WIDTH)
        self.table.weight.data *= 0.5
        self.compress = nn.Parameter(torch.randn(5, FIELDS, FIELDS) / 6)
        self.excite = mlp(FIELDS, 3, FIELDS)
        self.bilinear = nn.Parameter(torch.randn(3, WIDTH, 4) / 4)
        self.attention = nn.MultiheadAttention(WIDTH, 2)
        self.register_buffer("pairs", torch.triu_indices(FIELDS, FIELDS, 1))
        self.head = nn.Linear(5 + self.pairs.shape[1] + 3 + 2 * WIDTH, 1)

    def forward(self, ids: Tensor, dense: Tensor) -> Tensor:
        v = self.table(ids)
        compressed = torch.einsum("bid,bjd,hij->bh", v, v, self.compress)
        gated = v * torch.sigmoid(self.excite(v.mean(dim=-1))).unsqueeze(-1)
        pairs = (gated[:, self.pairs[0]] * gated[:, self.pairs[1]]).sum(dim=-1)
        fields = v.transpose(0, 1).contiguous()
        attended = self.attention(fields, fields, fields)[0]
        parts = [compressed, pairs, torch.einsum("bi,oij,bj->bo", v[:, 0], self.bilinear, dense)]
        return self.head(torch.cat([*parts, attended.amax(dim=0), attended.std(dim=0)], dim=1))


def interactions() -> Example:
    return Example(unsettle(Interactions()), sample_fields, ["logit"])


class HashedFeatures(nn.Module):
    """Hashes any int64 into float16 tables, takes int32 ids, and buckets a number."""

    def __init__(self) -> None:
        super().__init__()
        self.remainders = nn.Embedding(1009, WIDTH).half()
        self.quotients = nn.Embedding(251, WIDTH).half()
        self.crosses = nn.Embedding(509, WIDTH).half()
        self.countries = nn.Embedding(200, WIDTH).half()
        self.prices = nn.Embedding(6, WIDTH)
        self.register_buffer("edges", torch.tensor([-1.0, -0.3, 0.0, 0.3, 1.0]))
        self.top = mlp(4 * WIDTH, 16, 1)

    def forward(self, key: Tensor, country: Tensor, price: Tensor) -> tuple[Tensor, Tensor]:
        quotient = key // 1009 % 251
        cross = (key * 6364136223846793005 + country) % 509
        x = [
            self.remainders(key % 1009).float() * self.quotients(quotient).float(),
            self.crosses(cross).float(),
            self.countries(country).float(),
            self.prices((price.unsqueeze(1) > self.edges).sum(dim=1)),
        ]
        return self.top(torch.cat(x, dim=1)), torch.stack([quotient, cross], dim=1)


def hashed_features() -> Example:
    def sample(random: Random, batch: int) -> Feed:
        limits = np.iinfo(np.int64)
        key = random.integers(limits.min, limits.max, batch)
        key[-3:] = np.array([limits.min, limits.max, 2**53 + 1])[: key[-3:].size]
        country = random.integers(0, 200, batch, dtype=np.int32)
        return {"key": key, "country": country, "price": floats(random, batch)}

    return Example(HashedFeatures(), sample, ["logit", "buckets"], ids="country")
