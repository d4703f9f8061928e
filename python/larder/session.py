"""`InferenceSession`, which scores an ONNX model with ONNX Runtime's interface."""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from larder import _core, frames, options
from larder.descriptions import GenerationInUse, ModelMetadata, NodeArg, TableStats
from larder.errors import Error, InvalidArgumentError
from larder.store import Generation

Path = str | os.PathLike[str]


class InferenceSession:
    """A loaded model, with its own threads and row cache.

    Any number of threads may use a session at once. A forked child must make its own.
    """

    def __init__(
        self,
        path_or_bytes: Path | bytes,
        sess_options: options.SessionOptions | None = None,
        providers: Sequence[options.Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        device: str | None = None,
        threads: int | None = None,
        precision: str = "float32",
        device_cache: str | int = "auto",
        host_cache: str | int = "auto",
        work_memory: str | int = "auto",
        direct_io: bool = False,
        config: Path | None = None,
        store: str | None = None,
        store_namespace: str | None = None,
        generation: int | Generation | None = None,
        store_timeout_ms: int | None = None,
        follow_updates: bool = False,
        cache_dir: Path | None = None,
        explain_miss: bool = False,
        optimize: bool | None = None,
        fallback: bool = True,
    ) -> None:
        """Loads an ONNX file, a pipeline file, or the bytes of an ONNX file.

        The first four arguments are ONNX Runtime's. The others are the flags of the same names that
        Larder's binaries share, and `follow_updates`, which allows `refresh`. A size is a
        number of bytes, or text such as "2GiB" or "10%".
        """
        self._options = sess_options or options.SessionOptions()
        self._filled = _core.frames.FillCounter()
        if isinstance(generation, Generation):
            if store_namespace not in (None, generation.store_namespace):
                raise InvalidArgumentError(f"generation {generation} is not in {store_namespace!r}")
            store_namespace, generation = generation.store_namespace, generation.number
        given = {
            "device": device,
            "threads": threads,
            "precision": precision,
            "device_cache": device_cache,
            "host_cache": host_cache,
            "work_memory": work_memory,
            "direct_io": direct_io,
            "config": config and os.fspath(config),
            "store": store,
            "store_namespace": store_namespace,
            "generation": generation,
            "store_timeout_ms": store_timeout_ms,
            "follow_updates": follow_updates,
            "cache_dir": cache_dir and os.fspath(cache_dir),
            "explain_miss": explain_miss,
            "optimize": optimize,
            "fallback": fallback,
        }
        settings: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None
        }
        implied = options.settings_of(self._options)
        if providers:
            implied["device"] = options.device_of(providers, provider_options)
        for name, value in implied.items():
            if settings.setdefault(name, value) != value:
                raise InvalidArgumentError(
                    f"{name} is {settings[name]!r}, but sess_options or providers ask for {value!r}"
                )

        self._providers = options.providers_of(settings.get("device", "cpu"))
        self._trace = _core.scoring.Trace() if self._options.enable_profiling else None
        with _as_file(path_or_bytes) as path:
            loaded = _core.scoring.load(os.fsencode(path), settings, self._trace)
        self._model, self._description, outcome, reason = loaded
        if explain_miss:
            print(f"compile cache {outcome}{reason and ': '}{reason}", file=sys.stderr)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: options.RunOptions | None = None,
    ) -> list[Any]:
        """Scores one batch, and returns the named outputs, or all outputs, as NumPy arrays.

        An input is a NumPy array or a DLPack array in host memory, of the model's type, or a list.
        Arrays are not copied, so nothing may change them during the call.
        """
        if isinstance(output_names, str):
            raise TypeError(f"output_names must be a list, as in [{output_names!r}]")
        return self._model.run(
            [] if output_names is None else list(output_names),
            input_feed if type(input_feed) is dict else dict(input_feed),
            None if run_options is None else _stop_flag_of(run_options),
        )

    def predict(
        self,
        data: Any,
        *,
        bind: frames.Bindings | None = None,
        keep: frames.Names | None = None,
        batch_size: int | None = None,
        fill: frames.Fills | None = None,
        hex: frames.Names | None = None,
    ) -> Any:
        """Scores each row of a table, and returns the same kind of table with the outputs.

        A column feeds the input of its name, as for `larder-run`. Other columns are not looked at.
        Columns are mostly not copied, so nothing may change them until they have been scored.

        Args:
            data: A pandas or Polars frame, a pyarrow table or record batch, or any other object
                with `__arrow_c_stream__`. A `pyarrow.RecordBatchReader` or such an object is scored
                as the result is read, in bounded memory.
            bind: The columns of inputs that have other names, as in
                `{"user_id": "uid", "dense": ["age", "I1..I12"]}`, or the text of `--bind`.
            keep: Columns to copy to the result, before the outputs.
            batch_size: The most rows in a batch, even where splitting could change the scores. By
                default it is 2048 if the rows are proved independent, and otherwise all of them.
            fill: What a null means, as in `{"I1..I13": 0}`, or the text of `--fill`. Any other null
                is an error. `filled_cells` counts them.
            hex: Columns of strings that are hexadecimal ids, as in `"C1..C26"`.
        """
        reading = frames.Reading.of(bind, keep, batch_size).with_cells(fill, hex, self._filled)
        return frames.predict(self._model, data, reading)

    def filled_cells(self) -> dict[str, int]:
        """Returns how many cells of each column `predict` has filled in this session."""
        return self._filled.by_column()

    def prefetch(self, input_feed: Mapping[str, Any]) -> None:
        """Starts fetching the table rows that a later `run` on these inputs will need."""
        self._model.prefetch(dict(input_feed))

    def tables(self) -> list[TableStats]:
        """Returns the model's embedding tables, with their lookups and cache hits so far."""
        return [TableStats(**table) for table in self._model.tables()]

    def generations(self) -> list[GenerationInUse]:
        """Returns the generations that the model reads, if its rows come from stores."""
        return [GenerationInUse(**each) for each in self._model.generations()]

    def refresh(self) -> bool:
        """Moves to the generations that a new session would read, and returns whether it moved.

        The session must have been made with `follow_updates=True`.
        """
        return self._model.refresh()

    def wait_until_warm(self) -> None:
        """Waits for the copying of resident tables into memory, and for prefetches."""
        self._model.wait_until_warm()

    def get_inputs(self) -> list[NodeArg]:
        """Returns the inputs that every call must feed."""
        return self._describe("inputs")

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Returns the inputs that a call may feed, since the model has defaults for them."""
        return self._describe("optional_inputs")

    def get_outputs(self) -> list[NodeArg]:
        """Returns the outputs, in the order in which `run` gives them by default."""
        return self._describe("outputs")

    def get_modelmeta(self) -> ModelMetadata:
        """Returns what the model's file says about itself. It is empty for a pipeline."""
        return ModelMetadata(**self._description["metadata"])

    def get_providers(self) -> list[str]:
        """Returns ONNX Runtime's names for the devices that run the model."""
        return list(self._providers)

    def get_session_options(self) -> options.SessionOptions:
        """Returns the options that the session was made with."""
        return self._options

    def end_profiling(self) -> str:
        """Writes the timeline of `enable_profiling` for Perfetto, and returns the file's name."""
        if self._trace is None:
            return ""
        path = f"{self._options.profile_file_prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.json"
        with open(path, "w", encoding="utf-8") as file:
            file.write(self._trace.format())
        return path

    def _describe(self, role: str) -> list[NodeArg]:
        return [
            NodeArg(each["name"], each["type"], list(each["shape"]))
            for each in self._description[role]
        ]


@contextlib.contextmanager
def _as_file(path_or_bytes: Path | bytes) -> Iterator[Path]:
    """Larder reads tables from a file. It keeps the file open, so the name need not last."""
    if not isinstance(path_or_bytes, bytes):
        yield path_or_bytes
        return
    with tempfile.TemporaryDirectory(prefix="larder-") as folder:
        path = os.path.join(folder, "model.onnx")
        with open(path, "wb") as file:
            file.write(path_or_bytes)
        yield path


def _stop_flag_of(run_options: options.RunOptions) -> "_core.scoring.StopFlag | None":
    if isinstance(run_options, options.RunOptions):
        return run_options._stop
    # ONNX Runtime's own options cannot be watched while the run goes on.
    if run_options.terminate:
        raise Error("the run was stopped")
    return None
