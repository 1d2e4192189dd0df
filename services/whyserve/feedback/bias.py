"""Audits a table's classifier for what it makes of protected columns."""

import contextlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from whyserve.attribution.service import affordable, usual_task, usual_values
from whyserve.core.columns import Column, find_names
from whyserve.core.decoding import Decoder, raise_first
from whyserve.core.errors import FailedPrecondition, InvalidArgument
from whyserve.core.logic import atom
from whyserve.core.rules import unpack_clause
from whyserve.core.tables import column_of, take_column
from whyserve.core.wording import join, show_cell
from whyserve.core.work import Tell, Work
from whyserve.feedback import estimates
from whyserve.feedback.variants import other_values
from whyserve.internal.v1.rule_job_pb2 import RuleJob
from whyserve.models.model import TableModel
from whyserve.models.reference import sample_rows
from whyserve.surrogate.surrogates import learn_rules
from whyserve.v1 import feedback_pb2 as pb
from whyserve.v1 import surrogate_pb2

_GROUPS, _FEWEST = 12, 20
_EXPLAINED, _PROXIES = 600, 5
# A finding is flagged where a whole interval lies above these.
_EFFECT, _FLIPS, _GAP, _ASSOCIATION, _CARRIED = 0.01, 0.05, 0.02, 0.2, 0.01


def _grouped(column: Column, cells: np.ndarray, parts: int) -> tuple[np.ndarray, list[str]]:
    """Each row's group, and the groups' names. Many numbers are cut at quantiles, and rare categories go together."""
    values, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if len(values) > _GROUPS and not column.categorical:
        cuts = np.unique(np.nanquantile(cells, np.linspace(0, 1, parts + 1)[1:-1], method="lower")).tolist()
        names = [*(f"up to {show_cell(cut)}" for cut in cuts), f"over {show_cell(cuts[-1])}", "missing"]
        codes = np.where(np.isnan(cells), len(cuts) + 1, np.searchsorted(cuts, cells))
    else:
        names = [*(show_cell(column.value(value)) for value in values.tolist()), "others"]
        codes = np.where(np.isin(codes, np.argsort(-counts, kind="stable")[: 3 * parts]), codes, len(values))
    present, codes = np.unique(codes, return_inverse=True)
    return codes, [names[at] for at in present]


def _percent(one: pb.Estimate, unit: str = "%") -> str:
    return f"{100 * one.value:.1f}{unit} ({100 * one.low:.1f} to {100 * one.high:.1f})"


