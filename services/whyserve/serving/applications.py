"""The Ray Serve applications, and the head process that deploys them. Only `launcher` may start it."""

import json
import sys
from typing import Any

from whyserve.core import limits
from whyserve.core.task import SERVICES, Service, application
from whyserve.serving import launcher

# Else each thread keeps a heap of its own, as large as its largest batch.
_ONE_HEAP = {"runtime_env": {"env_vars": {"MALLOC_ARENA_MAX": "1"}}}


def build(
    service: Service, repo: str, media: bool, min_replicas: int, max_replicas: int, gpu_share: float = 0.0
) -> Any:
    from ray import serve

    from whyserve.serving.replica import Replica

    return serve.deployment(
        Replica,
        name=application(service, media),
        ray_actor_options={"num_cpus": 1, "num_gpus": gpu_share, **(_ONE_HEAP if media else {})},
        max_ongoing_requests=limits.REPLICA_CALLS,
        max_queued_requests=limits.QUEUED_CALLS,
        autoscaling_config={
            "min_replicas": min_replicas,
            "initial_replicas": min_replicas,
            "max_replicas": max_replicas,
            "target_ongoing_requests": limits.REPLICA_CALLS // 2,
            "look_back_period_s": 15,
            "upscale_delay_s": 5,
            "downscale_delay_s": 120,
            "downscale_to_zero_delay_s": 24 * 3600,
        },
        graceful_shutdown_wait_loop_s=0.2,
        logging_config={"enable_access_log": False, "log_level": "WARNING"},
    ).bind(service, repo, media, gpu_share)


def share_gpus(gpus: float, share: float, most: int) -> dict[Service, tuple[int, float]]:
    """Each service's most image and text replicas, and the GPU share of each. Attribution has the first claim."""
    places = int(gpus) * int(1 / share + 1e-9) if share else 0
    own: dict[Service, int] = {"inference": min(places // 2, most), "attribution": min(places - places // 2, most)}
    return {service: (count, share) if count else (most, 0.0) for service, count in own.items()}


def main() -> None:
    options = json.loads(sys.argv[1])
    least, most = options["min_replicas"], options["max_replicas"]
    # Ray's CPUs are only a count of places here: one for every replica that may run.
    with launcher.serve_on_ray(
        2 * len(SERVICES) * most,
        options["port"],
        ["whyserve.internal.v1.worker_pb2_grpc.add_WorkerServiceServicer_to_server"],
        options["gpus"],
    ) as serve:
        import ray

        built = {service: build(service, options["repo"], False, least, most) for service in SERVICES}
        targets = [serve.RunTarget(app, service, f"/{service}") for service, app in built.items()]
        for service, (count, share) in share_gpus(
            ray.cluster_resources().get("GPU", 0), options["gpu_share"], most
        ).items():
            app = build(service, options["repo"], True, min(least, count) * options["media"], count, share)
            targets.append(serve.RunTarget(app, name := application(service, True), f"/{name}"))
        serve.run_many(targets)


if __name__ == "__main__":
    main()
