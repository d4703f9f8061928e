"""`export`, which turns a model with Larder's tables into a folder that can be served."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn

from larder._core import model_folder
from larder.errors import InvalidArgumentError
from larder.session import InferenceSession
from larder.store import Generation, generation_from
from larder.torch._axes import DefaultAxes, flat_shapes
from larder.torch._example import Example, FlatModel, outputs_of
from larder.torch._rank_zero import on_rank_zero
from larder.torch._stand_ins import Recorder
from larder.torch._trials import compare, make_trials
from larder.torch._walk import named_tables, swapped

# An ONNX file cannot exceed 2 GiB.
_LARGEST_SINGLE_FILE = 2**30


def export(
    model: nn.Module,
    args: Any,
    folder: str | os.PathLike[str],
    *,
    kwargs: Mapping[str, Any] | None = None,
    unknown_ids: Literal["random", "zeros", "error"] = "random",
    check: bool = True,
    **options: Any,
) -> Generation:
    """Writes model.onnx, larder.txtpb and the tables' rows into `folder`, ready to be served.

    The model is exported in eval mode. Its tables are streamed into a new generation of the store
    `folder/rows`, which only this export's model reads. So the folder may be written again while it
    is served. Do not train the model during the call.

    If the tables are sharded, all ranks call it. Rank 0 writes the folder, from its own arguments
    and dense weights, and the other ranks send it their rows.

    Args:
        model: A module with Larder's tables.
        args: Example arguments of `forward`: a tuple, or a single argument. Each tensor becomes an
            input that is named after its parameter, and whose batch size and bag lengths may vary.
        folder: It is created if it is missing.
        kwargs: Example keyword arguments of `forward`.
        unknown_ids: What a keyed table gives for an id that was never trained: the same "random"
            row as in PyTorch, "zeros", or an "error".
        check: Whether to compare the served scores with the model's, on the example and on a larger
            batch, before anything in the folder is replaced.
        options: Passed to `torch.onnx.export`.

    Returns:
        The generation that holds the rows.
    """
    return on_rank_zero(
        model, lambda: _export(model, args, folder, kwargs, unknown_ids, check, options)
    )


def _export(
    model: nn.Module,
    args: Any,
    folder: str | os.PathLike[str],
    kwargs: Mapping[str, Any] | None,
    unknown_ids: Literal["random", "zeros", "error"],
    check: bool,
    options: Mapping[str, Any],
) -> Generation:
    # Only programs that export need the package onnx.
    import onnx

    from larder.torch._onnx_lookups import define_lookups, stand_in_name

    if unknown_ids not in ("random", "zeros", "error"):
        raise InvalidArgumentError(
            f"unknown_ids must be 'random', 'zeros' or 'error', not {unknown_ids!r}"
        )
    if not options.get("export_params", True):
        raise InvalidArgumentError("a model cannot be served with export_params=False")
    tables = {name or "table": table for name, table in named_tables(model).items()}
    example = Example(model, args, kwargs)
    recorder = Recorder()
    os.makedirs(folder, exist_ok=True)
    with _in_eval_mode(model), tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as staged:
        traced = Path(staged, "traced", "model.onnx")
        traced.parent.mkdir()
        stand_ins = {table: recorder.stand_in(name, table) for name, table in tables.items()}
        with swapped(model, stand_ins) as hollow:
            axes = _trace(hollow, example, recorder, traced, dict(options))
            exported = onnx.load(traced)
            if axes is not None:
                axes.settle(exported.graph, hollow)
        used = define_lookups(exported, recorder.node_types)
        if not used:
            raise InvalidArgumentError("the model reads no Larder table; use torch.onnx.export")
        trials = make_trials(model, example, recorder.calls, exported.graph) if check else []
        size = sum(file.stat().st_size for file in traced.parent.iterdir())
        path = Path(staged, "model.onnx")
        onnx.save(
            exported,
            path,
            save_as_external_data=options.get("external_data") or size > _LARGEST_SINGLE_FILE,
            # With a name of its own, the file can never be paired with another export's graph.
            location=f"model-{uuid.uuid4().hex}.data",
        )
        del exported
        places = [
            (stand_in_name(name), name, table._storage.tables, table._index)
            for name, table in tables.items()
            if name in used
        ]
        draft = model_folder.begin(os.fsencode(staged), places, os.fsencode(folder))
        with contextlib.closing(draft):
            # A small cache keeps the tables out of memory.
            compare(InferenceSession(path, device_cache="16MiB", cache_dir="off"), trials)
            return generation_from(draft.commit(unknown_ids))


@contextlib.contextmanager
def _in_eval_mode(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        yield
    finally:
        for module, training in modes:
            module.training = training


def _trace(
    model: nn.Module, example: Example, recorder: Recorder, path: Path, options: dict[str, Any]
) -> DefaultAxes | None:
    """Runs PyTorch's exporter. Returns the default axes, unless the caller chose others."""
    with torch.no_grad():
        outputs = outputs_of(example.call(model, example.tensors))
    if not outputs:
        raise InvalidArgumentError("the model must return a tensor, or a tuple or dict of tensors")
    example.names = _renamed(example.names, options.get("input_names"), "input_names")
    defaults = [f"output_{name}" if name in example.names else name for name in outputs]
    output_names = _renamed(defaults, options.get("output_names"), "output_names")
    if len({*example.names, *output_names}) < len(example.names) + len(output_names):
        raise InvalidArgumentError(f"names repeat among {example.names} and {output_names}")
    options.update(input_names=example.names, output_names=output_names)
    options.setdefault("verbose", False)
    is_dynamo = options.setdefault("dynamo", True)

    axes = None
    if options.get("dynamic_shapes") is not None:
        options["dynamic_shapes"] = (tuple(example.flatten_shapes(options["dynamic_shapes"])),)
    elif options.get("dynamic_axes") is None:
        axes = DefaultAxes(example, recorder.calls, list(outputs.values()), is_dynamo)
        options.update(axes.options())
    elif is_dynamo:
        # PyTorch's own conversion cannot follow the flat arguments.
        options["dynamic_shapes"] = flat_shapes(options.pop("dynamic_axes"), example.names)
    try:
        torch.onnx.export(FlatModel(model, example).eval(), example.tensors, str(path), **options)
    except torch.onnx.OnnxExporterError as error:
        if is_dynamo:
            error.add_note("Some models, such as recurrent ones, export only with dynamo=False.")
        raise
    return axes


def _renamed(defaults: list[str], given: Sequence[str] | None, option: str) -> list[str]:
    names = list(given or ())
    if len(names) > len(defaults):
        raise InvalidArgumentError(f"{option} has {len(names)} names for {len(defaults)} tensors")
    return names + defaults[len(names) :]
