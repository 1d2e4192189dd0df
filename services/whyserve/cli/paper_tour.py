"""`whyserve feedback reproduce`."""

import io
import tempfile
from pathlib import Path

from PIL import Image
from scipy import stats

import whyserve
from whyserve.cli.display import say, show_table
from whyserve.client.results import save
from whyserve.demo import paper


def _mean(outcome: paper.Outcome) -> str:
    values = outcome.accuracies
    return f"{values.mean():.2f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.2f}"


def _beeswarms(table: paper.Table, file: str) -> None:
    seen, panels = table.split(0.3, 0)[0], []
    data = table.frame.assign(income=table.labels).iloc[seen]
    with tempfile.TemporaryDirectory() as repo, whyserve.local(repo) as client:
        for title, leaves in (("Without knowledge", 0), ("With a decision tree's rules", 8)):
            model = client.inject_knowledge("census", None, data, "income", tree_leaves=leaves).result().model
            figure = client.summarize(model, table.frame[:300]).plot()
            figure.suptitle(title)
            figure.savefig(content := io.BytesIO())
            panels.append(Image.open(content))
    both = Image.new("RGB", (2 * panels[0].width, panels[0].height))
    for at, panel in enumerate(panels):
        both.paste(panel, (at * panel.width, 0))
    save(both.save, file)


def run(folder: Path, splits: int, epochs: int, plot: str | None) -> None:
    tables = paper.census(folder), paper.splice(folder)
    for at, table in enumerate(tables):
        say(f"\n{table.name}: accuracy in percent, as the mean and its 95% interval over {splits} splits\n", "bold")
        rows, plain = [], dict[float, float]()
        for cell, ours in zip(paper.CELLS, paper.by_our_defaults(table, splits), strict=True):
            again = paper.by_their_recipe(table, cell, splits, epochs)
            added = f"{ours.seconds / plain.setdefault(cell.share, ours.seconds) - 1:+.0%}" * (cell.rules != "none")
            theirs = f"{cell.theirs[at]:.2f}" if cell.theirs else ""
            rows.append((cell.name, theirs, _mean(again), _mean(ours), f"{ours.seconds:.2f} s", added))
        titles = "", "the paper", "its recipe here", "our defaults", "our training", "by rules"
        show_table(titles, rows, range(1, 6), wrap=False)
    say(
        "\nThe layers' widths, the injector, the tree and the wrong rules are our choices: the paper gives none.", "dim"
    )
    if plot:
        _beeswarms(tables[0], plot)
