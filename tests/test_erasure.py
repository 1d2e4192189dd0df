"""Purges and expiry in both kinds of store, and what stands in for data in the audit log."""

import time

import numpy as np
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given
from hypothesis import strategies as st

import whyserve
from certificates import Authority
from servers import eventually
from whyserve.core.api import DESCRIPTORS
from whyserve.core.examples import withhold_examples
from whyserve.core.tensors import pack
from whyserve.gateway.audit.fingerprints import difference, hash_rows, sketch
from whyserve.gateway.audit.records import without_data
from whyserve.store import erasure
from whyserve.store.concepts import Concepts
from whyserve.store.database import Store
from whyserve.store.jobs import Jobs
from whyserve.store.origin import Origin, subject_hash
from whyserve.v1 import attribution_pb2, concepts_pb2, jobs_pb2, robustness_pb2, surrogate_pb2


def learn(store, name, inputs):
    """What a job that brings these inputs, or none, leaves in the store."""
    jobs = Jobs(store, Origin(f"request-{name}", [subject_hash(name)]))
    asked = concepts_pb2.DiscoverConceptsRequest(data=inputs and {"inputs": inputs})
    claim = jobs.claim(jobs.submit("discover", asked, lambda: ("m:1", asked)).id)
    concept = {"id": name, "name": name, "kind": "taught", "detector": {"bias": 1}, "examples": [{"picture": b"face"}]}
    index, shelf = concepts_pb2.ConceptIndex(concepts=[concept]), Concepts(store, "m:1", "d", jobs.source(claim.id))
    jobs.succeed(claim, index, lambda connection: shelf.keep_taught(index, connection))


def test_crops_of_callers_inputs_go_and_concepts_stay(repo, url):
    def left():
        concepts = Concepts(store, "m:1", "d").read(True)
        assert [one.detector.bias for one in concepts] == [1, 1, 1]
        return {one.name for one in concepts if one.examples}, len(Jobs(store).page("", 9, ""))

    store, pictures = Store(repo, url), {"images": {"files": [b"face"]}}
    for name, inputs in (("first", pictures), ("second", pictures), ("reference", None)):
        learn(store, name, inputs)
    erased = erasure.carry_out(store, erasure.order_purge(store, None, subject_hash("first"), False), print)
    assert (erased.jobs, erased.examples) == (1, 1) and left() == ({"second", "reference"}, 2)
    erasure.expire(store, time.time() - 100)
    assert left() == ({"second", "reference"}, 2)
    erasure.expire(store, time.time())
    assert left() == ({"reference"}, 0)
    store.close()


def test_postgresql_is_verified_over_tls(postgres, repo, tmp_path):
    def encrypted(authority):
        store = Store(repo, f"{url}?sslmode=verify-full&sslrootcert={authority.ca}")
        try:
            with store.transaction() as connection:
                return connection.exec_driver_sql("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").scalar()
        except whyserve.Unavailable as error:
            return error.message
        finally:
            store.close()

    ours, url = Authority(tmp_path / "ours"), postgres.new_database()
    postgres.use_tls(*ours.issue("postgres"))
    eventually(lambda: encrypted(ours) is True)
    assert (
        "certificate verify failed" in (message := encrypted(Authority(tmp_path / "other")))
        and "hunter2" not in message
    )


def test_examples_are_withheld_inside_a_jobs_result():
    clusters = concepts_pb2.ClusterReport(clusters=[{"size": 3, "picture": b"face"}])
    rules = surrogate_pb2.RuleSet(terms=[{"key": "k", "concepts": [{"examples": [{"source": "face"}]}]}])
    for result in (clusters, rules):
        (response := jobs_pb2.GetJobResponse()).job.result.Pack(result)
        withhold_examples(response)
        assert b"face" not in response.SerializeToString() and response.job.result.value


def test_no_field_for_data_reaches_a_record():
    """Any field of bytes that a later call adds must be declared."""

    def fill(message, data):
        for field in message.DESCRIPTOR.fields:
            value = getattr(message, field.name)
            if field.message_type and field.message_type.full_name.startswith("whyserve."):
                fill(value.add() if field.is_repeated else value, data or field.message_type.name == "Inputs")
            elif field.type == field.TYPE_BYTES or (
                field.type == field.TYPE_STRING and (data or field.name == "facts")
            ):
                secret = b"private" if field.type == field.TYPE_BYTES else "private"
                value.append(secret) if field.is_repeated else setattr(message, field.name, secret)
        return message

    requests = [
        fill(GetMessageClass(one.input_type)(), False) for service in DESCRIPTORS.values() for one in service.methods
    ]
    assert sum(b"private" in request.SerializeToString() for request in requests) > 12
    assert not any(b"private" in without_data(request).SerializeToString() for request in requests)
    asked = robustness_pb2.AssessRobustnessRequest(seed=3, methods=[{"name": "lime", "params": {"samples": 9}}])
    assert without_data(asked) == asked


@given(st.integers(1, 20_000), st.integers(0, 99), st.sampled_from([1e-6, 1e-2, 0.5]))
def test_a_sketch_estimates_how_far_two_answers_are_apart(size, seed, gap):
    random, sketches = np.random.default_rng(seed), []
    values, change = random.normal(size=size), np.zeros(size)
    change[random.integers(size, size=1 + seed % 3)] = 1
    for numbers in (values, values + change * gap * np.linalg.norm(values) / np.linalg.norm(change)):
        pack(numbers[None], (response := attribution_pb2.ExplainResponse()).values)
        sketches.append(sketch("Explain", response))
    assert gap / 4 < difference(*sketches) < gap * 2


def test_a_hash_does_not_depend_on_how_nothing_is_spelled():
    assert hash_rows(np.array([[0.0, np.nan]])) == hash_rows(-np.array([[0.0, np.nan]])) != hash_rows(np.zeros((1, 2)))
