"""The Ray Serve applications, and the head process that deploys them. Only `launcher` may start it."""

import json
import sys
from typing import Any

from whyserve.core import limits
from whyserve.core.task import CONCEPTS, EAGER, JOBS, SERVICES, Service, application
from whyserve.serving import launcher

# Else each thread keeps a heap of its own, as large as its largest batch.
_ONE_HEAP = {"runtime_env": {"env_vars": {"MALLOC_ARENA_MAX": "1"}}}
_COMMON = {"graceful_shutdown_wait_loop_s": 0.2, "logging_config": {"enable_access_log": False, "log_level": "WARNING"}}
_GPU_CLAIMS: tuple[Service, ...] = ("attribution", "inference", "robustness", CONCEPTS, "surrogate")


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
        **_COMMON,
    ).bind(service, repo, media, gpu_share)


def build_jobs(repo: str, slots: int, gpu_share: float) -> Any:
    from ray import serve

    from whyserve.serving.job_replica import JobReplica

    deployment = serve.deployment(JobReplica, name=JOBS, ray_actor_options={"num_cpus": 0}, **_COMMON)
    return deployment.bind(repo, slots, gpu_share)


def share_gpus(gpus: float, share: float, most: int, jobs: int) -> tuple[dict[Service, tuple[int, float]], float]:
    """Each service's most image and text replicas with the GPU share of each, and the share of each of `jobs`.

    Jobs get theirs only if all of them fit. The services take turns at the rest.
    """
    places = int(gpus) * int(1 / share + 1e-9) if share else 0
    jobs *= jobs <= places
    own = {
        service: min(len(range(at, places - jobs, len(_GPU_CLAIMS))), most) for at, service in enumerate(_GPU_CLAIMS)
    }
    return {service: (count, share) if count else (most, 0.0) for service, count in own.items()}, share * bool(jobs)


def main() -> None:
    options = json.loads(sys.argv[1])
    least, most = options["min_replicas"], options["max_replicas"]
    # Ray's CPUs are only a count of places here: one for every replica and job that may run.
    with launcher.serve_on_ray(
        (len(SERVICES) + len(_GPU_CLAIMS)) * most + options["job_slots"],
        options["port"],
        ["whyserve.internal.v1.worker_pb2_grpc.add_WorkerServiceServicer_to_server"],
        options["gpus"],
    ) as serve:
        import ray

        built = {service: build(service, options["repo"], False, least, most) for service in SERVICES}
        targets = [serve.RunTarget(app, service, f"/{service}") for service, app in built.items()]
        gpus, slots = ray.cluster_resources().get("GPU", 0), options["job_slots"]
        shares, job_share = share_gpus(gpus, options["gpu_share"], most, slots * options["gpu_jobs"])
        targets.append(serve.RunTarget(build_jobs(options["repo"], slots, job_share), JOBS, f"/{JOBS}"))
        for service, (count, share) in shares.items():
            eager = options["media"] and service in EAGER
            app = build(service, options["repo"], True, min(least, count) * eager, count, share)
            targets.append(serve.RunTarget(app, name := application(service, True), f"/{name}"))
        serve.run_many(targets)


if __name__ == "__main__":
    main()
