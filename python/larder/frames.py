"""Scores tables: pandas and Polars frames, pyarrow's tables, and any other Arrow stream.

The extension module binds the columns and scores the rows. This module only hands it each kind of
table as an Arrow stream, and makes the same kind of table from the scores.
"""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from larder import _core, _pandas
from larder.errors import FailedPreconditionError

Names = str | Sequence[str]
Bindings = str | Mapping[str, Names]
Fills = str | Mapping[str, object]

_KINDS_IN_MEMORY = [
    ("pandas", "DataFrame"),
    ("polars", "DataFrame"),
    ("pyarrow", "Table"),
    ("pyarrow", "RecordBatch"),
]


@dataclasses.dataclass(frozen=True)
class Reading:
    """How a table's columns become batches. The fields are in the extension module's form."""

    bind: "_core.frames.Bind"
    keep: list[str]
    batch_size: int | None
    # What error messages call the table, and whether it is only a part of the user's rows.
    name: str = "data"
    is_part: bool = False
    # The parts of larder-run's --fill and --hex, and what counts the filled cells.
    fill: list[str] = dataclasses.field(default_factory=list)
    hex: list[str] = dataclasses.field(default_factory=list)
    filled: "_core.frames.FillCounter | None" = None

    @classmethod
    def of(cls, bind: Bindings | None, keep: Names | None, batch_size: int | None) -> Self:
        """Takes the arguments of `predict`."""
        if isinstance(bind, str):
            return cls(bind, listed(keep), batch_size)
        if not isinstance(bind, Mapping | None):
            raise TypeError("bind must be a dict from inputs to columns, or text as for larder-run")
        pairs = [(name, listed(columns)) for name, columns in (bind or {}).items()]
        return cls(pairs, listed(keep), batch_size)

    def with_cells(
        self, fill: Fills | None, hex_columns: Names | None, filled: "_core.frames.FillCounter"
    ) -> Self:
        """Takes the arguments of `predict` that say what cells mean."""
        if isinstance(fill, str):
            parts = fill.split(",")
        else:
            parts = [f"{column}={value}" for column, value in (fill or {}).items()]
        return dataclasses.replace(self, fill=parts, hex=listed(hex_columns), filled=filled)

    def columns_in_use(self, model: "_core.scoring.Model", names: list[str]) -> set[int]:
        """Returns the positions of the columns that may feed the model."""
        return _core.frames.columns_in_use(model, names, self.bind)

    def open(self, model: "_core.scoring.Model", stream: object) -> "_core.frames.Scorer":
        """Binds the columns of a stream, which is a capsule, and reads no rows yet."""
        return _core.frames.Scorer(
            model,
            stream,
            self.name,
            self.bind,
            self.keep,
            self.batch_size,
            self.is_part,
            self.fill,
            self.hex,
            self.filled,
        )


