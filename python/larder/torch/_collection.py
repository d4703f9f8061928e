"""Several tables under one budget, which can be looked up in one call."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, overload

from torch import Tensor, nn

from larder.errors import InvalidArgumentError
from larder.torch._embeddings import Embedding, EmbeddingBag
from larder.torch._lookup import look_up
from larder.torch._storage import Cache, Folder, Storage
from larder.torch._table import Table, load_tables
from larder.torch._workers import Group, SharedChecks, workers_of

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
        tables: A dictionary or a list of tables that have no `cache`, `folder` or
            `process_group` of their own.
        cache: As for `Embedding`, in total.
        folder: As for `Embedding`.
        process_group: As for `Embedding`. A call exchanges the rows of all its tables at once.
    """

    def __init__(
        self,
        tables: Mapping[str, Embedding | EmbeddingBag] | Sequence[Embedding | EmbeddingBag],
        *,
        cache: Cache = None,
        folder: Folder = None,
        process_group: Group = None,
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
            if (own.cache, own.folder, own.workers) != (None,) * 3 or len(own.descriptions) > 1:
                raise InvalidArgumentError(
                    f"table '{name}' already has a cache, a folder, a process group or a collection"
                )
            self.add_module(name, table)
        storage = Storage(
            [table._storage.descriptions[0]._replace(name=name) for name, table in named.items()],
            cache,
            folder,
            workers_of(process_group),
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
        storage = self._shared_storage()
        with SharedChecks(None) if storage is None else storage.checks:
            calls = self._calls_for(inputs)
            is_plain = all(type(table).forward in _PLAIN_FORWARDS for table, _ in calls)
            is_joint = is_plain and storage is not None
            lookups = [table._lookup(*arguments) for table, arguments in calls if is_joint]
        if storage is not None and not calls:
            storage.answer_other_ranks()
        results = look_up(lookups) if is_joint else [table(*each) for table, each in calls]
        return dict(zip(inputs, results, strict=True)) if isinstance(inputs, Mapping) else results

    def __getitem__(self, key: str | int) -> Any:
        """Returns the table with this name or position."""
        return list(self._modules.values())[key] if isinstance(key, int) else self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        """Yields the tables' names."""
        return iter(self._modules)

    def _calls_for(
        self, inputs: Mapping[str, Input] | Sequence[Input]
    ) -> list[tuple[Any, Sequence[Tensor | None]]]:
        """Returns each table that has an input, with the arguments of its `forward`."""
        pairs: Iterable[tuple[Any, Input]]
        if isinstance(inputs, Mapping):
            pairs = [(self[name], each) for name, each in inputs.items()]
        elif len(inputs) == len(self):
            pairs = zip(self._modules.values(), inputs, strict=True)
        else:
            raise InvalidArgumentError(f"there are {len(inputs)} inputs for {len(self)} tables")
        return [(table, (each,) if isinstance(each, Tensor) else each) for table, each in pairs]

    def _shared_storage(self) -> Storage | None:
        """None if a table was replaced by another module, as it is during an export."""
        storages = {getattr(table, "_storage", None) for table in self._modules.values()}
        return storages.pop() if len(storages) == 1 else None

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *arguments: Any, **keywords: Any
    ) -> None:
        if self._shared_storage() is not None:
            load_tables({f"{prefix}{name}.": self[name] for name in self}, state_dict)
        super()._load_from_state_dict(state_dict, prefix, *arguments, **keywords)
