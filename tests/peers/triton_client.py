"""`triton_client.py HTTP GRPC KEY` reads rows, asks with Triton's clients, and prints what they return."""

import json
import sys

import numpy as np
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException

ROWS = np.array(json.load(sys.stdin)["rows"])
OUTPUTS = "predictions", "scores", "attributions", "std_errors", "explanations"


def key():
    """The HTTP client writes into the headers that it is given."""
    return {"authorization": f"Bearer {sys.argv[3]}"}


def ask(library, address, as_json, **more):
    client = library.InferenceServerClient(address)
    metadata = client.get_model_metadata("network", headers=key(), **as_json)
    rows = library.InferInput(metadata["inputs"][0]["name"], ROWS.shape, "FP64")
    rows.set_data_from_numpy(ROWS)
    wanted = [library.InferRequestedOutput(name) for name in OUTPUTS]
    parameters = {"method": "lime", "samples": 500, "kernel_width": 2.5, "seed": 7, "target": 1}
    result = client.infer("network", [rows], "1", wanted, parameters=parameters, headers=key(), **more)
    found = {name: result.as_numpy(name).tolist() for name in OUTPUTS}
    found["plain"] = client.infer("network", [rows], headers=key()).as_numpy("predictions").tolist()
    found["up"] = [client.is_server_live(), client.is_server_ready(), client.is_model_ready("network", headers=key())]
    found["server"], found["metadata"] = client.get_server_metadata(**as_json), metadata
    try:
        client.infer("network", [rows])
    except InferenceServerException as error:
        found["error"] = error.message()
    return found


answers = [
    ask(tritonclient.http, sys.argv[1], {}, request_compression_algorithm="gzip"),
    ask(tritonclient.grpc, sys.argv[2], {"as_json": True}),
]
print(json.dumps(answers, default=bytes.decode))
