"""OpenVINO as an engine of worker.py, in float32 and set up for the latency of one request."""

import functools
from collections.abc import Callable
from typing import Any

import openvino

# The default is bfloat16, on processors that have it. The precision suite clears this to get that.
SETTINGS: dict[str, Any] = {"INFERENCE_PRECISION_HINT": "f32"}


class Engine:
    version = openvino.__version__.split("-")[0]

    def __init__(self, path: str, threads: int) -> None:
        settings = SETTINGS | {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        self.request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()

    def bind(self, inputs: list[Any]) -> Callable[[], Any]:
        for position, array in enumerate(inputs):
            self.request.set_input_tensor(position, openvino.Tensor(array, shared_memory=True))
        # The native method, without the Python wrapper's conversions. Its arguments say that there
        # are no further inputs, and that outputs are neither copied nor decoded.
        native: Any = super(openvino.InferRequest, self.request)
        return functools.partial(native.infer, {}, True, False)

    def outputs(self, _: Any) -> list[Any]:
        return [tensor.data.copy() for tensor in self.request.output_tensors]
