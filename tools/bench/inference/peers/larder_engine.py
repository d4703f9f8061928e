"""Larder's Python package as an engine of worker.py. The whole of `run` is timed."""

import functools
from collections.abc import Callable
from typing import Any

import larder


class Engine:
    version = larder.__version__

    def __init__(self, path: str, threads: int) -> None:
        self.session = larder.InferenceSession(path, threads=threads)
        self.session.wait_until_warm()
        self.input_names = [each.name for each in self.session.get_inputs()]

    def bind(self, inputs: list[Any]) -> Callable[[], Any]:
        feed = dict(zip(self.input_names, inputs, strict=True))
        return functools.partial(self.session.run, None, feed)

    def outputs(self, result: Any) -> list[Any]:
        return result
