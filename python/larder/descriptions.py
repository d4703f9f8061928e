"""What a session reports about its model and its tables."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class NodeArg:
    """An input or an output of a model."""

    name: str
    type: str
    """As ONNX writes it, such as `tensor(float)`."""
    shape: list[int | str | None]
    """For each axis, its size, or its name if the size varies, or None if it has neither."""


@dataclass(frozen=True)
class ModelMetadata:
    """What a model's file says about itself."""

    producer_name: str
    domain: str
    description: str
    version: int
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class TableStats:
    """One embedding table, with counts since the session was made."""

    name: str
    rows: int
    dim: int
    dtype: str
    keyed: bool
    """Whether the table takes any 64-bit ids, and not the numbers of its rows."""
    device: str
    placement: Literal["resident", "cached"]
    cache_bytes: int
    """The memory that the table's rows take at present."""
    lookups: int
    """The ids that were looked up, repeats included."""
    device_hits: int
    host_hits: int
    store_reads: int
    """The rows that were fetched from the model's file or from a store."""
    evictions: int
    unknown_ids: int
    """Lookups of ids that the table lacks, whether they were refused or substituted."""
    substitutes: int
    wraps: int
    """Negative ids, which counted from the table's end."""
    hit_rate: float | None
    """The share of the lookups that needed no fetch, or None before the first lookup."""


@dataclass(frozen=True)
class GenerationInUse:
    """The generation that a session reads from one namespace of one store."""

    store: str
    store_namespace: str
    number: int
    pinned: bool
    """Whether a setting, the config or the store's pin chose it, so that newer ones are ignored."""
    tables: list[str]