class ScoreStream:
    """Scores that are computed as a consumer of Arrow streams reads them. They can be read once."""

    def __init__(
        self,
        scorer: "_core.frames.Scorer",
        next_batch: "Callable[[], _core.frames.RecordBatch | None]",
    ) -> None:
        self._scorer = scorer
        self._next_batch = next_batch
        self._reader: object | None = None

    def __arrow_c_schema__(self) -> object:
        """Returns the columns' names and types as a capsule."""
        return self._scorer.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Returns the record batches as a capsule, in their own schema."""
        reader = object()

        # Some consumers ask for a stream only to see its schema, so only reading claims the rows.
        def next_batch() -> "_core.frames.RecordBatch | None":
            self._reader = self._reader or reader
            if self._reader is not reader:
                raise FailedPreconditionError("these scores have been read already")
            return self._next_batch()

        return self._scorer.stream_of(next_batch)


def predict(model: "_core.scoring.Model", data: Any, reading: Reading) -> Any:
    """Does what `InferenceSession.predict` describes."""
    if _is_a(data, "pyarrow", "RecordBatchReader"):
        return predict_reader(model, data, reading)
    columns_in_use = functools.partial(reading.columns_in_use, model)
    scorer = reading.open(model, stream_of(data, columns_in_use, reading.name))
    if _is_a(data, "pandas", "DataFrame"):
        return _pandas.frame_of_scores(scorer, data)
    if _is_a(data, "polars", "DataFrame"):
        return _polars_frame_of_scores(scorer, data)
    if _is_a(data, "pyarrow", "Table"):
        return sys.modules["pyarrow"].table(_score_now(scorer))
    if _is_a(data, "pyarrow", "RecordBatch"):
        pyarrow = sys.modules["pyarrow"]
        table = pyarrow.table(_score_now(scorer))
        columns = [column.combine_chunks() for column in table.columns]
        return pyarrow.RecordBatch.from_arrays(columns, schema=table.schema)
    return ScoreStream(scorer, scorer.next)


def predict_reader(model: "_core.scoring.Model", reader: Any, reading: Reading) -> Any:
    """Returns a `pyarrow.RecordBatchReader` that reads and scores `reader` as it is read."""
    import pyarrow

    # Only an exception's text could pass through Arrow's C interface, so the exception goes around.
    failures: list[BaseException] = []

    def rows() -> Iterator[Any]:
        try:
            yield from reader
        except GeneratorExit:
            raise
        except BaseException as failure:
            failures.append(failure)
            raise

    source = pyarrow.RecordBatchReader.from_batches(reader.schema, rows())
    scorer = reading.open(model, source.__arrow_c_stream__())

    # Unlike a generator, this keeps failing, so that lost rows never look like the stream's end.
    def next_batch() -> Any:
        try:
            scores = None if failures else scorer.next()
            if not failures:
                return None if scores is None else pyarrow.record_batch(scores)
        except BaseException as failure:
            failures.append(failure)
        raise failures[0]

    return pyarrow.RecordBatchReader.from_batches(pyarrow.schema(scorer), iter(next_batch, None))


def stream_of(data: Any, columns_in_use: Callable[[list[str]], set[int]], name: str) -> object:
    """Returns any kind of table as the capsule of an Arrow stream.

    Not every type can be exported, so a frame's columns that are not in use give only their names.
    """
    if _is_a(data, "pandas", "DataFrame"):
        return _pandas.stream_of(data, columns_in_use(_pandas.names_in(data)), name)
    if _is_a(data, "polars", "DataFrame"):
        polars = sys.modules["polars"]
        used = columns_in_use(data.columns)
        blank = polars.repeat(None, data.height, eager=True)
        columns = enumerate(data.get_columns())
        data = polars.DataFrame(
            [each if i in used else blank.alias(each.name) for i, each in columns]
        )
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "data must be a pandas or Polars DataFrame, or an object with __arrow_c_stream__, "
            f"not {type(data).__name__}; InferenceSession.run takes arrays, and "
            "larder.spark takes Spark's frames"
        )
    return data.__arrow_c_stream__()


def is_in_memory(data: Any) -> bool:
    """Whether the table is of a kind that can be read again and again."""
    return any(_is_a(data, *kind) for kind in _KINDS_IN_MEMORY)


def _polars_frame_of_scores(scorer: "_core.frames.Scorer", frame: Any) -> Any:
    polars, columns = sys.modules["polars"], frame.get_columns()
    outputs = polars.DataFrame(_score_now(scorer)).get_columns()[len(scorer.kept) :]
    return polars.DataFrame([columns[i] for i in scorer.kept] + [out.rechunk() for out in outputs])


def _score_now(scorer: "_core.frames.Scorer") -> ScoreStream:
    return ScoreStream(scorer, functools.partial(next, iter(scorer.score_all()), None))


def _is_a(value: Any, package: str, class_name: str) -> bool:
    """Imports nothing: a value can only be of a class whose package has been imported."""
    return isinstance(value, getattr(sys.modules.get(package), class_name, ()))


def listed(names: Names | None) -> list[str]:
    """Returns one name, or several, as a list. pandas also names columns with numbers."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]
