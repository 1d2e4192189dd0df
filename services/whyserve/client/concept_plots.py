"""The concept gallery, an input with its concepts outlined, and the cluster map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke

from whyserve.client.concept_reports import Cluster, ClusterReport
from whyserve.client.concepts import Concept, ConceptExplanation, open_image
from whyserve.client.media_plots import DOWN, UP, literal
from whyserve.client.results import File, save
from whyserve.core import overlays
from whyserve.core.errors import FailedPrecondition
from whyserve.core.pictures import Frame

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7", "#999999")
_MARKERS = "os^D"
_CROP_INCHES, _CAPTION_INCHES = 0.95, 2.0
_ROWS = 12  # of a gallery, before it gets a second column
_PANELS = 6
_SIDE = 1000  # pixels of a picture in a figure


def colour(at: int) -> str:
    return _COLOURS[at % len(_COLOURS)]


def _caption(concept: Concept) -> str:
    count = len(concept.channels)
    lines = [concept.id] * bool(concept.name and count)
    lines += [f"{count} channel{'s' * (count > 1)}" if count else f"taught in {concept.layer}"]
    lines += [f"{one.share:+.0%} of {str(one.label).partition(', ')[0]}" for one in concept.classes[:2]]
    lines += [f"TCAV {one.score:.2f} for {one.label}" for one in concept.tcav if one.significant][:3]
    return "\n".join(literal(line, 36) for line in lines)


def plot_gallery(concepts: Sequence[Concept], file: File) -> Figure:
    if not concepts:
        raise FailedPrecondition("NO_CONCEPTS", "there are no concepts to draw; discover or teach some")
    across, crops = 1 + (len(concepts) > _ROWS), max(len(concept.examples) for concept in concepts)
    down, caption = -(-len(concepts) // across), _CAPTION_INCHES / _CROP_INCHES
    width = caption + crops + 0.2
    figure = Figure(figsize=(_CROP_INCHES * width * across, _CROP_INCHES * down), dpi=120)
    axes = figure.add_axes((0, 0, 1, 1))
    for at, concept in enumerate(concepts):
        left, top = at // down * width + 0.1, at % down
        axes.text(left, top + 0.08, literal(str(concept), 24), va="top", fontsize=10, fontweight="bold")
        axes.text(left, top + 0.29, _caption(concept), va="top", fontsize=8)
        for place, example in enumerate(concept.examples):
            start = left + caption + place
            axes.imshow(open_image(example.picture), extent=(start, start + 0.95, top + 0.975, top + 0.025))
    axes.set(xlim=(0, width * across), ylim=(down, 0))
    axes.set_axis_off()
    save(figure.savefig, file)
    return figure


def _draw_outlines(panel: Any, one: ConceptExplanation, top: int) -> None:
    """Named concepts go first: they are what a reader can use."""
    picture, frame = one.picture(), one.frame
    shown = sorted(sorted(one.concepts, key=lambda concept: not concept.name)[:top], key=lambda c: -abs(c.relevance))
    grid = panel.add_gridspec(2, 2 + max(-(-len(shown) // 2), 3))
    axes, small = panel.add_subplot(grid[:, :2]), picture.copy()
    small.thumbnail((_SIDE, _SIDE))
    axes.imshow(small, extent=(0, frame.width, frame.height, 0))
    axes.set_axis_off()
    predicted, target = (literal(one.card.short_label(str(label)), 24) for label in (one.predicted, one.target))
    axes.set_title(
        f"{one.card.ref}: predicted {predicted}\nrelevance for {target}; dashed: against", loc="left", fontsize=10
    )
    seen = picture.resize((224, 224), box=frame.box)
    for at, concept in enumerate(shown):
        style: dict[str, Any] = {
            "edgecolor": colour(at),
            "linestyle": "-" if concept.relevance >= 0 else "--",
            "linewidth": 2,
        }
        for region in concept.regions:
            axes.add_patch(
                Polygon(region, fill=False, path_effects=[withStroke(linewidth=3.2, foreground="k")], **style)
            )
        own = panel.add_subplot(grid[at % 2, 2 + at // 2], xticks=[], yticks=[])
        heatmap = np.zeros((1, 1)) if concept.heatmap is None else concept.heatmap
        sign = -1 if concept.kind == "taught" and concept.relevance < 0 else 1
        own.imshow(overlays.overlay(seen, sign * heatmap, Frame(224, 224, 0, 0, 224, 224)))
        own.spines[:].set(edgecolor=colour(at), linewidth=4)
        own.set_title(f"{literal(str(concept), 18)} ({concept.relevance:+.2g})", fontsize=9)


def plot_outlines(explanations: Sequence[ConceptExplanation], file: File, top: int) -> Figure:
    columns = 2 + max(-(-min(top, max(len(one.concepts) for one in explanations)) // 2), 3)
    figure = Figure(figsize=(2.1 * columns, 4.7 * len(explanations)), dpi=120, layout="constrained")
    for panel, one in zip(figure.subfigures(len(explanations), squeeze=False)[:, 0], explanations, strict=True):
        _draw_outlines(panel, one, top)
    save(figure.savefig, file)
    return figure


def _draw_cluster(panel: Any, report: ClusterReport, cluster: Cluster) -> None:
    scores = f"shortcut {cluster.shortcut:.2f}, rarity {cluster.rarity:.2f}"
    panel.suptitle(f"{cluster.id}: {cluster.kind}, {cluster.size:,} inputs\n{scores}", fontsize=9)
    if cluster.mean_map.ndim == 2:
        prototype, mean = panel.subplots(1, 2, subplot_kw={"xticks": [], "yticks": []})
        height, width = cluster.mean_map.shape
        if cluster.picture:  # a caller without the role `cases` gets none
            prototype.imshow(picture := open_image(cluster.picture))
            width, height = picture.size
        most = np.abs(cluster.mean_map).max() or 1
        mean.imshow(cluster.mean_map, "RdBu_r", vmin=-most, vmax=most, extent=(0, width, height, 0))
        for axes, label in ((prototype, "prototype"), (mean, "mean map")):
            axes.spines[:].set(edgecolor=colour(cluster.id), linewidth=3)
            axes.set_xlabel(label, fontsize=8)
        return
    axes, order = panel.subplots(), np.argsort(-np.abs(cluster.mean_map), kind="stable")[:5][::-1]
    values, names = cluster.mean_map[order], [literal(report.feature_names[at], 18) for at in order]
    axes.barh(range(len(order)), values, color=[UP if value > 0 else DOWN for value in values], tick_label=names)
    axes.tick_params(labelsize=8)
    axes.spines[:].set(edgecolor=colour(cluster.id), linewidth=2)


def _draw_runs(axes: Any, report: ClusterReport) -> None:
    for row, run in enumerate(runs := report.temporal_prototypes):
        starts = np.cumsum([0, *run.durations[:-1]])
        bars = axes.barh(row, run.durations, left=starts, color=list(map(colour, run.clusters)), edgecolor="w")
        axes.bar_label(bars, run.clusters, label_type="center", fontsize=9)
    labels = [f"{len(run.sequences)} sequences, fit {run.fit:.0%}, {run.compression:.1f}× shorter" for run in runs]
    axes.set(yticks=range(len(runs)), yticklabels=labels, xlabel="frames", ylim=(len(runs) - 0.5, -0.5))


def plot_clusters(report: ClusterReport, file: File) -> Figure:
    heights = [6.0, *[0.8 + 0.4 * len(report.temporal_prototypes)] * bool(report.temporal_prototypes)]
    figure = Figure(figsize=(12, sum(heights)), dpi=120, layout="constrained")
    main, *runs = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    left, right = main.subfigures(1, 2)
    axes = left.add_subplot(xticks=[], yticks=[])
    target = literal(str(report.target).partition(", ")[0], 24)
    axes.set_title(f"{report.model}: {report.method} maps for {target}, by t-SNE", loc="left", fontsize=10)
    for cluster in report.clusters:
        places = report.embedding[report.assignments == cluster.id]
        marker = _MARKERS[cluster.id // len(_COLOURS)]
        axes.scatter(*places.T, s=12, color=colour(cluster.id), marker=marker, linewidths=0)
        middle = report.embedding[report.indices == cluster.prototype][0]
        axes.text(*middle, str(cluster.id), fontweight="bold", path_effects=[withStroke(linewidth=3, foreground="w")])
    for panel, cluster in zip(right.subfigures(_PANELS // 2, 2, hspace=0.06).flat, report.clusters, strict=False):
        _draw_cluster(panel, report, cluster)
    for panel in runs:
        _draw_runs(panel.subplots(), report)
    save(figure.savefig, file)
    return figure
