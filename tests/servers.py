"""Models for the tests that start a server, and ways to watch one."""

import json
import time
import urllib.request
import warnings

import psutil
import urllib3
from prometheus_client.parser import text_string_to_metric_families
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import whyserve
from samples import classes, numbers, people

X, Y = numbers(300, 24)
FRAME, SCORE = people()
with warnings.catch_warnings(action="ignore"):
    NETWORK = MLPClassifier((32, 32), max_iter=30, random_state=0).fit(X, classes(Y))
LOANS = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough"), XGBClassifier(n_estimators=20)
)
LOANS.fit(FRAME, classes(SCORE))
SLOW = {"inputs": X, "samples": 2**20}
QUICK = {"model": "linear", "inputs": X[:20], "methods": ["shap"], "checks": ["emr1"]}
SOME_SECONDS = {"model": "network", "inputs": X, "methods": ["shap"], "checks": ["emr1"], "min_samples": 700}
ENDLESS = {"model": "network", "inputs": X, "methods": {"shap": {"samples": 2**20}}}


def fill(repo):
    whyserve.add_model(repo, "network", NETWORK, X)
    whyserve.add_model(repo, "linear", LinearRegression().fit(X, Y), X)
    whyserve.add_model(repo, "loans", LOANS, FRAME, ["rejected", "approved"], reason_codes={"income": "R1"})
    return repo


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def fetch(server, path, key=None, tls=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    opener.addheaders = [("Authorization", f"Bearer {key}")] * bool(key)
    with opener.open(f"{'https' if tls else 'http'}://{server.http}{path}") as reply:
        return reply.read().decode()


def metric(server, name, key=None, **labels):
    """The sum of the series with these labels."""
    samples = (
        sample for family in text_string_to_metric_families(fetch(server, "/metrics", key)) for sample in family.samples
    )
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def descendants(server, words=""):
    found = []
    for process in psutil.Process(server.process.pid).children(recursive=True):
        try:
            found += [process] * (words in " ".join(process.cmdline()))
        except psutil.NoSuchProcess:
            continue
    return found


def have_ended(processes):
    try:
        return all(not one.is_running() or one.status() == "zombie" for one in processes)
    except psutil.NoSuchProcess:
        return False


def replica(server):
    (process,) = descendants(server, "ServeReplica:attribution")
    return process


def at_work(server, job, attempt=1):
    """The process that runs the job, once it has begun."""
    eventually(lambda: " of " in job.stage and job.to_dict()["attempts"] == attempt)
    (process,) = descendants(server, "run_job")
    return process


def is_computing(server):
    return replica(server).cpu_percent(0.3) > 30


def listener(server):
    """The port of this server's own Serve ingress."""
    return json.loads(descendants(server, "serving.applications")[0].cmdline()[-1])["port"]


def hop(server):
    """Its ingress's address and its secret, for another gateway."""
    secret = descendants(server, "serving.applications")[0].environ()["WHYSERVE_BACKEND_SECRET"]
    return f"127.0.0.1:{listener(server)}", secret


def call(server, path, body=None, key=None, **headers):
    """A POST of JSON or bytes, or else a GET. Gives the response, with its JSON as `fields`."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers |= {"authorization": f"Bearer {key}"} if key else {}
    content = body if isinstance(body, bytes | None) else json.dumps(body)
    reply = urllib3.request(
        "GET" if body is None else "POST",
        f"http://{server.http}{path}",
        body=content,
        headers=headers,
        retries=False,
        timeout=60,
    )
    reply.fields = reply.json() if reply.headers["content-type"] == "application/json" else None
    return reply
