"""Models with recurrent layers and convolutions."""

import torch
import torch.nn.functional as F
from example import Example, Feed, Random, histories, mlp, unsettle
from sequences import ITEMS, WIDTH, of_histories
from torch import Tensor, nn

FIELDS, STEPS = 5, 6


class RecurrentInterest(nn.Module):
    """GRU4Rec with two layers, beside a bidirectional LSTM that skips the padding."""

    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(ITEMS, WIDTH, padding_idx=0)
        self.gru = nn.GRU(WIDTH, 12, num_layers=2, bias=False, batch_first=True)
        self.dense = nn.Linear(12, WIDTH)
        self.lstm = nn.LSTM(WIDTH, 10, bidirectional=True, batch_first=True)
        self.head = mlp(WIDTH + 40, 16, 1)

    def forward(self, history: Tensor) -> Tensor:
        x = self.items(history)
        last = (history != 0).sum(dim=1).view(-1, 1, 1).expand(-1, 1, WIDTH) - 1
        recent = self.dense(self.gru(x)[0]).gather(1, last).squeeze(1)
        steps, (state, _) = self.lstm(x)
        return self.head(torch.cat([recent, steps.mean(dim=1), state[0], state[1]], dim=1))


def recurrent_interest() -> Example:
    return of_histories(RecurrentInterest(), "logit")


class DilatedConvolutions(nn.Module):
    """NextItNet's causal residual blocks, and a pool over the history."""

    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(ITEMS, WIDTH, padding_idx=0)
        self.convs = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, (1, 3), dilation=d) for d in (1, 2))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in self.convs)
        self.head = mlp(2 * WIDTH, 16, 1, activation=nn.GELU)

    def forward(self, history: Tensor) -> Tensor:
        x = self.items(history)
        for dilation, conv, norm in zip((1, 2), self.convs, self.norms, strict=True):
            padded = F.pad(x.permute(0, 2, 1).unsqueeze(2), (2 * dilation, 0))
            x = x + F.relu(norm(conv(padded).squeeze(2).permute(0, 2, 1)))
        pooled = F.avg_pool1d(x.transpose(1, 2), 2).mean(dim=2)
        return self.head(torch.cat([x[:, -1], pooled], dim=1))


def dilated_convolutions() -> Example:
    return of_histories(DilatedConvolutions(), "logit")


class FieldConvolutions(nn.Module):
    """Caser's horizontal and vertical filters, beside xDeepFM's compressed interactions."""

    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(ITEMS, WIDTH)
        self.horizontal = nn.ModuleList(nn.Conv2d(1, 4, (h, WIDTH)) for h in (1, 3, STEPS))
        self.vertical = nn.Conv2d(1, 2, (STEPS, 1))
        self.compress = nn.ModuleList([nn.Conv1d(FIELDS**2, 8, 1), nn.Conv1d(4 * FIELDS, 8, 1)])
        self.head = mlp(12 + 2 * WIDTH + 8, 16, 1)

    def forward(self, history: Tensor, fields: Tensor) -> Tensor:
        image = self.items(history).unsqueeze(1)
        features = [self.vertical(image).flatten(1)]
        for conv, height in zip(self.horizontal, (1, 3, STEPS), strict=True):
            found = F.relu(conv(image).squeeze(3))
            features.append(F.max_pool1d(found, STEPS - height + 1).squeeze(2))
        first = hidden = self.items(fields)
        for conv in self.compress:
            pairs = torch.einsum("bhd,bmd->bhmd", hidden, first).flatten(1, 2)
            hidden, direct = F.relu(conv(pairs)).split(4, dim=1)
            features.append(direct.sum(dim=2))
        return self.head(torch.cat(features, dim=1))


def field_convolutions() -> Example:
    def sample(random: Random, batch: int) -> Feed:
        history = F.pad(torch.from_numpy(histories(random, ITEMS, batch)), (0, STEPS))[:, :STEPS]
        fields = random.integers(0, ITEMS, (batch, FIELDS))
        return {"history": history.contiguous().numpy(), "fields": fields}

    return Example(unsettle(FieldConvolutions()), sample, ["logit"], ids="history")
