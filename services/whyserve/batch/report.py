"""The report over all rows, as JSON and as one page without scripts."""

from collections.abc import Iterator
from typing import Any

import jinja2
import numpy as np

from whyserve.batch import exports, plots
from whyserve.batch.folder import Folder, writing
from whyserve.batch.tallies import ALL, Groups, Tally, pooled_shape
from whyserve.core.card import ModelCard
from whyserve.core.json_text import dump
from whyserve.core.structs import read_params
from whyserve.core.wording import show_number
from whyserve.gateway.plans import Plan

_COHORTS, _KINDS, _WORDS = 12, 4, 15  # that are shown
_FEATURES = 15


def _means(groups: Groups) -> Iterator[dict[str, Any]]:
    """The largest group first."""
    for label, sums in sorted(groups.items(), key=lambda item: (-item[1][0], item[0])):
        mean, absolute = np.split(sums[2:] / sums[0], 2)
        yield {"label": label, "rows": int(sums[0]), "score": sums[1] / sums[0], "mean": mean, "importance": absolute}


def _words(groups: Groups) -> dict[str, list[dict[str, Any]]]:
    """For each target, those that add most to it in all."""
    by_target: dict[str, list[dict[str, Any]]] = {}
    for key, (count, _, total, _) in sorted(groups.items(), key=lambda item: (-item[1][2], item[0])):
        target, _, word = key.partition("\0")
        if len(own := by_target.setdefault(target, [])) < _WORDS and total > 0:
            own.append({"word": word, "times": int(count), "total": total, "mean": total / count})
    return by_target


def _facts(card: ModelCard, plan: Plan, tally: Tally, rejected: int) -> dict[str, Any]:
    made, target = plan.opening.provenance, plan.task.target
    facts: dict[str, Any] = {
        name: getattr(made, name) for name in ("model", "digest", "method", "seed", "output", "scale")
    }
    facts |= {"params": read_params(made.params), "target": None if target is None else card.labels[target]}
    (whole,) = list(_means(tally.groups.get(ALL, {}))) or [{"rows": 0, "mean": [], "importance": []}]
    facts |= {"rows": whole["rows"], "rejected": rejected}
    kinds = {kind: groups for kind, groups in tally.groups.items() if kind != ALL}
    if card.text:
        facts["words"] = _words(kinds.pop("words", {}))
    if card.modality == "table":
        facts |= {
            "feature_names": [one.name for one in card.features],
            "importance": whole["importance"],
            "mean": whole["mean"],
        }
    return facts | {"cohorts": {kind: list(_means(groups)) for kind, groups in kinds.items()}}


def _page(card: ModelCard, facts: dict[str, Any], sample: np.ndarray) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    pages.filters.update(number=show_number, count="{:,}".format)
    pages.globals.update(dots=plots.dots, np=np, zip=zip)
    order = np.argsort(-np.array(facts.get("importance", [])), kind="stable")[:_FEATURES].tolist()
    standing = {card.features[at].name: place for place, at in enumerate(order)}
    kinds = sorted(
        facts["cohorts"],
        key=lambda kind: standing.get(kind, _FEATURES if kind in facts.get("feature_names", ()) else -1),
    )
    own = sum(kind not in facts.get("feature_names", ()) for kind in kinds)
    cohorts = {kind: facts["cohorts"][kind][:_COHORTS] for kind in kinds[: max(own, _KINDS)]}
    drawn = plots.plots(card, sample, order) if sample.size else None
    grid = pooled_shape(card) if card.image else None
    return pages.get_template("report.html").render(
        card=card, r=facts, order=order, cohorts=cohorts, plots=drawn, grid=grid
    )


def write(folder: Folder, card: ModelCard, plan: Plan, as_csv: bool) -> dict[str, Any]:
    """Gives what is in report.json."""
    pieces, tally = sorted(folder.done()), Tally()
    for piece in pieces:
        tally.add(Tally.load(folder.of(piece, "tally")))
    rejected = exports.write_csv((folder.of(piece, "rejected") for piece in pieces), folder.root / "rejected.csv")
    if as_csv:
        exports.write_csv(map(folder.part, pieces), folder.root / "explanations.csv")
    facts = _facts(card, plan, tally, rejected)
    for name, content in (("report.json", dump(facts)), ("report.html", _page(card, facts, tally.sample).encode())):
        with writing(folder.root / name) as stream:
            stream.write(content)
    return facts
