"""The workloads that score items by a user's history of items."""

import functools

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from workload import Feed, Workload, mlp, table, zipf


class Ranker(nn.Module):
    """One user against many candidates, with attention from each candidate over 100 past items."""

    def __init__(self) -> None:
        super().__init__()
        self.user_fields = table(1_000_000, 32)
        self.item_fields = table(500_000, 32)
        self.items = table(1_000_000, 64)
        self.attention = mlp(256, 64, 16, 1, act=nn.PReLU, last=False)
        self.top = mlp(40 * 32 + 10 * 32 + 128, 512, 256, 1, act=nn.PReLU, last=False)

    def forward(self, user: Tensor, history: Tensor, item: Tensor, item_fields: Tensor) -> Tensor:
        n = item.shape[0]
        user, history = user.expand(n, -1), history.expand(n, -1)
        past, candidate = self.items(history), self.items(item)
        query = candidate.unsqueeze(1).expand_as(past)
        weights = self.attention(torch.cat([query, past, query - past, query * past], 2)).squeeze(2)
        weights = weights.masked_fill(history == 0, -1e9).softmax(1)
        interest = torch.bmm(weights.unsqueeze(1), past).squeeze(1)
        x = [
            self.user_fields(user).flatten(1),
            self.item_fields(item_fields).flatten(1),
            candidate,
            interest,
        ]
        return torch.sigmoid(self.top(torch.cat(x, 1)))


def ranker_request(rng: np.random.Generator, n: int, copies: int = 1) -> Feed:
    history = zipf(rng, 1_000_000, 1, 100)
    history[0, rng.integers(60, 101) :] = 0
    return {
        "user": zipf(rng, 1_000_000, 1, 40).repeat(copies, 0),
        "history": history.repeat(copies, 0),
        "item": zipf(rng, 1_000_000, n),
        "item_fields": zipf(rng, 500_000, n, 10),
    }


class NextItem(nn.Module):
    """A causal transformer over 100 past items, whose last step scores 100 candidates."""

    def __init__(self) -> None:
        super().__init__()
        self.items = table(1_000_000, 64)
        self.places = nn.Parameter(torch.randn(100, 64) * 0.1)
        self.blocks = nn.ModuleList(
            nn.ModuleDict(
                {
                    "before": nn.LayerNorm(64),
                    "project": nn.Linear(64, 192),
                    "merge": nn.Linear(64, 64),
                    "after": nn.LayerNorm(64),
                    "feed": mlp(64, 256, 64, act=nn.GELU, last=False),
                }
            )
            for _ in range(2)
        )

    def forward(self, history: Tensor, candidates: Tensor) -> Tensor:
        x = self.items(history) + self.places
        for block in self.blocks:
            q, k, v = (
                part.reshape(-1, 100, 2, 32).transpose(1, 2)
                for part in block["project"](block["before"](x)).chunk(3, 2)
            )
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + block["merge"](mixed.transpose(1, 2).reshape(-1, 100, 64))
            x = x + block["feed"](block["after"](x))
        return torch.bmm(self.items(candidates), x[:, -1].unsqueeze(2)).squeeze(2)


class Recurrent(nn.Module):
    """A GRU over 50 past items, whose last state scores 100 candidates."""

    def __init__(self) -> None:
        super().__init__()
        self.items = table(1_000_000, 64)
        self.cell = nn.GRU(64, 128, batch_first=True)
        self.out = nn.Linear(128, 64)

    def forward(self, history: Tensor, candidates: Tensor) -> Tensor:
        state = self.cell(self.items(history))[1][0]
        return torch.bmm(self.items(candidates), self.out(state).unsqueeze(2)).squeeze(2)


def sequence_request(rng: np.random.Generator, n: int, steps: int) -> Feed:
    return {"history": zipf(rng, 1_000_000, n, steps), "candidates": zipf(rng, 1_000_000, n, 100)}


class Retrieval(nn.Module):
    """A user tower, and the exact best 100 of 500,000 items."""

    def __init__(self) -> None:
        super().__init__()
        self.users = table(500_000, 64)
        self.items = table(500_000, 64)
        self.tower = mlp(128, 256, 64, last=False)

    def forward(self, user: Tensor, history: Tensor) -> Tensor:
        query = self.tower(torch.cat([self.users(user), self.items(history).mean(1)], 1))
        return (query @ self.items.weight.T).topk(100).values


def retrieval_request(rng: np.random.Generator, n: int) -> Feed:
    return {"user": zipf(rng, 500_000, n), "history": zipf(rng, 500_000, n, 30)}


class MultiInterest(nn.Module):
    """MIND: capsules route 100 past items into 4 interests, and a candidate meets its best one."""

    ROUNDS = 3

    def __init__(self) -> None:
        super().__init__()
        self.user_fields = table(500_000, 16)
        self.items = table(1_000_000, 64)
        self.bilinear = nn.Linear(64, 64, bias=False)
        self.routing_logits = nn.Parameter(torch.randn(1, 4, 100), requires_grad=False)
        self.tower = mlp(8 * 16 + 64, 256, 64, last=False)

    @staticmethod
    def squash(x: Tensor) -> Tensor:
        squared_norm = torch.sum(torch.square(x), dim=-1, keepdim=True)
        return squared_norm / (1 + squared_norm) / torch.sqrt(squared_norm + 1e-9) * x

    def forward(self, user: Tensor, history: Tensor, candidates: Tensor) -> Tensor:
        behaviours = self.bilinear(self.items(history))
        padding = (history == 0).unsqueeze(1).repeat(1, 4, 1)
        logits = self.routing_logits.repeat(history.size(0), 1, 1)
        for done in range(1, self.ROUNDS + 1):
            weights = F.softmax(logits, dim=1)
            weights = torch.where(padding, torch.zeros_like(weights), weights)
            capsules = self.squash(torch.matmul(weights, behaviours))
            if done < self.ROUNDS:
                logits = logits + torch.matmul(capsules, behaviours.transpose(1, 2))
        profile = self.user_fields(user).flatten(1).unsqueeze(1).expand(-1, 4, -1)
        interests = F.normalize(self.tower(torch.cat([profile, capsules], dim=-1)), dim=-1)
        return torch.einsum("bkd,bcd->bkc", interests, self.items(candidates)).max(dim=1).values


def multi_interest_request(rng: np.random.Generator, n: int) -> Feed:
    feed = {"user": zipf(rng, 500_000, n, 8), **sequence_request(rng, n, steps=100)}
    feed["history"][np.arange(100) >= rng.integers(20, 101, (n, 1))] = 0
    return feed


WORKLOADS = {
    "ranker": Workload(Ranker, ranker_request, ["click"], (50, 500), 300, ("user", "history")),
    # The same model as most libraries export it: the caller repeats the user in every row.
    "ranker_tiled": Workload(
        Ranker, lambda rng, n: ranker_request(rng, n, n), ["click"], (50, 500), 300
    ),
    "next_item": Workload(
        NextItem, functools.partial(sequence_request, steps=100), ["scores"], (1, 64, 256), 80
    ),
    "recurrent": Workload(
        Recurrent, functools.partial(sequence_request, steps=50), ["scores"], (1, 64, 512), 60
    ),
    "retrieval": Workload(Retrieval, retrieval_request, ["scores"], (1, 64), 60),
    "multi_interest": Workload(
        MultiInterest, multi_interest_request, ["scores"], (1, 64, 512), 100
    ),
}
