"""The servers that the gateway is compared with, each run as a process of its own."""

import asyncio
import sys

import grpc
import numpy as np
import uvloop

from whyserve.core.work import CORES
from whyserve.serving import launcher
from whyserve.v1 import attribution_pb2


def shap_on_serve(port: int, file: str) -> None:
    """shap's KernelExplainer in a plain deployment, one replica a core, with the same Ray settings as whyserve."""

    class Explainer:
        def __init__(self) -> None:
            import shap
            import torch

            self.module, background = torch.load(file, weights_only=False)
            self.explainer = shap.KernelExplainer(self.forward, background)

        def forward(self, rows: np.ndarray) -> np.ndarray:
            import torch

            with torch.inference_mode():
                return self.module(torch.from_numpy(rows.astype(np.float32))).numpy()[:, 0]

        async def Explain(self, request: attribution_pb2.ExplainRequest) -> attribution_pb2.ExplainResponse:
            row = np.frombuffer(request.inputs.table.matrix.data)
            values = self.explainer.shap_values(row, l1_reg=False, silent=True)
            return attribution_pb2.ExplainResponse(values={"data": values.tobytes()})

    servicer = "whyserve.v1.attribution_pb2_grpc.add_AttributionServiceServicer_to_server"
    with launcher.serve_on_ray(CORES, port, [servicer]) as serve:
        quiet = {"enable_access_log": False}
        serve.run(serve.deployment(Explainer, num_replicas=CORES, logging_config=quiet).bind())


async def empty_server(port: int) -> None:
    """A grpc.aio server that answers every Explain with no bytes, until its input closes."""

    async def answer(request: bytes, context: object) -> bytes:
        return b""

    server = grpc.aio.server()
    handlers = {"Explain": grpc.unary_unary_rpc_method_handler(answer)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("whyserve.v1.AttributionService", handlers)])
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await asyncio.to_thread(sys.stdin.read)
    await server.stop(0)


if __name__ == "__main__":
    if sys.argv[1] == "shap":
        shap_on_serve(int(sys.argv[2]), sys.argv[3])
    else:
        uvloop.run(empty_server(int(sys.argv[2])))
