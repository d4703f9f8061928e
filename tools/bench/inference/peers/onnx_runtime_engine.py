"""ONNX Runtime as an engine of worker.py, with all its graph optimisations on."""

import functools
from collections.abc import Callable
from typing import Any

import onnxruntime

FATAL_ERRORS_ONLY = 4


class Engine:
    version = onnxruntime.__version__

    def __init__(self, path: str, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = FATAL_ERRORS_ONLY
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.input_names = [each.name for each in self.session.get_inputs()]
        self.output_names = [each.name for each in self.session.get_outputs()]

    def bind(self, inputs: list[Any]) -> Callable[[], Any]:
        # With a binding, the timed call converts nothing from or to Python.
        self.binding = self.session.io_binding()
        for name, array in zip(self.input_names, inputs, strict=True):
            self.binding.bind_cpu_input(name, array)
        for name in self.output_names:
            self.binding.bind_output(name)
        return functools.partial(self.session.run_with_iobinding, self.binding)

    def outputs(self, _: Any) -> list[Any]:
        return self.binding.copy_outputs_to_cpu()
