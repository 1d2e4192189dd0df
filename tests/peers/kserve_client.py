"""`kserve_client.py HTTP GRPC KEY` reads rows, asks with KServe's clients, and prints what they return."""

import asyncio
import json
import sys

import httpx
import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.infer_type import RequestedOutput

HTTP, GRPC, KEY = f"http://{sys.argv[1]}", sys.argv[2], {"authorization": f"Bearer {sys.argv[3]}"}
GIVEN = json.load(sys.stdin)


def request(binary, outputs=None, **parameters):
    inputs = []
    for name, cells in GIVEN["columns"].items():
        kind = {str: "BYTES", bool: "BOOL", int: "INT64", float: "FP64"}[type(cells[0])]
        inputs.append(one := InferInput(name, [len(cells)], kind))
        one.set_data_from_numpy(np.array(cells, object if kind == "BYTES" else None), binary)
    wanted = outputs and [RequestedOutput(name) for name in outputs]
    return InferRequest("loans", inputs, "mine", parameters=parameters, request_outputs=wanted)


def plain(response):
    return {"id": response.id} | {one.name: one.as_numpy().tolist() for one in response.outputs}


async def main():
    v1, v2 = (InferenceRESTClient(RESTConfig(protocol=protocol)) for protocol in ("v1", "v2"))
    async with InferenceGRPCClient(GRPC) as channel:
        metadata = tuple(KEY.items())
        found = {
            "up": [
                await v1.is_server_live(HTTP),
                await v1.is_model_ready(HTTP, "loans", KEY),
                await v2.is_server_live(HTTP),
                await v2.is_server_ready(HTTP),
                await v2.is_model_ready(HTTP, "loans", KEY),
                await channel.is_server_live(),
                await channel.is_server_ready(),
                await channel.is_model_ready("loans", headers=metadata),
                not await v2.is_model_ready(HTTP, "absent", KEY),
                not await channel.is_model_ready("absent", headers=metadata),
            ],
            "predict": await v1.infer(HTTP, {"instances": [GIVEN["columns"]]}, "loans", KEY),
            "explain": await v1.explain(HTTP, "loans", {"inputs": GIVEN["columns"]}, KEY),
            "plain": plain(await v2.infer(HTTP, request(False), "loans", dict(KEY))),
            "v2": [
                plain(await v2.infer(HTTP, request(False, ["attributions"]), "loans", dict(KEY))),
                plain(await v2.infer(HTTP, request(True, method="shap"), "loans", dict(KEY))),
                plain(await channel.infer(request(False, ["attributions"]), headers=metadata)),
                plain(await channel.infer(request(True, method="shap"), headers=metadata)),
            ],
        }
        try:
            await v1.explain(HTTP, "loans", {"instances": [{"age": 1}]}, KEY)
        except httpx.HTTPStatusError as error:
            found["error"] = str(error)
    print(json.dumps(found, default=bytes.decode))


asyncio.run(main())
