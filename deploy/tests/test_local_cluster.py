"""Several Ray nodes on this machine."""

import subprocess
import sys

import grpc
import psutil
import pytest

from servers import eventually, fill
from traces import assert_only_loopback, tracer
from whyserve.core.errors import Unavailable
from whyserve.core.task import SECRET_HEADER
from whyserve.internal.v1 import worker_pb2, worker_pb2_grpc
from whyserve.serving.applications import ServiceArguments, serve_config
from whyserve.serving.local_cluster import running_cluster


def lose_a_worker(repo):
    config = serve_config([ServiceArguments(service="inference", repo=repo)])
    with running_cluster(config, cpus=1) as cluster, grpc.insecure_channel(cluster.address) as channel:

        def ping(secret):
            headers = ("application", "inference"), (SECRET_HEADER, secret)
            return worker_pb2_grpc.WorkerServiceStub(channel).Ping(worker_pb2.PingRequest(), 60, headers)

        (first,), engine = cluster.replicas("inference"), ping(cluster.secret).engine_version
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            ping("another")
        cluster.add_worker()
        cluster.kill_worker()
        assert not psutil.pid_exists(first["pid"])
        eventually(lambda: any(one["node_id"] != first["node_id"] for one in cluster.replicas("inference")), 180)
        assert ping(cluster.secret).engine_version == engine

        config["applications"][0]["args"]["service"] = "none"
        with pytest.raises(Unavailable, match="inference did not start"):
            cluster.deploy(config)
    assert not psutil.Process().children(recursive=True)


def test_a_lost_workers_replica_moves_and_no_node_leaves_loopback(program, tmp_path):
    log = tmp_path / "calls"
    subprocess.run([*tracer(program, log), sys.executable, __file__, fill(tmp_path / "models")], check=True)
    assert_only_loopback(log)


if __name__ == "__main__":
    lose_a_worker(sys.argv[1])
