"""What each role may do."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from whyserve.core.errors import PermissionDenied, quote
from whyserve.core.roles import ROLES

_INCLUDED = {"cases": ("explain",), "curate": ("explain",), "admin": ROLES}
_CALLS = {
    "explain": """
        ListModels GetModel ListMethods Predict Explain StreamExplain Summarize RankLayers
        AssessRobustness ReplayCounterExample ExplainConcepts ListConcepts AblateConcepts FindClusters
        LearnProgram GetRules ExplainRules GetJob ListJobs CancelJob DeleteJob ListAuditRecords ReplayAnswer
        FindCounterfactuals StartDialogue Ask GetDialogue DeleteDialogue AuditBias ListStudies Review
    """,
    "cases": "FindCases",
    "curate": """
        DiscoverConcepts TeachConcept NameConcept ForgetConcepts LearnRules ForgetRules GiveFeedback ListFeedback
        WithdrawFeedback ApplyFeedback InjectKnowledge CreateStudy AnalyzeStudy DeleteStudy
    """,
    "admin": "Purge",
}
NEEDED_ROLE = {rpc: role for role, names in _CALLS.items() for rpc in names.split()}
"""A call that is missing here keeps the gateway from starting."""


def with_included(roles: tuple[str, ...]) -> frozenset[str]:
    return frozenset(one for role in roles for one in (role, *_INCLUDED.get(role, ())))


def question_of(request: Any) -> Any:
    """Some requests only wrap another."""
    return request.request if "request" in request.DESCRIPTOR.fields_by_name else request


@dataclass(frozen=True)
class Caller:
    name: str
    roles: frozenset[str]
    models: tuple[str, ...] | None = None
    """Patterns of the names that it may use. None stands for all."""
    rate: str | None = None

    def may_use(self, model: str) -> bool:
        name = model.partition(":")[0][:64]
        return self.models is None or any(fnmatchcase(name, pattern) for pattern in self.models)

    def require_role(self, role: str, purpose: str) -> None:
        if role not in self.roles:
            raise PermissionDenied("ROLE_NEEDED", f"{purpose} needs the role {role}, which {self.name} lacks")

    def require_model(self, model: str) -> None:
        """The refusal is the same whether or not the model exists."""
        if not self.may_use(model):
            message = f"model: {self.name} may not use {quote(model)}; `whyserve model list` shows what it may"
            raise PermissionDenied("MODEL_OUT_OF_SCOPE", message, "model")

    def require_scope(self, rpc: str, request: Any) -> None:
        if self.models is not None:
            question = question_of(request)
            named = [question.model] if hasattr(question, "model") else []
            for model in (*named, *getattr(question, "other_models", ())):
                self.require_model(model)
        if rpc == "CreateStudy":
            self.require_role("cases", "a study shows reference rows to its reviewers, so it")
        if rpc == "Summarize" and not request.request.HasField("inputs"):
            self.require_role("cases", "a summary of the reference rows shows them, so without inputs it")


ANYONE = Caller("", frozenset(ROLES))
"""The caller of a gateway that asks for neither keys nor certificates."""
