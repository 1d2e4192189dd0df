"""The concept service's results in a terminal."""

from collections.abc import Sequence

import numpy as np

from whyserve.cli.display import bar, say, say_more, show_table
from whyserve.client.concept_reports import AblationReport, ClusterReport
from whyserve.client.concepts import Concept, ConceptExplanation, ConceptIndex

_SHOWN = 40
_INPUTS = 10
_ARMS = {
    "chosen": "the chosen",
    "irrelevant": "irrelevant ones",
    "random": "random ones",
    "random_channels": "random channels",
}


def _short(label: object) -> str:
    return str(label).partition(", ")[0]


def _number(value: float, form: str) -> str:
    return "" if np.isnan(value) else format(value, form)


def show_index(index: ConceptIndex) -> None:
    if index.inputs:
        say(f"{len(index)} concepts of {index.layer} matter to {index.model} on {index.inputs:,} inputs.", "bold")
    if not index:
        return say(f"{index.model} has no concepts yet; try `whyserve concepts discover` or `teach`.")

    def bearing(concept: Concept) -> str:
        shares = [f"{_short(one.label)} {one.share:+.0%}" for one in concept.classes]
        return ", ".join(
            [*shares, *(f"{_short(one.label)} TCAV {one.score:.2f}" for one in concept.tcav if one.significant)][:3]
        )

    rows = [(one.id, one.name or "", one.layer, len(one.channels) or "", bearing(one)) for one in index[:_SHOWN]]
    show_table(("id", "name", "layer", "channels", "matters for"), rows, [3])
    return say_more(len(index), _SHOWN, "concepts")


def show_concept(concept: Concept) -> None:
    assert concept.teaching is not None
    made = concept.teaching
    say(f"Learned {concept} ({concept.id}) in {concept.layer} from {made.examples} examples.", "bold")
    figures = {
        "located in": (made.located, ".0%"),
        "overlap": (made.overlap, ".2f"),
        "separation": (made.separation, ".2f"),
        "false finds in": (made.false_finds, ".0%"),
    }
    say(
        "On held-out examples: "
        + ", ".join(f"{word} {shown}" for word, one in figures.items() if (shown := _number(*one)))
        + "."
    )
    rows = [
        (
            _short(one.label),
            one.inputs,
            f"{one.score:.2f} ({one.low:.2f} to {one.high:.2f})",
            f"{one.random_score:.2f}",
            f"{one.effect:+.3g}",
            f"{one.p_value:.3f}",
            "yes" if one.significant else "no",
        )
        for one in concept.tcav
        if one.inputs
    ]
    show_table(("class", "inputs", "TCAV (95%)", "random", "effect", "p", "significant"), rows, range(1, 6))
    if unseen := [_short(one.label) for one in concept.tcav if not one.inputs]:
        say(f"No TCAV score for {', '.join(unseen)}: no reference picture is predicted as that.")


def show_explanations(explanations: Sequence[ConceptExplanation], names: Sequence[str]) -> None:
    for one in explanations[:_INPUTS]:
        say(f"{names[one.index]}: " * bool(names) + one.text, "bold")
        largest = max((abs(concept.relevance) for concept in one.concepts), default=0)
        rows = [
            (own.id, own.name or "", f"{own.relevance:+.3g}", bar(own.relevance, largest), len(own.regions))
            for own in one.concepts
        ]
        show_table(("concept", "name", "relevance", "", "regions"), rows, [2, 4])
        if not np.isnan(one.rest):
            say(f"The layer's other concepts hold {one.rest:+.3g} of its {one.layer_relevance:+.3g}.\n", "dim")
    say_more(len(explanations), _INPUTS, "inputs")


def show_ablation(report: AblationReport) -> None:
    count = len(report.labels_before)
    say(f"{report.model} without {', '.join(map(str, report.chosen.concepts[:_SHOWN]))}", "bold")
    for at in range(count if count <= _INPUTS else 0):
        before, after = _short(report.labels_before[at]), _short(report.labels_after[at])
        scores = f"{before} goes from {report.scores_before[at]:.3g} to {report.scores_after[at]:.3g}"
        say(
            f"{report.names[at] if report.names else at}: {scores}"
            + f", and the label is now {after}" * (after != before)
        )
    if not np.isnan(report.f1):
        truth = "the true labels" if report.truth == "labels" else "its own predictions"
        say(f"Untouched, its F1 on {count:,} input{'s' * (count > 1)} is {report.f1:.3f}, against {truth}.")
    rows = [
        (
            _ARMS[arm.name],
            f"{arm.count:.0f}",
            f"{arm.channels:.0f}",
            _number(arm.f1, ".3f") + f" ({arm.f1_low:.2f} to {arm.f1_high:.2f})" * (arm.f1_high - arm.f1_low > 0.005),
            f"{arm.changed:.1%}",
            f"{arm.output_change:+.3g}",
        )
        for arm in report.arms
    ]
    show_table(("without", "concepts", "channels", "F1", "changed", "output"), rows, range(1, 6))


def show_clusters(report: ClusterReport) -> None:
    say(f"{len(report.indices):,} inputs of {report.model}, by their {report.method} maps for {report.target}", "bold")
    names, rows = dict(zip(report.indices.tolist(), report.names, strict=False)), []
    for one in report.clusters:
        prototype = names.get(one.prototype, f"input {one.prototype}")
        strongest = np.unravel_index(np.abs(one.mean_map).argmax(), one.mean_map.shape)
        if report.feature_names:
            place = report.feature_names[strongest[0]]
        else:
            down, across = (3 * at // side for at, side in zip(strongest, one.mean_map.shape, strict=True))
            place = f"{('top', 'middle', 'bottom')[down]} {('left', 'centre', 'right')[across]}"
        rows.append((one.id, one.kind, f"{one.size:,}", f"{one.shortcut:.2f}", f"{one.rarity:.2f}", place, prototype))
    show_table(("", "kind", "inputs", "shortcut", "rarity", "strongest", "prototype"), rows, [2, 3, 4])
    for run in report.temporal_prototypes:
        steps = " → ".join(
            f"{one} ({length:.1f} frames)" for one, length in zip(run.clusters, run.durations, strict=True)
        )
        say(
            f"{len(run.sequences)} like {run.sequences[0]}: {steps}; fits {run.fit:.0%}, {run.compression:.1f}× shorter"
        )
