"""Passes pandas' frames to and from the extension module.

pandas' own Arrow export needs pyarrow, and fails on any column that pyarrow cannot convert.
"""

import itertools
from typing import Any

import numpy as np

from larder import _core
from larder.errors import Error, InvalidArgumentError

_LISTS = (list, tuple, np.ndarray)
# Deeper lists fit no tensor, and a list may contain itself.
_MAX_DEPTH = 8


def names_in(frame: Any) -> list[str]:
    """Returns the names of the columns, and then of the index's levels that count as columns."""
    names = [str(name) for name in [*frame.columns, *_named_levels(frame)]]
    # Arrow's names are C strings in UTF-8.
    return [name.encode(errors="backslashreplace").decode().replace("\0", "\\0") for name in names]


def stream_of(frame: Any, used: set[int], frame_name: str) -> object:
    """Returns the frame as an Arrow stream's capsule. Unused columns give only their names."""
    columns = []
    for position, name in enumerate(names_in(frame)):
        column = _core.frames.Column.of_nulls(len(frame))
        try:
            if position in used:
                column = _column_of(_series_at(frame, position), depth=0)
        except (Error, TypeError, ValueError) as error:
            raise InvalidArgumentError(f"{frame_name}: column {name!r}: {error}") from None
        columns.append((name, column))
    return _core.frames.stream_of_columns(columns, len(frame))


def frame_of_scores(scorer: "_core.frames.Scorer", frame: Any) -> Any:
    """Scores all rows, and returns them with the kept columns and the index of `frame`."""
    import pandas

    batches = scorer.score_all()
    columns = [_series_at(frame, position) for position in scorer.kept]
    for position in range(len(columns), len(scorer.names)):
        parts = [_cells_of(batch.to_numpy(position)) for batch in batches]
        values = np.concatenate([scorer.empty_column(position), *parts])
        columns.append(pandas.Series(values, name=scorer.names[position], copy=False))
    # Joining by the index would fail if its labels repeat.
    scores = pandas.concat([column.reset_index(drop=True) for column in columns], axis=1)
    scores.index = frame.index
    return scores


def _named_levels(frame: Any) -> list[Any]:
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def _series_at(frame: Any, position: int) -> Any:
    if position < len(frame.columns):
        return frame.iloc[:, position]
    level = _named_levels(frame)[position - len(frame.columns)]
    return frame.index.get_level_values(level).to_series()


def _column_of(series: Any, depth: int) -> "_core.frames.Column":
    is_null = series.isna().to_numpy()
    if is_null.all():
        return _core.frames.Column.of_nulls(len(series))
    # Missing values would turn integers into floats or objects.
    present = (series[~is_null] if is_null.any() else series).to_numpy()
    if present.dtype == object and isinstance(present[0], _LISTS):
        return _column_of_lists(present, is_null, depth)
    if present.dtype == object:
        present = _series_of(present).infer_objects().to_numpy()
    if present.dtype == object and not isinstance(present[0], str | bytes):
        raise ValueError(
            f"holds objects of type {type(present[0]).__name__}, or of several types; "
            "cast it to integers, floats, booleans, strings or lists of those"
        )
    if len(present) == len(is_null):
        return _core.frames.Column.of_values(present, is_null)
    values = np.full(len(is_null), present[0], present.dtype)
    values[~is_null] = present
    return _core.frames.Column.of_values(values, is_null)


def _column_of_lists(lists: Any, is_null: Any, depth: int) -> "_core.frames.Column":
    kinds = set(map(type, lists))
    if depth == _MAX_DEPTH or not all(issubclass(kind, _LISTS) for kind in kinds):
        raise ValueError("holds lists of different depths, or both lists and single values")
    lengths = np.zeros(len(is_null) + 1, np.int64)
    lengths[1:][~is_null] = np.fromiter(map(len, lists), np.int64)
    # Joining arrays of different types could round their integers.
    if kinds == {np.ndarray} and len({(each.dtype, each.ndim) for each in lists}) == 1:
        items = _cells_of(np.concatenate(lists))
    else:
        items = np.fromiter(itertools.chain.from_iterable(lists), object)
    column = _column_of(_series_of(items), depth + 1)
    return _core.frames.Column.of_lists(column, lengths.cumsum(), is_null)


def _series_of(values: Any) -> Any:
    import pandas

    return pandas.Series(values, dtype=object if values.dtype == object else None, copy=False)


def _cells_of(array: Any) -> Any:
    """Returns a vector with an element for each row of the array."""
    return array if array.ndim == 1 else np.fromiter(array, object, len(array))
