"""Fast explanations of machine-learning models, with their error measures."""

import os
from importlib import import_module
from typing import Any

# onnxruntime reports to Microsoft some ten seconds after it is imported, unless this is set before.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use: a client must not pay for the server's libraries.
_HOMES = {
    "add_model": "models.add",
    "configure_model": "models.configure",
    "Repository": "models.repository",
    "connect": "client.remote",
    "connect_async": "client.aio",
    "local": "client.local",
    "Client": "client.sync",
    "AsyncClient": "client.aio",
    "Explanation": "client.explanations",
    "Explanations": "client.explanations",
    "LayerRanking": "client.results",
    "Predictions": "client.results",
    "Summary": "client.results",
    **dict.fromkeys(("Counterfactuals", "CounterfactualSearches"), "client.counterfactuals"),
    **dict.fromkeys(("Case", "Cases", "CaseSearches"), "client.cases"),
    **dict.fromkeys(("Dialogue", "Answer", "Figure"), "client.dialogues"),
    **dict.fromkeys(("Revision", "BiasReport"), "client.feedback"),
    "Job": "client.jobs",
    **dict.fromkeys(("AuditRecord", "Replay"), "client.audit_log"),
    **dict.fromkeys(
        ("Concept", "ConceptIndex", "ConceptExplanation", "ConceptExplanations", "FoundConcept"), "client.concepts"
    ),
    **dict.fromkeys(("AblationReport", "ClusterReport", "Cluster"), "client.concept_reports"),
    **dict.fromkeys(("RuleSet", "Rule", "RuleExplanation", "RuleExplanations", "Proof", "Program"), "client.rules"),
    **dict.fromkeys(("RobustnessReport", "Check", "CounterExample", "Trust"), "client.robustness"),
    **dict.fromkeys(
        (
            "WhyserveError",
            "InvalidArgument",
            "NotFound",
            "FailedPrecondition",
            "ResourceExhausted",
            "Unauthenticated",
            "PermissionDenied",
            "Unavailable",
            "DeadlineExceeded",
            "Cancelled",
            "Internal",
        ),
        "core.errors",
    ),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whyserve' has no attribute {name!r}")
    return getattr(import_module(f"whyserve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
