"""Calls a running server with KServe's Python SDK, for clients_test.py.

kserve_sdk_test.py HTTP_ADDRESS GRPC_ADDRESS < REQUESTS

REQUESTS is a JSON list of [model, inputs, expected outputs], with tensors by their names.
"""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig


def request_for(model, feed, binary):
    inputs = []
    for name, values in feed.items():
        array = np.array(values, np.int64)
        inputs.append(InferInput(name, list(array.shape), "INT64"))
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    return InferRequest(model, inputs, parameters={"binary_data_output": binary})


def check(response, expected):
    outputs = {output.name: output.as_numpy() for output in response.outputs}
    assert outputs.keys() == expected.keys(), outputs
    for name, values in expected.items():
        np.testing.assert_allclose(outputs[name], np.float32(values), 1e-4, 1e-5, strict=True)


async def call_all(url, grpc_address, requests):
    async with (
        InferenceRESTClient(RESTConfig(protocol="v2")) as rest,
        InferenceGRPCClient(grpc_address) as grpc,
    ):
        assert await rest.is_server_live(url) and await rest.is_server_ready(url)
        assert await grpc.is_server_live() and await grpc.is_server_ready()
        assert not await rest.is_model_ready(url, "absent")
        assert not await grpc.is_model_ready("absent")
        for model, feed, expected in requests:
            assert await rest.is_model_ready(url, model) and await grpc.is_model_ready(model)
            for binary in [False, True]:
                check(await rest.infer(url, request_for(model, feed, binary), model), expected)
                check(await grpc.infer(request_for(model, feed, binary)), expected)


if __name__ == "__main__":
    asyncio.run(call_all(f"http://{sys.argv[1]}", sys.argv[2], json.load(sys.stdin)))
