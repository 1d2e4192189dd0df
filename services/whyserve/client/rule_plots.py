"""The regions of a proof on their picture, and the groups of inputs that the same rules cover."""

import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke

from whyserve.client.concept_plots import colour
from whyserve.client.concepts import open_image
from whyserve.client.media_plots import literal
from whyserve.client.results import File, save
from whyserve.client.rules import RuleExplanation, RuleSet
from whyserve.core.errors import FailedPrecondition

_FRAMES, _CLUSTERS = 4, 8
_SIDE = 800


def _wrapped(text: str, width: int) -> str:
    return "\n".join(literal(line, width + 1) for line in textwrap.wrap(text, width, max_lines=6))


def plot_proofs(explanations: Sequence[RuleExplanation], file: File) -> Figure:
    """Regions that the proof does not use are dotted. A sequence shows the frames where its episodes are clearest."""
    if not explanations[0].takes_images:
        raise FailedPrecondition("NO_PICTURE", "only a proof about an image can be drawn; print its `proof`")
    shown = [[region for region in one.regions if region.probability >= 0.5] for one in explanations]
    frames = [
        sorted(list(dict.fromkeys(region.image for region in sorted(own, key=lambda one: not one.used)))[:_FRAMES])
        for own in shown
    ]
    across = max(1, *map(len, frames))
    figure = Figure(figsize=(max(6, 4 * across), 5.4 * len(explanations)), dpi=110, layout="constrained")
    panels = figure.subfigures(len(explanations), squeeze=False)[:, 0]
    for panel, one, regions, images in zip(panels, explanations, shown, frames, strict=True):
        panel.suptitle(_wrapped(one.text, max(68, 46 * across)), fontsize=10)
        names = sorted({region.name for region in regions})
        for axes, image in zip(
            panel.subplots(1, max(len(images), 1), squeeze=False)[0], images or [one.first_image], strict=True
        ):
            picture = one.picture(image)
            extent = 0, picture.width, picture.height, 0
            picture.thumbnail((_SIDE, _SIDE))
            axes.imshow(picture, extent=extent)
            axes.set_axis_off()
            for region in (region for region in regions if region.image == image):
                own, edge = (
                    colour(names.index(region.name)),
                    [withStroke(linewidth=3.5 if region.used else 2, foreground="k")],
                )
                axes.add_patch(
                    Polygon(
                        region.outline,
                        fill=False,
                        color=own,
                        linewidth=2.2 if region.used else 1,
                        linestyle="-" if region.used else ":",
                        path_effects=edge,
                    )
                )
                top = region.outline[region.outline[:, 1].argmin()]
                axes.text(
                    *top,
                    literal(region.name, 24),
                    color=own,
                    va="bottom",
                    ha="center",
                    fontsize=11 if region.used else 8,
                    zorder=3 + region.used,
                    path_effects=edge,
                )
    save(figure.savefig, file)
    return figure


def plot_clusters(rules: RuleSet, file: File) -> Figure:
    clusters = rules.clusters[:_CLUSTERS]
    figure = Figure(figsize=(9, 1.35 * len(clusters)), dpi=110, layout="constrained")
    for (left, right), cluster in zip(
        figure.subplots(len(clusters), 2, squeeze=False, width_ratios=(1, 6)), clusters, strict=True
    ):
        left.set_axis_off()
        right.set_axis_off()
        if cluster.picture:
            left.imshow(open_image(cluster.picture))
        else:
            left.pie([len(cluster.members), rules.inputs - len(cluster.members)], colors=[colour(4), "#dddddd"])
        reasons = "; ".join(f"{at + 1}. {rules.rules[at].text}" for at in cluster.rules) or rules.otherwise.text
        right.text(
            0, 1, f"{len(cluster.members):,} inputs, fidelity {cluster.fidelity:.2f}", va="top", fontweight="bold"
        )
        right.text(
            0,
            0.8,
            _wrapped(reasons + f". Like {cluster.description}" * bool(cluster.description), 115),
            va="top",
            fontsize=8,
        )
    save(figure.savefig, file)
    return figure
