from collections.abc import Sequence
from typing import Any, TypeAlias

# The fields of a `larder.Generation`.
_Generation: TypeAlias = dict[str, Any]
# A new generation, and the warnings about it.
_Published: TypeAlias = tuple[_Generation, list[str]]
# Each table has a name, a width or 0, the bits of fused rows or 0, and a list of arrays or paths
# for each of rows, keys, state and delete.
_Tables: TypeAlias = list[dict[str, Any]]

# An empty path or format means none, and a generation's number 0 means the default.
class Store:
    def uri(self) -> bytes: ...
    def import_arrays(
        self,
        tables: _Tables,
        model: bytes,
        allow_non_finite: bool,
        allow_missing_tables: bool,
        quantize: str,
        /,
    ) -> _Published: ...
    def import_folder(
        self,
        folder: bytes,
        model: bytes,
        allow_non_finite: bool,
        allow_missing_tables: bool,
        quantize: str,
        /,
    ) -> _Published: ...
    def import_model(self, model: bytes, config: bytes, quantize: str, /) -> _Published: ...
    def update(
        self, tables: _Tables, parent: int, model: bytes, allow_non_finite: bool, quantize: str, /
    ) -> _Published: ...
    def compact(self, number: int, /) -> _Published: ...
    def generations(self, all_namespaces: bool, /) -> list[_Generation]: ...
    def generation(self, number: int, /) -> _Generation: ...
    def pin(self, number: int, /) -> None: ...
    def unpin(self) -> None: ...
    # Returns the names of the generations that still carry the dropped rows.
    def drop(self, number: int, /) -> str: ...
    def drop_all_but(self, keep: int, /) -> list[int]: ...
    def export(self, folder: bytes, number: int, format: str, /) -> _Generation: ...
    def export_arrays(
        self, names: Sequence[str] | None, number: int
    ) -> dict[str, dict[str, Any]]: ...

def open(
    uri: bytes, folder: bytes, store_namespace: str, timeout_ms: int | None, create: bool
) -> Store: ...
