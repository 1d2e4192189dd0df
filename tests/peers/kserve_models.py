"""`kserve_models.py FOLDER PORT` serves each NAME.joblib with KServe's own server, on loopback.

A file holds the estimator and how it is served. FOLDER/calls gets a line for each request: the model and its rows.
"""

import asyncio
import base64
import io
import sys
from pathlib import Path

import joblib
import numpy as np
from kserve import Model, ModelServer
from kserve.errors import InvalidInput
from kserve.protocol.rest.server import RESTServer
from kserve.utils.utils import get_predict_input, get_predict_response
from PIL import Image

FOLDER = Path(sys.argv[1])


def pixels(file):
    content = base64.b64decode(file["b64"] if isinstance(file, dict) else file) if not isinstance(file, bytes) else file
    return np.asarray(Image.open(io.BytesIO(content))).transpose(2, 0, 1) / 255


class Served(Model):
    def __init__(self, file):
        super().__init__(file.stem)
        self.file, self.stamp, self.ready = file, None, True

    @property
    def settings(self):
        if self.stamp != (stamp := self.file.stat().st_mtime_ns):
            self.stamp, self.loaded = stamp, joblib.load(self.file)
        return self.loaded

    async def get_input_types(self):
        return self.settings.get("inputs", [])

    def predict(self, payload, headers=None):
        settings = self.settings
        if settings.get("token") and headers.get("authorization") != f"Bearer {settings['token']}":
            raise InvalidInput("no token")
        if settings.get("pictures") == "files":
            files = payload["instances"] if isinstance(payload, dict) else payload.inputs[0].as_numpy().tolist()
            inputs = np.array([pixels(file) for file in files])
        else:
            inputs = get_predict_input(payload)
        if settings.get("pictures"):
            inputs = inputs.reshape(len(inputs), -1).astype(float)
        with (FOLDER / "calls").open("a") as calls:
            calls.write(f"{self.name} {len(inputs)}\n")
        if len(inputs) > settings.get("most", np.inf):
            raise InvalidInput("the batch is too large")
        result = getattr(settings["model"], settings.get("call", "predict_proba"))(inputs)
        return get_predict_response(payload, result, self.name)


async def main():
    """`ModelServer.start` would listen on every interface."""
    whole = ModelServer(enable_grpc=False, enable_latency_logging=False)
    for file in FOLDER.glob("*.joblib"):
        whole.register_model(Served(file))
    server = RESTServer("kserve.model_server:app", whole.dataplane, whole.model_repository_extension, int(sys.argv[2]))
    server.config.host, server.config.access_log = "127.0.0.1", False
    await server.start()


asyncio.run(main())
