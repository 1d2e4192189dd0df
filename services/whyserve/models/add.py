"""`add_model`: from a user's model to a checked version in a repository."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard, TaskKind
from whyserve.core.errors import FailedPrecondition, InvalidArgument, quote
from whyserve.models.configure import Location, gather_settings, pick_background, split_background
from whyserve.models.examples import Examples, RawColumn
from whyserve.models.heads import family_of
from whyserve.models.importers.checking import Check
from whyserve.models.importers.labelling import name_labels, read_truths
from whyserve.models.importers.sources import open_source
from whyserve.models.importers.trace import Hints, Source, Trace
from whyserve.models.manifest import Manifest
from whyserve.models.predictor import WEIGHTS, Predictor
from whyserve.models.reference import REFERENCE, Reference, sample_rows
from whyserve.models.repository import Repository, require_name

_CHECKED_ROWS = 2_000
_RECORDED_ROWS = 8


def add_model(
    repo: Location,
    name: str,
    model: Any,
    data: Any = None,
    labels: Sequence[Any] | np.ndarray | None = None,
    *,
    label_column: str | None = None,
    task: TaskKind | None = None,
    settings: Location | Mapping[str, Any] | None = None,
    **overrides: Any,
) -> ModelCard:
    """Stores `model` as the next version of `name`, after checking that it predicts as the original does.

    `model` is a live estimator, booster or torch module, or a file. `data` holds reference
    examples. `labels` are the class names in the model's order, or one true label an example;
    `label_column` names a column of `data` that holds the latter. `task` is needed only where a
    network's outputs leave it open. `settings`, a file or a mapping, and further keywords such as
    `threshold=` fill the `settings` of `model.yaml`.
    """
    repository = Repository(repo)
    require_name(name)
    if task not in (None, "binary", "multiclass", "regression"):
        problem = f"task: choose binary, multiclass or regression; got {quote(task)}"
        raise InvalidArgument("INVALID_SETTING", problem, "task")
    if isinstance(labels, str):
        labels, label_column = None, labels
    given = gather_settings(settings, overrides)
    source = open_source(model)
    chosen, background = split_background(source.settings | given)
    data = background if data is None else data
    examples = _made_up(source) if data is None else Examples(data, source.names or ())
    hints = _hints(examples, labels, label_column, has_data=data is not None)
    hints.task = task or ("binary" if chosen.threshold or chosen.positive_class else None)
    raw = examples.choose(source.names, source.width)
    limits.require_at_most(len(raw), limits.COLUMNS, "columns", "use fewer", "model")
    most = min(limits.REFERENCE_ROWS, limits.REFERENCE_CELLS // len(raw))
    if len(examples) > most:
        examples.keep(kept := sample_rows(len(examples), most))
        hints.truths = None if hints.truths is None else hints.truths[kept]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the libraries warn about the odd rows that probe them
        manifest, weights, rows, truths = _convert(source, raw, examples, hints, has_data=data is not None)
    rows = rows[:0] if data is None else rows
    reference = Reference(rows, pick_background(chosen, background, manifest["columns"], rows), truths)
    counts = {"reference_rows": len(rows), "background_rows": len(reference.background)}
    files = {WEIGHTS: weights, REFERENCE: reference.dump()}
    return repository.store(name, Manifest(settings=chosen, **manifest, **counts), files)


def _convert(
    source: Source, raw: list[RawColumn], examples: Examples, hints: Hints, has_data: bool
) -> tuple[dict[str, Any], bytes, np.ndarray, np.ndarray]:
    """The manifest's fields, the weights file, the reference rows and their true labels."""
    trace = Trace(raw, hints, examples)
    converted = source.convert(trace, trace.inputs)
    encoder = trace.encoder(converted.features)
    if not has_data and trace.has_categories:
        raise _needs_data(source)
    columns = trace.columns(encoder.used)
    rows = examples.rows(columns)
    columns = trace.with_observed_levels(columns, rows)
    # What is checked is the stored form, read back.
    predictor, _ = Predictor.load(Predictor(encoder, converted.head).dump({}))
    check = Check(source.kind, converted, predictor, trace, columns)
    sample = rows[sample_rows(len(rows), _CHECKED_ROWS)]
    columns = check.find_what_is_accepted(sample)
    try:
        link, expected = check.find_link(sample)
    except FailedPrecondition as error:
        if error.reason == "MODEL_FAILS":
            examples.rows(columns)  # names the row and the column, if a value is to blame
        raise
    rows = examples.rows(columns)
    labels, label_type = name_labels(converted, hints, link, predictor, rows)
    manifest = {
        "source": source.kind,
        "family": family_of(predictor.head),
        "task": link.task,
        "labels": labels,
        "label_type": label_type,
        "link": link.name,
        "link_slope": link.slope,
        "exact_trees": family_of(predictor.head) == "trees" and predictor.encoder.columnwise,
        "columns": tuple(columns),
    }
    recorded = {"check_rows": sample[:_RECORDED_ROWS], "check_scores": expected[:_RECORDED_ROWS]}
    return manifest, predictor.dump(recorded), rows, read_truths(hints.truths, labels, link.task)


def _hints(examples: Examples, labels: Any, label_column: str | None, has_data: bool) -> Hints:
    hints = Hints()
    if label_column is not None:
        if not has_data:
            raise InvalidArgument("MISSING_COLUMN", "label_column: there is no data; give --data", "label_column")
        hints.truths = examples.take_labels(label_column)
    if labels is not None:
        given = np.asarray(labels)
        distinct = given.ndim == 1 and given.dtype.kind != "f" and len(set(given.tolist())) == len(given)
        if has_data and len(given) == len(examples) and not (distinct and given.dtype.kind in "OU"):
            hints.truths = given
        elif given.ndim == 1 and len(set(map(str, given.tolist()))) == len(given):
            hints.names = given.tolist()
        else:
            problem = f"labels: give the class names, or one label for each example; got {len(given)} with repeats"
            raise InvalidArgument("INVALID_LABELS", problem, "labels")
    return hints


def _made_up(source: Source) -> Examples:
    """Rows to check a model with that comes without data."""
    width = len(source.names) if source.names else source.width
    if width is None:
        raise _needs_data(source)
    random = np.random.default_rng(0)
    return Examples(random.normal(size=(500, width)) * 10.0 ** random.integers(-1, 4, (500, width)))


def _needs_data(source: Source) -> FailedPrecondition:
    message = f"this {source.kind} does not tell enough about its columns; give example rows with --data"
    return FailedPrecondition("NO_REFERENCE_DATA", message, "data")
