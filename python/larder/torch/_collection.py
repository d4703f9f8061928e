"""Several tables under one budget, which can be looked up in one call."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias, overload

from torch import Tensor, nn

from larder.errors import InvalidArgumentError
from larder.torch._embeddings import Embedding, EmbeddingBag
from larder.torch._lookup import look_up
from larder.torch._storage import Cache, Folder, Storage
from larder.torch._table import Table, load_tables

# A table's ids, or all the arguments of its `forward`.
Input: TypeAlias = Tensor | Sequence[Tensor | None]

# A subclass that has a `forward` of its own must be called by itself.
_PLAIN_FORWARDS = (Embedding.forward, EmbeddingBag.forward)


class EmbeddingCollection(nn.Module):
    """Makes tables share one cache and one folder.

        tables = EmbeddingCollection(
            {"user": Embedding(None, 32), "history": EmbeddingBag(None, 32)}, cache="1GiB"
        )
        found = tables({"user": users, "history": (items, offsets)})

    The cache gives its room to the rows that are used most, whichever tables they are in. Each
    table becomes a child of the collection, and can still be called alone, as `tables["user"]`.

    Args:
        tables: A dictionary or a list of tables that have no `cache` or `folder` of their own.
        cache: As for `Embedding`, in total.
        folder: As for `Embedding`.
    """

    def __init__(
        self,
        tables: Mapping[str, Embedding | EmbeddingBag] | Sequence[Embedding | EmbeddingBag],
        *,
        cache: Cache = None,
        folder: Folder = None,
    ) -> None:
        super().__init__()
        named = (
            dict(tables)
            if isinstance(tables, Mapping)
            else {str(number): table for number, table in enumerate(tables)}
        )
        if len(set(named.values())) < len(named):
            raise InvalidArgumentError("a collection takes each table once; call a table twice")
        for name, table in named.items():
            if not isinstance(table, Table):
                raise TypeError(f"'{name}' is a {type(table).__name__}, not a Larder table")
            own = table._storage
            if own.cache is not None or own.folder is not None or len(own.descriptions) > 1:
                raise InvalidArgumentError(
                    f"table '{name}' already has a cache, a folder or a collection"
                )
            self.add_module(name, table)
        storage = Storage(
            [table._storage.descriptions[0]._replace(name=name) for name, table in named.items()],
            cache,
            folder,
        )
        storage.tables.load([(table._storage.tables, 0) for table in named.values()])
        for index, table in enumerate(named.values()):
            table._attach(storage, index)
            table.anchor.grad = None

    @overload
    def forward(self, inputs: Mapping[str, Input]) -> dict[str, Tensor]: ...

    @overload
    def forward(self, inputs: Sequence[Input]) -> list[Tensor]: ...

    def forward(
        self, inputs: Mapping[str, Input] | Sequence[Input]
    ) -> dict[str, Tensor] | list[Tensor]:
        """Looks up a dictionary of inputs for some tables, or a list with an input for each."""
        if isinstance(inputs, Mapping):
            results = self._look_up([self[name] for name in inputs], list(inputs.values()))
            return dict(zip(inputs, results, strict=True))
        if len(inputs) != len(self):
            raise InvalidArgumentError(f"there are {len(inputs)} inputs for {len(self)} tables")
        return self._look_up(list(self._modules.values()), inputs)

    def __getitem__(self, key: str | int) -> Any:
        """Returns the table with this name or position."""
        return list(self._modules.values())[key] if isinstance(key, int) else self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        """Yields the tables' names."""
        return iter(self._modules)

    def _look_up(self, tables: Sequence[Any], inputs: Sequence[Input]) -> list[Tensor]:
        calls = [
            (table, (each,) if isinstance(each, Tensor) else each)
            for table, each in zip(tables, inputs, strict=True)
        ]
        is_plain = all(type(table).forward in _PLAIN_FORWARDS for table in tables)
        if not (is_plain and self._is_intact()):
            return [table(*arguments) for table, arguments in calls]
        return look_up([table._lookup(*arguments) for table, arguments in calls])

    def _is_intact(self) -> bool:
        """False if a table was replaced by another module, as it is during an export."""
        storages = {getattr(table, "_storage", None) for table in self._modules.values()}
        return len(storages) == 1 and None not in storages

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *arguments: Any, **keywords: Any
    ) -> None:
        if self._is_intact():
            load_tables({f"{prefix}{name}.": self[name] for name in self}, state_dict)
        super()._load_from_state_dict(state_dict, prefix, *arguments, **keywords)
