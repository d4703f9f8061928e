"""Scores batches in one runtime, for larder-bench: python worker.py ENGINE MODEL.onnx THREADS.

ENGINE is the source text of one of the *_engine.py files. Standard input is a socket, which carries
the messages that peer_process.cc describes.
"""

import ctypes
import gc
import signal
import socket
import sys
import time
from collections.abc import Callable
from io import BufferedRWPair
from typing import Any, Protocol

PR_SET_PDEATHSIG = 1


class Engine(Protocol):
    """A model that is loaded in some runtime."""

    version: str

    def bind(self, inputs: list[Any]) -> Callable[[], Any]:
        """Returns the call that scores these arrays. Nothing but that call is timed."""

    def outputs(self, result: Any) -> list[Any]:
        """Turns what the call returned into arrays that later calls leave alone."""


def read_batch(stream: BufferedRWPair) -> list[Any]:
    import numpy as np

    arrays = []
    for _ in range(int(stream.readline())):
        element, *shape = stream.readline().decode().split()
        arrays.append(np.empty([int(size) for size in shape], element))
        stream.readinto(arrays[-1])
    return arrays


def encode_batch(arrays: list[Any]) -> bytes:
    parts = [f"{len(arrays)}\n".encode()]
    for array in arrays:
        parts += [" ".join([array.dtype.name, *map(str, array.shape)]).encode(), b"\n"]
        parts.append(array.tobytes())
    return b"".join(parts)


def score_block(engine: Engine, batches: list[list[Any]], limit: float) -> bytes:
    results: list[tuple[float, list[Any]]] = []
    total = 0.0
    for batch in batches:
        call = engine.bind(batch)
        start = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - start
        results.append((seconds, engine.outputs(result)))
        total += seconds
        if total > limit and len(results) > 1:
            break
    replies = (f"{seconds}\n".encode() + encode_batch(outputs) for seconds, outputs in results)
    return f"ok\n{len(results)}\n".encode() + b"".join(replies)


def failure(error: Exception) -> bytes:
    return " ".join(["failed", *(str(error) or repr(error)).split()]).encode() + b"\n"


def main() -> None:
    # The process is stopped between its turns, so it would not notice that its socket has closed.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    with socket.socket(fileno=0).makefile("rwb") as stream:
        try:
            module: dict[str, Any] = {"__name__": "engine"}
            exec(sys.argv[1], module)
            engine: Engine = module["Engine"](sys.argv[2], int(sys.argv[3]))
        except Exception as error:
            stream.write(failure(error))
            return
        stream.write(f"ok {engine.version}\n".encode())
        stream.flush()
        gc.disable()  # A collection could fall into a timed call.
        while header := stream.readline().split():
            batches = [read_batch(stream) for _ in range(int(header[0]))]
            try:
                stream.write(score_block(engine, batches, float(header[1])))
            except Exception as error:
                stream.write(failure(error))
            stream.flush()


if __name__ == "__main__":
    main()
