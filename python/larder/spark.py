"""Scores Spark's data frames, with one session in each Python worker process.

The workers need `larder` and pyarrow. Only they load the model, and never the driver.
"""

import dataclasses
import itertools
import os
import pickle
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import StructField, StructType

from larder import frames
from larder.errors import Error
from larder.session import InferenceSession

__all__ = ["predict"]

# The narrowest of Spark's types that holds every value of each type that Spark lacks.
_SPARK_TYPES = {
    pyarrow.uint8(): pyarrow.int16(),
    pyarrow.uint16(): pyarrow.int32(),
    pyarrow.uint32(): pyarrow.int64(),
    pyarrow.uint64(): pyarrow.decimal128(20, 0),
    pyarrow.float16(): pyarrow.float32(),
    pyarrow.large_string(): pyarrow.string(),
}

# This worker's session, if it has one, by the id of the call to `predict` that it serves.
_sessions: dict[uuid.UUID, InferenceSession] = {}


def predict(
    model: str | os.PathLike[str],
    data: DataFrame,
    *,
    bind: frames.Bindings | None = None,
    keep: frames.Names | None = None,
    batch_size: int | None = None,
    **settings: Any,
) -> DataFrame:
    """Returns a frame with the kept columns of `data`, and then a column for each output.

    The call runs one small Spark job, in which a worker loads the model and checks the columns. The
    rows are scored when an action needs them.

    Args:
        model: An ONNX or pipeline file, at a path that every worker can read. A relative path is
            first looked for among the files of `SparkContext.addFile`.
        data: The rows. Only the columns that the model reads or `keep` names reach the workers.
        bind: As for `InferenceSession.predict`.
        keep: Likewise.
        batch_size: Likewise. A model whose rows are not proved independent needs one.
        **settings: Keyword arguments for each worker's `InferenceSession`. `threads` is by default
            the number of cores that Spark gives to a task.
    """
    reading = dataclasses.replace(frames.Reading.of(bind, keep, batch_size), is_part=True)
    job = _Job(uuid.uuid4(), os.fspath(model), os.path.abspath(model), settings, reading)
    schema = data.schema

    def plan(one_row: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        # Spark ends a worker that leaves its input unread.
        for _ in one_row:
            yield pyarrow.record_batch({"plan": [pickle.dumps(job.plan(schema))]})

    one_task = data.sparkSession.range(1, numPartitions=1)
    outcome = pickle.loads(one_task.mapInArrow(plan, "plan binary").collect()[0].plan)
    if isinstance(outcome, Exception):
        raise outcome
    positions, result_schema = outcome
    names = [schema.fields[position].name for position in positions]

    def score(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        return job.score(batch.rename_columns(names) for batch in batches)

    # Spark cannot refer to a column whose name repeats, and misreads some other names.
    numbered = data.toDF(*(f"_{position}" for position in range(len(schema))))
    needed = numbered.select(*(f"_{position}" for position in positions))
    return needed.mapInArrow(score, result_schema)


@dataclasses.dataclass(frozen=True)
class _Job:
    """What a call to `predict` sends to the workers, where all methods run."""

    id: uuid.UUID
    path: str
    absolute_path: str
    settings: dict[str, Any]
    reading: frames.Reading

    def plan(self, schema: StructType) -> tuple[list[int], StructType] | Exception:
        """Returns the positions of the columns to send, and the result's schema.

        An error is returned too, because Spark would retry the task and then hide the error's type.
        """
        try:
            model = self._session()._model
            used = self.reading.columns_in_use(model, schema.fieldNames())
            columns = [
                (field.name, to_arrow_type(field.dataType) if i in used else pyarrow.null())
                for i, field in enumerate(schema.fields)
            ]
            empty = pyarrow.RecordBatchReader.from_batches(pyarrow.schema(columns), [])
            scorer = self.reading.open(model, empty.__arrow_c_stream__())
        except (Error, TypeError) as error:
            return error
        fields = [schema.fields[position] for position in scorer.kept]
        for output in list(pyarrow.schema(scorer))[len(fields) :]:
            fields.append(StructField(output.name, from_arrow_type(_for_spark(output.type))))
        return sorted(used.union(scorer.kept)), StructType(fields)

    def score(self, batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        """Scores one partition."""
        first = next(batches, None)
        if first is None:
            return
        rows = pyarrow.RecordBatchReader.from_batches(
            first.schema, itertools.chain([first], batches)
        )
        name = f"partition {TaskContext.get().partitionId()}"
        reading = dataclasses.replace(self.reading, name=name)
        kept = len(reading.keep)
        for scores in frames.predict_reader(self._session()._model, rows, reading):
            outputs = [column.cast(_for_spark(column.type)) for column in scores.columns[kept:]]
            yield pyarrow.record_batch(scores.columns[:kept] + outputs, scores.schema.names)

    def _session(self) -> InferenceSession:
        # Each call loads anew, since the files or the store's generation may have changed.
        if self.id not in _sessions:
            _sessions.clear()
            settings = {"threads": TaskContext.get().cpus()} | self.settings
            _sessions[self.id] = InferenceSession(self._find_model(), **settings)
        return _sessions[self.id]

    def _find_model(self) -> str:
        from pyspark import SparkFiles

        added = SparkFiles.get(self.path)
        return added if os.path.exists(added) else self.absolute_path


def _for_spark(arrow_type: pyarrow.DataType) -> pyarrow.DataType:
    if pyarrow.types.is_fixed_size_list(arrow_type) or pyarrow.types.is_large_list(arrow_type):
        return pyarrow.list_(_for_spark(arrow_type.value_type))
    return _SPARK_TYPES.get(arrow_type, arrow_type)
