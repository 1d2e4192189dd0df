"""Bar, waterfall and beeswarm plots. They use no pyplot state, so they work in threads and without a screen."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from whyserve.client.explanations import Explanation
from whyserve.client.media_plots import DOWN, UP, draw_pictures, draw_texts, literal
from whyserve.client.results import File, Summary, save
from whyserve.client.swarms import swarm
from whyserve.core.errors import InvalidArgument, choices, quote
from whyserve.core.methods import described
from whyserve.core.wording import show_number

_GREY = "#9a9a9a"
_DOTS = 2000


def _figure(kind: str, kinds: Sequence[str], lines: Sequence[int]) -> tuple[Figure, list[Any]]:
    """A figure with one panel for each count of lines."""
    if kind not in kinds:
        raise InvalidArgument("INVALID_PARAMETER", f"kind: {quote(kind)} is unknown; {choices(kind, kinds)}", "kind")
    figure = Figure(figsize=(8.5, sum(0.36 * count + 1.5 for count in lines)), dpi=120, layout="constrained")
    panels = list(figure.subplots(len(lines), squeeze=False)[:, 0])
    for axes in panels:
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
        axes.invert_yaxis()
    return figure, panels


def plot_explanations(explanations: Sequence[Explanation], file: File, kind: str | None, top: int) -> Figure:
    card, method = explanations[0].batch.card, described(explanations[0].batch.method)
    if (card.image and kind) or (kind == "waterfall" and not method.adds_up):
        problem = "an image is drawn as itself" if card.image else f"the values of {method.name} do not add up"
        raise InvalidArgument("INVALID_PARAMETER", f"kind: {problem}; leave it out", "kind")
    if kind is None and card.modality != "table":
        figure = (draw_pictures if card.image else draw_texts)(explanations)
    else:
        lines = [min(len(one.values), top + 1) for one in explanations]
        figure, panels = _figure(kind or "bar", ("bar", "waterfall"), lines)
        for axes, one in zip(panels, explanations, strict=True):
            _draw_explanation(axes, one, kind == "waterfall", top)
    save(figure.savefig, file)
    return figure


def _draw_explanation(axes: Any, one: Explanation, waterfall: bool, top: int) -> None:
    batch, account = one.batch, one.account
    order = np.argsort(-np.abs(one.values), kind="stable")
    shown, rest = (order, order[:0]) if len(order) <= top + 1 else (order[:top], order[top:])
    names = [literal(account.fact(at)) for at in shown]
    values, errors = one.values[shown], np.nan_to_num(one.std_errors[shown])
    if len(rest):
        names.append(f"{len(rest)} other {'words' if batch.card.text else 'features'}")
        values, errors = np.append(values, one.values[rest].sum()), np.append(errors, 0)
    starts = one.base_value + values[::-1].cumsum()[::-1] - values if waterfall else np.zeros(len(values))
    spread = 1.96 * errors if errors.any() and not waterfall else None
    bars = axes.barh(
        range(len(values)),
        values,
        0.7,
        starts,
        color=np.where(values > 0, UP, DOWN),
        xerr=spread,
        ecolor="#444",
    )
    axes.bar_label(bars, [show_number(value, "+") for value in values], padding=3, fontsize=9)
    axes.set_yticks(range(len(names)), names)
    axes.use_sticky_edges = False
    axes.margins(x=0.15, y=0.02)
    axes.axvline(one.base_value if waterfall else 0, color=_GREY, linewidth=0.8)
    caption = f"effect on {literal(str(one.target))} ({batch.scale})" + (
        ", with 95% intervals" if spread is not None else ""
    )
    if waterfall:
        end = one.base_value + values.sum()
        axes.axvline(end, color=_GREY, linewidth=0.8, linestyle="--")
        whose = {"shap": "output", "lime": "local model's output"}.get(batch.method, "values' sum")
        journey = f"from the base {show_number(one.base_value)} to the {whose} {show_number(end)}"
        caption = f"{batch.scale} of {literal(str(one.target))}: {journey}"
    axes.set_xlabel(caption)
    axes.set_title(
        textwrap.fill(literal(f"{batch.model} by {batch.method}: predicted {one.predicted}", 120), 70),
        loc="left",
        fontsize=11,
    )


def plot_summary(summary: Summary, file: File, kind: str, top: int) -> Figure:
    order = np.argsort(-summary.importance, kind="stable")[:top]
    figure, (axes,) = _figure(kind, ("beeswarm", "bar"), [len(order) * 4 // 3])
    effect = f"effect on {literal(str(summary.target))} ({summary.scale})"
    if kind == "bar":
        bars = axes.barh(range(len(order)), summary.importance[order], 0.7, color=DOWN)
        axes.bar_label(bars, [show_number(value) for value in summary.importance[order]], padding=3, fontsize=9)
        axes.set_xlabel(f"mean absolute {effect}")
    else:
        colours = colormaps["coolwarm"].with_extremes(bad=_GREY)
        dots = np.random.default_rng(0).permutation(len(summary.values))[:_DOTS]
        reach = float(np.ptp(summary.values)) if summary.values.size else 0.0
        for line, at in enumerate(order):
            values = summary.values[dots, at]
            axes.scatter(
                values,
                line + swarm(values, reach),
                s=9,
                color=colours(summary.ranks[dots, at]),
                linewidths=0,
            )
        axes.axvline(0, color=_GREY, linewidth=0.8, zorder=0)
        scale = figure.colorbar(
            ScalarMappable(cmap=colours), ax=axes, ticks=[0, 1], aspect=40, label="value (grey: no order)"
        )
        scale.set_ticklabels(["low", "high"])
        axes.set_xlabel(effect)
    axes.set_yticks(range(len(order)), [literal(summary.card.features[at].display_name) for at in order])
    axes.set_title(f"{summary.model} by {summary.method}, {len(summary.values):,} inputs", loc="left", fontsize=11)
    save(figure.savefig, file)
    return figure
