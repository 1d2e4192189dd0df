"""The Ray Serve applications, and the head process that deploys them. Only `launcher` may start it."""

import json
import sys
from typing import Any

from whyserve.core import limits
from whyserve.core.task import SERVICES, Service
from whyserve.serving import launcher


def build(service: Service, repo: str, min_replicas: int, max_replicas: int) -> Any:
    from ray import serve

    from whyserve.serving.replica import Replica

    return serve.deployment(
        Replica,
        name=service,
        ray_actor_options={"num_cpus": 1},
        max_ongoing_requests=limits.REPLICA_CALLS,
        max_queued_requests=limits.QUEUED_CALLS,
        autoscaling_config={
            "min_replicas": min_replicas,
            "max_replicas": max_replicas,
            "target_ongoing_requests": limits.REPLICA_CALLS // 2,
            "look_back_period_s": 15,
            "upscale_delay_s": 5,
            "downscale_delay_s": 120,
        },
        graceful_shutdown_wait_loop_s=0.2,
        logging_config={"enable_access_log": False, "log_level": "WARNING"},
    ).bind(service, repo)


def main() -> None:
    options = json.loads(sys.argv[1])
    scale = options["min_replicas"], options["max_replicas"]
    # Ray's CPUs are only a count of places here: one for every replica that may run.
    with launcher.serve_on_ray(
        len(SERVICES) * scale[1],
        options["port"],
        ["whyserve.internal.v1.worker_pb2_grpc.add_WorkerServiceServicer_to_server"],
    ) as serve:
        targets = [
            serve.RunTarget(build(service, options["repo"], *scale), service, f"/{service}") for service in SERVICES
        ]
        serve.run_many(targets)


if __name__ == "__main__":
    main()