class _Audit:
    def __init__(self, model: TableModel, request: pb.AuditBiasRequest, work: Work) -> None:
        self._model, self._card, self._request, self._work = model, model.card, request, work
        self.rows, self._random = model.reference.rows, np.random.default_rng(request.seed)
        if request.data.HasField("inputs"):
            self.rows, errors = model.card.decoder.decode(request.data.inputs.table)
            raise_first(errors)
        self._target = model.card.labels.index(request.target)
        self._favoured = self._favours(self.rows)
        self._sample = sample_rows(len(self.rows), affordable(model.card, _EXPLAINED))

    def _favours(self, rows: np.ndarray) -> np.ndarray:
        return self._model.decide(self._model.link.scores(self._model.run(rows, self._work))) == self._target

    @cached_property
    def _values(self) -> np.ndarray:
        return usual_values(self._model, self.rows[self._sample], self._target, self._work)

    @cached_property
    def _rules(self) -> Sequence[surrogate_pb2.Rule]:
        asked = surrogate_pb2.LearnRulesRequest(data=self._request.data, settings={"resamples": 0, "effort": 0.5})
        with contextlib.suppress(InvalidArgument, FailedPrecondition):  # as when all rows get one label
            return learn_rules(self._model, RuleJob(rules=asked), self._work, lambda *_: None).rules
        return ()

    def _by_group(self, feature: int, codes: np.ndarray, order: Sequence[int]) -> list[pb.Estimate]:
        return [estimates.of_mean(self._values[codes[self._sample] == group, feature]) for group in order]

    def _direct(self, finding: pb.BiasFinding, at: int) -> None:
        variants = np.array([self._favours(one) for one in other_values(self._card, self.rows, self.rows, [at])])
        finding.flips.CopyFrom(estimates.of_share((variants != self._favoured).any(axis=0)))
        best, worst = variants[np.argsort(variants.mean(axis=1))[[-1, 0]]].astype(float)
        finding.effect.CopyFrom(estimates.of_mean(best - worst))

    def _proxies(self, own: int | None, codes: np.ndarray, order: Sequence[int]) -> list[pb.Proxy]:
        associations: dict[int, pb.Estimate] = {}
        for at, column in enumerate(self._card.columns):
            self._work.check()
            if at != own and column.kind != "unused":
                one = estimates.of_association(
                    codes, _grouped(column, self.rows[:, at], 10)[0], _ASSOCIATION, self._random
                )
                associations |= {at: one} if one and one.low > _ASSOCIATION else {}
        proxies = []
        for at in sorted(associations, key=lambda at: -associations[at].value)[:_PROXIES]:
            shuffled = self.rows.copy()
            shuffled[:, at] = self._random.permutation(shuffled[:, at])
            lost = self._favoured.astype(float) - self._favours(shuffled)
            carries = estimates.of_difference(*(estimates.of_mean(lost[codes == order[end]]) for end in (0, -1)))
            by_group = self._by_group(self._model.feature_of_column[at], codes, order)
            name = self._card.columns[at].name
            proxies.append(pb.Proxy(feature=name, association=associations[at], carries=carries, attributions=by_group))
        return proxies

    def _protected(self, name: str) -> tuple[int | None, Column, np.ndarray]:
        """Its position among the model's columns, if the model takes it; itself; and its cells."""
        at = find_names([name], [column.name for column in self._card.columns])[0]
        if at is not None and self._card.columns[at].kind != "unused":
            return at, self._card.columns[at], self.rows[:, at]
        column = column_of(*take_column(table := self._request.data.inputs.table, name, "protected"))
        return None, column, Decoder([column]).decode(table)[0][:, 0]

    def finding(self, name: str) -> pb.BiasFinding:
        at, column, cells = self._protected(name)
        codes, names = _grouped(column, cells, 4)
        large = [group for group in range(len(names)) if (codes == group).sum() >= _FEWEST]
        if len(large) < 2:
            message = f"protected: {column.name} needs two groups of {_FEWEST} rows or more"
            raise InvalidArgument("TOO_FEW_EXAMPLES", message, "protected")
        order = sorted(large, key=lambda group: -self._favoured[codes == group].mean())
        finding = pb.BiasFinding(feature=column.name, proxies=self._proxies(at, codes, order))
        means = [None] * len(order) if at is None else self._by_group(self._model.feature_of_column[at], codes, order)
        for group, mean in zip(order, means, strict=True):
            own = self._favoured[codes == group]
            finding.groups.add(name=names[group], size=len(own), favourable=estimates.of_share(own), attribution=mean)
        finding.gap.CopyFrom(estimates.of_difference(finding.groups[0].favourable, finding.groups[-1].favourable))
        if at is not None:
            self._direct(finding, at)
        used = {atom(one) for one in (column.name, *(proxy.feature for proxy in finding.proxies))}
        finding.rules.extend(
            rule.text
            for rule in self._rules
            if any(one.arguments[1] in used for one in unpack_clause(rule.clause).body)
        )
        self._judge(finding)
        return finding

    def _judge(self, finding: pb.BiasFinding) -> None:
        direct = finding.effect.low > _EFFECT or finding.flips.low > _FLIPS
        carriers = [one.feature for one in finding.proxies if finding.gap.low > _GAP and one.carries.low > _CARRIED]
        finding.flagged, best, worst = direct or bool(carriers), finding.groups[0], finding.groups[-1]
        ways = ["directly"] * direct + [f"through {join(carriers)}"] * bool(carriers)
        finding.text = " ".join(
            [
                f"The model uses {finding.feature} {join(ways)}."
                if ways
                else f"No use of {finding.feature} was found.",
                f"It says {self._request.target} for {best.favourable.value:.1%} of {best.name} and for",
                f"{worst.favourable.value:.1%} of {worst.name}, a gap of {_percent(finding.gap, ' points')}.",
                *[f"Changing only {finding.feature} flips {_percent(finding.flips)} of the decisions."]
                * finding.HasField("flips"),
            ]
        )


def audit(model: TableModel, request: pb.AuditBiasRequest, work: Work, tell: Tell) -> pb.BiasReport:
    card, auditor = model.card, _Audit(model, request, work)
    report = pb.BiasReport(model=card.ref, digest=card.digest, target=request.target, inputs=len(auditor.rows))
    report.attribution = f"{usual_task(card, None).method}, in {card.outputs[0].scale}"
    for done, name in enumerate(request.protected):
        tell(done / len(request.protected), f"auditing {name}")
        report.findings.append(auditor.finding(name))
    return report
