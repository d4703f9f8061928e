"""`Store`, which does from Python what `larder-ctl store` does.

The manual's page is docs/reference/python_stores.md.
"""

import functools
import operator
import os
import warnings
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np

from larder import _core
from larder._arrays import as_plain_array
from larder.errors import InvalidArgumentError

Path = str | os.PathLike[str]
RowFormat = Literal["float16", "bfloat16", "int8", "int4"]


@dataclass(frozen=True)
class StoredTable:
    """One table of a generation."""

    name: str
    rows: int
    width: int
    dtype: str
    keyed: bool
    """Whether the table takes any 64-bit ids, and not the numbers of its rows."""
    size: int
    """The bytes of all the rows that a reader sees."""
    upserts: int
    """The rows that the generation replaced or added, if it is an update."""
    deletes: int


@dataclass(frozen=True)
class Generation:
    """One version of a set of tables, as it was when a `Store` returned this description."""

    store_namespace: str
    number: int
    state: Literal["published", "pinned", "unfinished", "damaged", "newer format"]
    kind: Literal["import", "update", "compaction"] | None
    """None if the generation cannot be read, so that only its name and state are known."""
    parent: int | None
    layers: int
    """How many layers of updates a read may have to search."""
    begun: datetime | None
    fingerprint: str | None
    """Identifies the weights that the rows belong to. None for an unowned generation."""
    model: str | None
    """The path that those weights were read from."""
    tables: dict[str, StoredTable]

    def __index__(self) -> int:
        """Lets a generation stand for its number."""
        return self.number

    def __str__(self) -> str:
        return f"{self.store_namespace}/{self.number}"


