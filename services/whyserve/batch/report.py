"""The report over all rows, as JSON and as one page without scripts."""

from collections.abc import Iterator
from typing import Any

import jinja2
import numpy as np

from whyserve.batch import exports
from whyserve.batch.folder import Folder, writing
from whyserve.batch.tallies import ALL, Groups, Tally, pooled_shape
from whyserve.client.results import read_params
from whyserve.core.card import ModelCard
from whyserve.core.json_text import dump
from whyserve.core.wording import show_number
from whyserve.gateway.plans import Plan
from whyserve.gateway.summaries import ranks_of

_COHORTS, _KINDS, _WORDS = 12, 4, 15  # that are shown
_FEATURES, _DEPENDENCES = 15, 6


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


def _placed(numbers: np.ndarray) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """Places from 0 to 1, and those of some round numbers."""
    from matplotlib.ticker import MaxNLocator

    low, high = (numbers.min(), numbers.max()) if np.ptp(numbers) else (numbers[0] - 1, numbers[0] + 1)
    ticks = [tick for tick in np.array(MaxNLocator(5).tick_values(low, high)).tolist() if low <= tick <= high]
    return (numbers - low) / (high - low), [((tick - low) / (high - low), f"{tick + 0.0:,.10g}") for tick in ticks]


def _plots(card: ModelCard, sample: np.ndarray, order: list[int]) -> dict[str, Any]:
    from whyserve.client.plots import swarm

    sample = sample[sample[:, 0].argsort()]
    values, rows = np.split(sample[:, 1:], [len(card.features)], axis=1)
    places, ticks = _placed(np.append(values[:, order], 0))
    places, shades = (
        places[:-1].reshape(len(values), -1).T,
        np.nan_to_num(ranks_of(card, rows) * 4.999, nan=5).astype(int),
    )
    lines = [(at, own, swarm(own, 1.0), shades[:, at]) for at, own in zip(order, places, strict=True)]
    dependences = []
    for at in [at for at in order if len(card.features[at].columns) == 1][:_DEPENDENCES]:
        column, cells = card.columns[index := card.features[at].columns[0]], rows[:, index]
        if column.categorical:
            levels, counts = np.unique(cells, return_counts=True)
            levels = levels[np.sort(np.argsort(-counts, kind="stable")[:_COHORTS])]
            found = (cells[:, None] == levels) | (np.isnan(cells)[:, None] & np.isnan(levels))
            kept, jitter = found.any(axis=1), np.random.default_rng(0).uniform(0.25, 0.75, len(cells))
            names = [str(name if (name := column.value(level)) is not None else "missing") for level in levels.tolist()]
            across = (
                ((found.argmax(axis=1) + jitter) / len(levels))[kept],
                [((n + 0.5) / len(levels), name) for n, name in enumerate(names)],
            )
        elif (kept := ~np.isnan(cells)).any():
            across = _placed(cells[kept])
        else:
            continue
        dependences.append((at, across, _placed(values[kept, at]), column.categorical))
    return {"swarm": lines, "ticks": ticks, "dependences": dependences, "dots": len(sample)}


def _dots(across: np.ndarray, down: np.ndarray) -> str:
    """An SVG path whose round caps are the dots."""
    points = np.unique(np.rint(np.column_stack([across, down])).astype(int), axis=0)
    return "".join(f"M{x} {y}h0" for x, y in points.tolist())


def _page(card: ModelCard, facts: dict[str, Any], sample: np.ndarray) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    pages.filters.update(number=show_number, count="{:,}".format)
    pages.globals.update(dots=_dots, np=np, zip=zip)
    order = np.argsort(-np.array(facts.get("importance", [])), kind="stable")[:_FEATURES].tolist()
    standing = {card.features[at].name: place for place, at in enumerate(order)}
    kinds = sorted(
        facts["cohorts"],
        key=lambda kind: standing.get(kind, _FEATURES if kind in facts.get("feature_names", ()) else -1),
    )
    own = sum(kind not in facts.get("feature_names", ()) for kind in kinds)
    cohorts = {kind: facts["cohorts"][kind][:_COHORTS] for kind in kinds[: max(own, _KINDS)]}
    plots = _plots(card, sample, order) if sample.size else None
    grid = pooled_shape(card) if card.image else None
    return pages.get_template("report.html").render(
        card=card, r=facts, order=order, cohorts=cohorts, plots=plots, grid=grid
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
