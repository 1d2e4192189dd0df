"""The quick check that `verify` adds to an explanation."""

import numpy as np

from whyserve.core import limits
from whyserve.core.checks import CHECKS, QUICK_CHECKS, QUICK_FIELDS, STATUSES, outcome, require_examples
from whyserve.core.task import Task
from whyserve.gateway.calls import Call, ExplainCall
from whyserve.models.inputs import Decoded
from whyserve.v1 import attribution_pb2


class VerifyCall(Call):
    """The robustness service gets the explanation's own task and rows."""

    def __init__(self, explained: ExplainCall) -> None:
        require_examples(explained.card)
        limits.require_at_most(len(explained.inputs), limits.VERIFIED_ROWS, "inputs to verify", "ask for a report")
        task = Task(**explained.task.model_dump() | {"service": "robustness"})
        width = len(QUICK_CHECKS) * (1 + len(QUICK_FIELDS))
        super().__init__(explained.card, task, Decoded(explained.inputs, explained.errors), width)
        self.use_cache = explained.use_cache

    def attach(self, records: np.ndarray, response: attribution_pb2.ExplainResponse) -> None:
        failed = {error.index for error in response.errors}
        for at, record in enumerate(self._spread(records, 0).reshape(len(self.inputs), len(QUICK_CHECKS), -1).tolist()):
            trust = response.trust.add()
            if at in failed:
                continue
            for name, (status, *numbers) in zip(QUICK_CHECKS, record, strict=True):
                fields = dict(zip(QUICK_FIELDS, numbers, strict=True))
                fields |= {count: int(fields[count]) for count in ("samples", "violations")}
                check = trust.checks.add(name=name, methods=[self.task.method], status=STATUSES[int(status)], **fields)
                if CHECKS[name].kind != "probe" and check.samples:
                    check.strict = not check.violations
            passed = outcome(check.status for check in trust.checks)
            trust.verdict = "not_robust" if passed is False else "inconclusive"
            if passed is not None:
                trust.passed = passed