class Store:
    """One namespace of a store, which holds tables in numbered generations.

        store = Store("rocksdb:rows")
        store.import_arrays({"items": {"keys": ids, "rows": vectors}, "hours": matrix})
        store.update({"items": {"keys": new_ids, "rows": new_vectors, "delete": gone}})

    A generation is published whole or not at all, also after Ctrl-C. Any number of threads may use
    a store, but a namespace has one writer at a time. A forked child must make its own `Store`.
    """

    def __init__(
        self,
        uri: str,
        store_namespace: str = "default",
        *,
        create: bool = False,
        store_timeout_ms: int | None = None,
    ) -> None:
        """Opens `rocksdb:DIR`, `valkey://HOST:PORT` or `valkey+sentinel://HOST:PORT/NAME`.

        `valkeys` in place of `valkey` asks for TLS, and `redis` and `rediss` work too.
        A missing `rocksdb:` store is created by the first import, or at once with `create`.
        """
        if not isinstance(uri, str):
            raise TypeError(f"uri must be a str, such as 'rocksdb:rows', not {uri!r}")
        self._store = _core.store.open(
            os.fsencode(uri), os.getcwdb(), store_namespace, store_timeout_ms, create
        )
        self._uri = os.fsdecode(self._store.uri())
        self._namespace = store_namespace
        self._timeout_ms = store_timeout_ms

    @property
    def uri(self) -> str:
        """The store's URI, with an absolute path."""
        return self._uri

    @property
    def store_namespace(self) -> str:
        """The namespace that the methods work in."""
        return self._namespace

    def import_arrays(
        self,
        tables: Mapping[str, Any],
        *,
        model: Path | None = None,
        allow_non_finite: bool = False,
        allow_missing_tables: bool = False,
        quantize: RowFormat | None = None,
    ) -> Generation:
        """Publishes whole tables as a new generation. Name all of a model's tables in one call.

        Args:
            tables: For each table's name, a matrix of rows for a dense table, or a dictionary with
                "rows" and, for a keyed table, "keys". Each is an array, a file's path, or a list of
                those, one for each shard. Nothing may change the arrays during the call.
            model: The ONNX file whose weights the rows belong to. Without it they are unowned.
            allow_non_finite: Accepts NaN and infinities.
            allow_missing_tables: Lets the import lack tables that the previous generation has.
            quantize: The format to round the rows to. Rows that FBGEMM has quantised need "fused"
                in their dictionary instead, with 8 or 4 for their bits.
        """
        given = _given_tables(tables, ("rows", "keys", "width", "fused", "state"))
        return _announce(
            self._store.import_arrays(
                given, _path(model), allow_non_finite, allow_missing_tables, quantize or ""
            )
        )

    def import_folder(
        self,
        folder: Path,
        *,
        model: Path | None = None,
        allow_non_finite: bool = False,
        allow_missing_tables: bool = False,
        quantize: RowFormat | None = None,
    ) -> Generation:
        """Publishes the tables in a folder that `export` wrote. See `import_arrays`."""
        return _announce(
            self._store.import_folder(
                os.fsencode(folder),
                _path(model),
                allow_non_finite,
                allow_missing_tables,
                quantize or "",
            )
        )

    def import_model(
        self, model: Path, *, config: Path | None = None, quantize: RowFormat | None = None
    ) -> Generation:
        """Publishes the tables of an ONNX file, as a generation that belongs to its weights."""
        return _announce(
            self._store.import_model(os.fsencode(model), _path(config), quantize or "")
        )

    def update(
        self,
        tables: Mapping[str, Mapping[str, Any]],
        *,
        generation: int | Generation | None = None,
        model: Path | None = None,
        allow_non_finite: bool = False,
        quantize: RowFormat | None = None,
    ) -> Generation:
        """Publishes changed rows as a child of an existing generation.

        Args:
            tables: For each table that changes, a dictionary with "rows" and "keys", or "delete"
                with the ids to remove, or all three. They take what `import_arrays` takes.
            generation: The parent. By default it is the newest generation that has the tables.
            model: The ONNX file whose weights the child belongs to, in place of the parent's owner.
            allow_non_finite: Accepts NaN and infinities.
            quantize: Lets rows be rounded for a table of 16-bit floats. Rows for a quantised table
                always are.
        """
        given = _given_tables(tables, ("rows", "keys", "width", "fused", "delete"))
        return _announce(
            self._store.update(
                given, self._number(generation), _path(model), allow_non_finite, quantize or ""
            )
        )

    def compact(self, generation: int | Generation | None = None) -> Generation:
        """Publishes a copy without layers, unless there is one, and returns that copy."""
        return _announce(self._store.compact(self._number(generation)))

    def generations(self, *, all_namespaces: bool = False) -> list[Generation]:
        """Returns the generations, oldest first, including any that are unfinished or damaged."""
        return [generation_from(each) for each in self._store.generations(all_namespaces)]

    def generation(self, generation: int | Generation | None = None) -> Generation:
        """Returns the generation with this number, or else the pinned or the newest."""
        return generation_from(self._store.generation(self._number(generation)))

    def pin(self, generation: int | Generation) -> None:
        """Holds the namespace's readers at a generation, which rolls back the later ones."""
        self._store.pin(self._number(generation))

    def unpin(self) -> None:
        """Lets readers use the newest generation again."""
        self._store.unpin()

    def drop(
        self, generation: int | Generation | None = None, *, keep_newest: int | None = None
    ) -> list[int]:
        """Removes one generation, or all but the newest of each owner and set of tables.

        Returns the numbers of the generations that were removed. Warns if later generations still
        carry the rows of `generation`.
        """
        if generation is None and keep_newest is not None:
            return self._store.drop_all_but(operator.index(keep_newest))
        if generation is None or keep_newest is not None:
            raise InvalidArgumentError("name what to drop with either generation or keep_newest")
        number = self._number(generation)
        if carriers := self._store.drop(number):
            message = f"the rows of {self._namespace}/{number} are still carried by {carriers}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return [number]

    def export(
        self,
        folder: Path,
        *,
        generation: int | Generation | None = None,
        format: Literal["npy", "parquet"] = "npy",
    ) -> Generation:
        """Writes a generation's tables into a new or empty folder, and returns which it was.

        The default is the pinned generation, or else the newest.
        """
        number = self._number(generation)
        return generation_from(self._store.export(os.fsencode(folder), number, format))

    def export_arrays(
        self, tables: Sequence[str] | None = None, *, generation: int | Generation | None = None
    ) -> dict[str, dict[str, Any]]:
        """Reads the named tables, or all, into memory, in the form that `import_arrays` takes.

        Each table has "rows". A keyed table also has "keys", as int64 and in no particular order.
        """
        if isinstance(tables, str):
            raise TypeError(f"tables must be a list, as in [{tables!r}]")
        names = None if tables is None else list(tables)
        return self._store.export_arrays(names, self._number(generation))

    def _number(self, generation: int | Generation | None) -> int:
        """Each namespace counts its own generations. The number 0 chooses the default."""
        if isinstance(generation, Generation) and generation.store_namespace != self._namespace:
            raise InvalidArgumentError(
                f"generation {generation} is not in this Store's namespace, {self._namespace!r}"
            )
        return 0 if generation is None else operator.index(generation)

    def __repr__(self) -> str:
        return f"Store({self._uri!r}, {self._namespace!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        reopen = functools.partial(type(self), store_timeout_ms=self._timeout_ms)
        return reopen, (self._uri, self._namespace)


