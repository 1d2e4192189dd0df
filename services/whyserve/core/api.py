"""The public gRPC services, and their headers."""

from functools import cache
from importlib import metadata

from google.protobuf.descriptor import ServiceDescriptor

from whyserve.v1 import (
    attribution_pb2,
    audit_log_pb2,
    catalog_pb2,
    concepts_pb2,
    dialogue_pb2,
    feedback_pb2,
    inference_pb2,
    jobs_pb2,
    robustness_pb2,
    surrogate_pb2,
)

DESCRIPTORS: dict[str, ServiceDescriptor] = {
    "catalog": catalog_pb2.DESCRIPTOR.services_by_name["CatalogService"],
    "inference": inference_pb2.DESCRIPTOR.services_by_name["InferenceService"],
    "attribution": attribution_pb2.DESCRIPTOR.services_by_name["AttributionService"],
    "robustness": robustness_pb2.DESCRIPTOR.services_by_name["RobustnessService"],
    "concepts": concepts_pb2.DESCRIPTOR.services_by_name["ConceptService"],
    "surrogate": surrogate_pb2.DESCRIPTOR.services_by_name["SurrogateService"],
    "dialogue": dialogue_pb2.DESCRIPTOR.services_by_name["DialogueService"],
    "feedback": feedback_pb2.DESCRIPTOR.services_by_name["FeedbackService"],
    "jobs": jobs_pb2.DESCRIPTOR.services_by_name["JobService"],
    "audit_log": audit_log_pb2.DESCRIPTOR.services_by_name["AuditLogService"],
}
REQUEST_HEADER = "whyserve-request-id"
SUBJECT_HEADER = "whyserve-subject"


@cache
def release() -> str:
    return metadata.version("whyserve")
