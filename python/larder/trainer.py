"""`Trainer`, which trains an ONNX model on data frames."""

import os
import pathlib
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, Self

from larder import _core, frames
from larder.errors import InvalidArgumentError
from larder.session import Path

# A column for each task, where None stands for no column, or one column for all.
Columns = str | Sequence[str | None] | None


class Trainer:
    """A model in training, with its own threads and row cache.

    It takes one call at a time. A forked child must make its own.
    """

    def __init__(
        self,
        model: Path,
        output: Path,
        *,
        label: Columns = None,
        loss: frames.Names = "bce",
        task_weights: Sequence[float] | None = None,
        task_outputs: frames.Names | None = None,
        sample_weight: Columns = None,
        optimizer: str = "adam",
        learning_rate: float | None = None,
        table_optimizer: str | None = None,
        table_learning_rate: float | None = None,
        weight_decay: float = 0,
        clip_norm: float | None = None,
        batch_size: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        shuffle_buffer: str | int = "32MiB",
        trainable: frames.Names | None = None,
        padding_rows: Mapping[str, int] | None = None,
        scoring_model: Path | None = None,
        publish: bool = False,
        checkpoint_steps: int = 0,
        allow_changes: bool = False,
        device: str = "cpu",
        threads: int | None = None,
        device_cache: str | int = "auto",
        host_cache: str | int = "auto",
        work_memory: str | int = "auto",
        direct_io: bool = False,
        config: Path | None = None,
        store: str | None = None,
        store_namespace: str | None = None,
        generation: int | None = None,
        store_timeout_ms: int | None = None,
        cache_dir: Path | None = None,
    ) -> None:
        """Loads an ONNX file, and resumes from the checkpoint in the folder `output`, if any.

        The keyword arguments are the flags of the same names of `larder-train`. A list has an item
        for each task, and an empty `padding_rows` means that no table has a padding row.
        """
        padding = [f"{table}={row}" for table, row in (padding_rows or {}).items()]
        settings = {
            "label": _for_each_task("label", label),
            "loss": _for_each_task("loss", loss),
            "task_weights": _for_each_task("task_weights", task_weights),
            "task_outputs": _for_each_task("task_outputs", task_outputs),
            "sample_weight": _for_each_task("sample_weight", sample_weight),
            "optimizer": optimizer,
            "learning_rate": learning_rate,
            "table_optimizer": table_optimizer,
            "table_learning_rate": table_learning_rate,
            "weight_decay": weight_decay,
            "clip_norm": clip_norm,
            "batch_size": batch_size,
            "shuffle": shuffle,
            "seed": seed,
            "shuffle_buffer": str(shuffle_buffer),
            "trainable": None if trainable is None else frames.listed(trainable) or ["-*"],
            "padding_rows": None if padding_rows is None else padding or ["none"],
            "scoring_model": scoring_model and os.path.abspath(scoring_model),
            "publish": publish,
            "checkpoint_steps": checkpoint_steps,
            "allow_changes": allow_changes,
            "device": device,
            "threads": threads,
            "device_cache": device_cache,
            "host_cache": host_cache,
            "work_memory": work_memory,
            "direct_io": direct_io,
            "config": config and os.path.abspath(config),
            "store": store,
            "store_namespace": store_namespace,
            "generation": generation,
            "store_timeout_ms": store_timeout_ms,
            "cache_dir": cache_dir and os.fspath(cache_dir),
        }
        # The folder is used again and again, and the working directory may change meanwhile.
        self._output = pathlib.Path(output).absolute()
        self._filled = _core.frames.FillCounter()
        self._session = _core.training.Session(
            os.fsencode(os.path.abspath(model)),
            os.fsencode(self._output),
            {name: value for name, value in settings.items() if value is not None},
        )

    def fit(
        self,
        data: Any,
        *,
        epochs: int = 1,
        bind: frames.Bindings | None = None,
        fill: frames.Fills | None = None,
        hex: frames.Names | None = None,
    ) -> list[float]:
        """Trains on a table's rows, and returns each epoch's mean loss.

        The arguments are those of `InferenceSession.predict`. Each epoch starts from the table's
        first row, and ends with a checkpoint. A frame's cells are checked before the first step. A
        stream is read in bounded memory and only once, so it takes one epoch, and an error in it
        leaves the steps before the error in place.
        """
        reading = frames.Reading.of(bind, None, None).with_cells(fill, hex, self._filled)
        if epochs < 1:
            raise InvalidArgumentError("epochs must be at least 1")
        if frames.is_in_memory(data):
            self._session.check(self._rows(data, reading, counts_fills=False))
        elif epochs > 1:
            raise InvalidArgumentError("a stream can be read only once; call fit for each epoch")
        return [
            self._session.train_epoch(self._rows(data, reading, counts_fills=epoch == 0))
            for epoch in range(epochs)
        ]

    def evaluate(
        self,
        data: Any,
        *,
        bind: frames.Bindings | None = None,
        fill: frames.Fills | None = None,
        hex: frames.Names | None = None,
    ) -> dict[str, dict[str, float]]:
        """Returns each task's figures on a table, by the name of its label or else its output.

        They are `rows`, `loss`, `auc` if the labels are 0 and 1, and `recall@1`, `recall@10` and
        `mrr` under a softmax loss.
        """
        reading = frames.Reading.of(bind, None, None).with_cells(fill, hex, self._filled)
        return self._session.evaluate(self._rows(data, reading, counts_fills=True))

    def export(self) -> pathlib.Path:
        """Writes the trained model into the output folder, and returns the model's path."""
        self._session.export()
        return self._output / "model.onnx"

    @property
    def steps(self) -> int:
        """The number of optimizer steps so far, with those before the checkpoint."""
        return self._session.steps()

    def trained_weights(self) -> list[str]:
        """Returns the names of the weights that train."""
        return [name for name, reason in self._session.frozen_because().items() if not reason]

    def frozen_weights(self) -> dict[str, str]:
        """Returns why each of the other floating-point weights does not train."""
        return {name: reason for name, reason in self._session.frozen_because().items() if reason}

    def filled_cells(self) -> dict[str, int]:
        """Returns how many cells of each column `fit` and `evaluate` have filled."""
        return self._filled.by_column()

    def close(self) -> None:
        """Frees the memory, and lets another trainer open the output folder."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _rows(
        self, data: Any, reading: frames.Reading, *, counts_fills: bool
    ) -> "_core.training.Rows":
        stream = frames.stream_of(
            data, lambda names: self._session.columns_in_use(names, reading.bind), reading.name
        )
        filled = reading.filled if counts_fills else None
        return _core.training.Rows(
            stream, reading.name, reading.bind, reading.fill, reading.hex, filled
        )


def _for_each_task(name: str, items: object) -> list[str]:
    if isinstance(items, Set | Mapping):
        raise TypeError(f"{name} must be a list in the order of the tasks")
    if isinstance(items, str) or not isinstance(items, Iterable):
        return [] if items is None else [str(items)]
    return ["" if item is None else str(item) for item in items]