def generation_from(fields: dict[str, Any]) -> Generation:
    """Converts what the extension module says about a generation."""
    begun = None if fields["begun"] is None else datetime.fromtimestamp(fields["begun"], UTC)
    tables = {table["name"]: StoredTable(**table) for table in fields["tables"]}
    return Generation(**fields | {"begun": begun, "tables": tables})


def _announce(published: tuple[dict[str, Any], list[str]]) -> Generation:
    fields, messages = published
    for message in messages:
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return generation_from(fields)


def _path(path: Path | None) -> bytes:
    return b"" if path is None else os.fsencode(path)


def _given_tables(tables: Mapping[str, Any], allowed: Sequence[str]) -> list[dict[str, Any]]:
    if not isinstance(tables, Mapping):
        raise TypeError(f"tables must be a dictionary by name, not a {type(tables).__name__}")
    return [_given_table(name, value, allowed) for name, value in tables.items()]


def _given_table(name: str, value: Any, allowed: Sequence[str]) -> dict[str, Any]:
    if not isinstance(name, str):
        raise TypeError(f"the name of a table must be a str, not {name!r}")
    if not name:
        raise InvalidArgumentError("the name of a table is empty")
    fields = value if isinstance(value, Mapping) else {"rows": value}
    for field in fields:
        if field not in allowed:
            raise InvalidArgumentError(
                f"table '{name}': {field!r} is not one of {', '.join(map(repr, allowed))}"
            )
    table: dict[str, Any] = {"name": name, "width": operator.index(fields.get("width") or 0)}
    if table["width"] < 0:
        raise InvalidArgumentError(f"table '{name}': width must be positive")
    table["fused"] = fields.get("fused") or 0
    if table["fused"] not in (0, 4, 8):
        raise InvalidArgumentError(f"table '{name}': fused must be 8 or 4")
    for field, rank in {"rows": 2, "keys": 1, "state": 2, "delete": 1}.items():
        try:
            table[field] = [_shard(each, rank) for each in _shards(fields.get(field), rank)]
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise InvalidArgumentError(f"table '{name}': {field}: {error}") from None
    if len(table["state"]) > 1:
        raise InvalidArgumentError(f"table '{name}': state must be one matrix for all shards")
    return table


def _shards(value: Any, rank: int) -> Sequence[Any]:
    """Tells a list of shards from a list that spells out one array of this rank."""
    if value is None:
        return []
    if not isinstance(value, list | tuple) or not value:
        return [value]
    are_shards = all(_is_path(each) or getattr(each, "ndim", 0) >= rank for each in value)
    return value if are_shards else [value]


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _shard(value: Any, rank: int) -> Any:
    if _is_path(value):
        return os.fsencode(value)
    if getattr(value, "requires_grad", False):
        value = value.detach()
    if rank == 2:
        return as_plain_array(value, "float32")
    if isinstance(value, list | tuple | Set | range):
        if any(isinstance(key, bool) for key in value):
            raise ValueError("keys are integers, not a mask of booleans")
        return _as_keys([operator.index(key) for key in value])
    return as_plain_array(value, "")


def _as_keys(keys: list[int]) -> Any:
    """Keeps the 64 bits of each key, where NumPy would make floats of signed and unsigned keys."""
    if keys and not -(2**63) <= min(keys) <= max(keys) < 2**64:
        raise ValueError("a key does not fit in 64 bits")
    bits = np.array([key % 2**64 for key in keys], np.uint64)
    return bits.view(np.int64) if keys and min(keys) < 0 else bits
