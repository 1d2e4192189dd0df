"""The clients' methods for feedback, knowledge, audits and studies. For the asyncio client each is awaited."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from whyserve.client.exchanges import Exchanges
from whyserve.client.feedback import Record, built, for_a_job, give_request, names, pack_data
from whyserve.client.jobs import Exchange
from whyserve.client.requests import fill
from whyserve.core.prolog_files import read_prolog
from whyserve.v1 import feedback_pb2 as pb


def _one(rpc: str, request: Any, field: str = "") -> Exchange[Record]:
    response = yield rpc, request
    return Record(getattr(response, field) if field else response)


class FeedbackMethods:
    _exchanges: Exchanges
    _run: Callable[..., Any]

    def give_feedback(
        self,
        model: str,
        *,
        label: Any = None,
        one_input: Any = None,
        index: int | None = None,
        ignore: Any = None,
        matters: Any = None,
        rule: Any = None,
        note: str = "",
    ) -> Any:
        """Stores one correction, and gives it with its `conflicts`.

        It is the right `label` of `one_input`, or of the reference example at `index`; a column, a concept or a
        box to `ignore`; a column, a concept or a relation that `matters`; or a `rule` that must hold.
        """
        given = {"label": label, "ignore": ignore, "matters": matters, "rule": rule}
        given |= {"one_input": one_input, "index": index, "note": note}

        def exchange() -> Exchange[Record]:
            request = yield from self._exchanges.build(model, lambda ref, card: give_request(ref, card, given))
            return (yield from _one("GiveFeedback", request, "feedback"))

        return self._run(exchange())

    def feedback(self, model: str) -> Any:
        """All `feedback` on a model's name, and the `suspects` that look mislabelled."""
        return self._run(_one("ListFeedback", pb.ListFeedbackRequest(model=str(model))))

    def withdraw_feedback(self, model: str, feedback_id: str = "") -> Any:
        """By default the caller's latest."""
        request = pb.WithdrawFeedbackRequest(model=str(model), id=str(feedback_id))
        return self._run(_one("WithdrawFeedback", request, "feedback"))

    def apply_feedback(self, model: str, **settings: Any) -> Any:
        """Starts a job whose result is a `Revision`. Keywords are `seed`, and the settings in docs/feedback.md."""
        request = for_a_job(pb.ApplyFeedbackRequest(model=str(model)), settings)
        return self._run(self._exchanges.start("ApplyFeedback", request))

    def inject_knowledge(
        self, model: str, rules: Any = None, data: Any = None, label_column: str = "", **settings: Any
    ) -> Any:
        """Starts a job that trains a network with `rules`, a text or a file. Its result is a `Revision`.

        `model` may be a new name. Keywords are `seed`, and the settings in docs/knowledge.md.
        """
        text = read_prolog(getattr(rules, "prolog", rules), "rules")
        request = for_a_job(
            built(pb.InjectKnowledgeRequest, model=str(model), rules=text, label_column=label_column), settings
        )

        def exchange() -> Exchange[Any]:
            if data is not None:
                known = {entry["name"] for entry in (yield from self._exchanges.models())}
                card = (yield from self._exchanges.model(model)) if request.model.partition(":")[0] in known else None
                pack_data(data, card, [label_column], request.data.inputs)
            return (yield from self._exchanges.start("InjectKnowledge", request))

        return self._run(exchange())

    def audit(
        self,
        model: str,
        protected: Sequence[str],
        inputs: Any = None,
        target: Any = None,
        seed: int = 0,
        idempotency_key: str | None = None,
    ) -> Any:
        """Starts a job whose result is a `BiasReport`, on `inputs` or the reference rows. `target` is favourable."""
        request = pb.AuditBiasRequest(model=str(model), protected=names(protected), target="".join(names(target)))
        for_a_job(request, {"seed": seed, "idempotency_key": idempotency_key})

        def exchange() -> Exchange[Any]:
            if inputs is not None:
                card = yield from self._exchanges.model(model)
                pack_data(inputs, card, request.protected, request.data.inputs)
                request.model = card.ref
            return (yield from self._exchanges.start("AuditBias", request))

        return self._run(exchange())

    def create_study(
        self, model: str, protected: str, arms: Sequence[str] = (), *, seed: int = 0, **design: Any
    ) -> Any:
        """Keywords are `cases`, `biased` and `title`."""
        request = built(pb.CreateStudyRequest, model=str(model), protected=protected, arms=names(arms), **design)
        return self._run(_one("CreateStudy", for_a_job(request, {"seed": seed}), "study"))

    def studies(self, model: str) -> Any:
        """Under `studies`, each one's `id`, `model` and `title`."""
        return self._run(_one("ListStudies", pb.ListStudiesRequest(model=str(model))))

    def review(
        self,
        study_id: str,
        reviewer: str,
        position: int = 0,
        approves: bool | None = None,
        answers: Mapping[str, float] | None = None,
    ) -> Any:
        """One step of a reviewer, as the console takes it. It gives the next."""
        request = built(pb.ReviewRequest, id=study_id, reviewer=reviewer, position=position, approves=approves)
        if answers is not None:
            request.answers.SetInParent()
            fill(request.answers, answers, "answers")
        return self._run(_one("Review", request))

    def analyze_study(self, study_id: str) -> Any:
        return self._run(_one("AnalyzeStudy", pb.AnalyzeStudyRequest(id=str(study_id))))

    def delete_study(self, study_id: str) -> Any:
        """Erases it, with its reviews."""
        return self._run(_one("DeleteStudy", pb.DeleteStudyRequest(id=str(study_id))))
