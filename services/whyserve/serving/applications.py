"""The Ray Serve applications: the builders that a Serve config names, and the head process of `whyserve serve`."""

import json
import os
import sys
from typing import Any

from pydantic import BaseModel

from whyserve.core import defaults, limits
from whyserve.core.task import CONCEPTS, EAGER, JOBS, ON_DEMAND, SERVICES, Service, application
from whyserve.serving import launcher

SERVICERS = ["whyserve.serving.ingress.add_servicer"]
# Else each thread keeps a heap of its own, as large as its largest batch.
_ONE_HEAP = {"runtime_env": {"env_vars": {"MALLOC_ARENA_MAX": "1"}}}
_COMMON = {
    "graceful_shutdown_wait_loop_s": 0.2,
    "health_check_period_s": 1,  # a dead replica is replaced only after one
    "logging_config": {
        "enable_access_log": False,
        "log_level": "WARNING",
        "encoding": "JSON" if os.environ.get(defaults.LOG_FORMAT_VARIABLE) == "json" else "TEXT",
    },
}
_GPU_CLAIMS: tuple[Service, ...] = ("attribution", "inference", "robustness", CONCEPTS, "surrogate", *ON_DEMAND)


class ServiceArguments(BaseModel, extra="forbid"):
    service: Service
    repo: str
    media: bool = False
    min_replicas: int = 1
    max_replicas: int = 1
    cpus: float = 1
    gpu_share: float = 0
    target_calls: float = limits.REPLICA_CALLS // 2
    upscale_seconds: float = 5
    downscale_seconds: float = 120

    @property
    def name(self) -> str:
        return application(self.service, self.media)


class JobArguments(BaseModel, extra="forbid"):
    repo: str
    slots: int = 1
    gpu_share: float = 0

    @property
    def name(self) -> str:
        return JOBS


def build(arguments: ServiceArguments) -> Any:
    from ray import serve

    from whyserve.serving.replica import Replica

    resources = {"num_cpus": arguments.cpus, "num_gpus": arguments.gpu_share}
    return serve.deployment(
        Replica,
        name=arguments.name,
        ray_actor_options={**resources, **(_ONE_HEAP if arguments.media else {})},
        max_ongoing_requests=limits.REPLICA_CALLS,
        max_queued_requests=limits.QUEUED_CALLS,
        autoscaling_config={
            "min_replicas": arguments.min_replicas,
            "initial_replicas": arguments.min_replicas,
            "max_replicas": arguments.max_replicas,
            "target_ongoing_requests": arguments.target_calls,
            "look_back_period_s": 15,
            "upscale_delay_s": arguments.upscale_seconds,
            "downscale_delay_s": arguments.downscale_seconds,
            "downscale_to_zero_delay_s": 24 * 3600,
        },
        **_COMMON,
    ).bind(arguments.service, arguments.repo, arguments.media, arguments.gpu_share)


def build_jobs(arguments: JobArguments) -> Any:
    from ray import serve

    from whyserve.serving.job_replica import JobReplica

    deployment = serve.deployment(JobReplica, name=JOBS, ray_actor_options={"num_cpus": 0}, **_COMMON)
    return deployment.bind(arguments.repo, arguments.slots, arguments.gpu_share)


def _builder(arguments: ServiceArguments | JobArguments) -> Any:
    return build if isinstance(arguments, ServiceArguments) else build_jobs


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


def plan(
    repo: str,
    min_replicas: int = 1,
    max_replicas: int = 1,
    job_slots: int = 1,
    gpus: float = 0,
    gpu_share: float = 0,
    gpu_jobs: bool = False,
) -> list[ServiceArguments | JobArguments]:
    """Every application. Only those that most callers need keep `min_replicas`; the rest start with a call."""
    shares, job_share = share_gpus(gpus, gpu_share, max_replicas, job_slots * gpu_jobs)
    return [
        *(
            ServiceArguments(
                service=one, repo=repo, min_replicas=min_replicas * (one in EAGER), max_replicas=max_replicas
            )
            for one in (*SERVICES, *ON_DEMAND)
        ),
        JobArguments(repo=repo, slots=job_slots, gpu_share=job_share),
        *(
            ServiceArguments(
                service=service, repo=repo, media=True, min_replicas=0, max_replicas=count, gpu_share=share
            )
            for service, (count, share) in shares.items()
        ),
    ]


def serve_config(planned: list[ServiceArguments | JobArguments]) -> dict[str, Any]:
    """In the form of a RayService's `serveConfigV2`."""
    return {
        "grpc_options": {"grpc_servicer_functions": SERVICERS, "enable_reflection": False},
        "applications": [
            {
                "name": arguments.name,
                "route_prefix": f"/{arguments.name}",
                "import_path": f"{__name__}:{_builder(arguments).__name__}",
                "args": arguments.model_dump(),
            }
            for arguments in planned
        ],
    }


def main() -> None:
    """Only `launcher` may start it."""
    options = json.loads(sys.argv[1])
    port, gpus = options.pop("port"), options.pop("gpus")
    # Ray's CPUs are only a count of places here: one for every replica and job that may run.
    places = (len(SERVICES) + len(ON_DEMAND) + len(_GPU_CLAIMS)) * options["max_replicas"] + options["job_slots"]
    with launcher.serve_on_ray(places, port, SERVICERS, gpus) as serve:
        import ray

        planned = plan(**options, gpus=ray.cluster_resources().get("GPU", 0))
        targets = {one.name: serve.RunTarget(_builder(one)(one), one.name, f"/{one.name}") for one in planned}
        jobs = targets.pop(JOBS)  # they wait in the store, so the cores go first to what callers wait for
        serve.run_many(list(targets.values()))
        serve.run_many([jobs])


if __name__ == "__main__":
    main()
