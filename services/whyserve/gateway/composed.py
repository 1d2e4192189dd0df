"""The calls that are made of other calls, by their names."""

from collections.abc import Callable
from functools import partial
from typing import Any

from whyserve.gateway.cases import CaseCall
from whyserve.gateway.dialogue.calls import DialogueCalls
from whyserve.gateway.feedback.calls import FeedbackCalls
from whyserve.gateway.feedback.questions import ASK_THE_SERVICE, FeedbackCall
from whyserve.gateway.feedback.studies import StudyCalls
from whyserve.gateway.rules import RuleCalls
from whyserve.gateway.scope import Scope
from whyserve.models.repository import Repository

_CALLS: dict[Any, dict[str, Any]] = {
    DialogueCalls: {"StartDialogue": "start", "Ask": "ask", "GetDialogue": "get", "DeleteDialogue": "delete"},
    FeedbackCalls: {"GiveFeedback": "give", "ListFeedback": "listed", "WithdrawFeedback": "withdraw"},
    StudyCalls: {
        "CreateStudy": "create",
        "ListStudies": "listed",
        "Review": "review",
        "AnalyzeStudy": "analyze",
        "DeleteStudy": "delete",
    },
}
COMPOSED = {rpc: (kind, getattr(kind, method)) for kind, own in _CALLS.items() for rpc, method in own.items()}


def answer(rpc: str, scope: Scope, request: Any) -> Any:
    kind, method = COMPOSED[rpc]
    return method(kind(scope), request)


def opaque_calls(repository: Repository, rules: RuleCalls) -> dict[str, Callable[[Any], Any]]:
    """What opens each call that travels as bytes. It waits on the store."""
    return {
        "ExplainRules": rules.open,
        "FindCases": partial(CaseCall, repository, rules),
        ASK_THE_SERVICE: partial(FeedbackCall, repository),
    }
