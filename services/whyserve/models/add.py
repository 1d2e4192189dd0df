"""`add_model`: from a user's model to a checked version in a repository."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard, TaskKind
from whyserve.core.errors import FailedPrecondition, InvalidArgument, quote
from whyserve.core.media import as_array
from whyserve.core.methods import GRADIENT_METHODS
from whyserve.core.prolog_files import is_prolog_file
from whyserve.core.work import Work
from whyserve.models.configure import Location, gather_settings, pick_background, split_background
from whyserve.models.examples import Examples, RawColumn
from whyserve.models.heads import family_of
from whyserve.models.importers.checking import Check
from whyserve.models.importers.labelling import in_its_names, name_labels, read_truths
from whyserve.models.importers.mlflow_folders import signature_of
from whyserve.models.importers.remote_models import with_details
from whyserve.models.importers.sources import open_source, read, takes_media
from whyserve.models.importers.trace import Hints, Source, Trace
from whyserve.models.manifest import Manifest, NetworkFacts, Settings
from whyserve.models.predictor import WEIGHTS, Predictor
from whyserve.models.reference import REFERENCE, Reference, sample_rows
from whyserve.models.remote.head import Remote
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
    preprocessing: Any = None,
    remote: Mapping[str, Any] | None = None,
    settings: Location | Mapping[str, Any] | None = None,
    **overrides: Any,
) -> ModelCard:
    """Stores `model` as the next version of `name`, after checking that it predicts as the original does.

    `model` is a live estimator, booster or torch module, a learned program, a file, an MLflow folder,
    "timm:ID", "hf:ID", or the URL of a model on a server, which `remote` says more about.
    `data` holds reference examples, or a program's background.
    `labels` are the class names in the model's order, or one true label an example;
    `label_column` names a column of `data` that holds the latter. `task` is needed only where a
    network's outputs leave it open, and `preprocessing` only for an image or text model that does
    not bring its own. `settings`, a file or a mapping, and further keywords such as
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
    if is_prolog_file(model) or (hasattr(model, "background") and hasattr(model, "prolog")):
        from whyserve.models.importers.programs import convert

        return repository.store(name, *convert(model, data, Settings.parse(given)))
    with warnings.catch_warnings(), with_details():
        warnings.simplefilter("ignore")  # the libraries warn about the odd inputs that probe them
        names, model = signature_of(model), read(model, remote)
        if takes_media(model, data, preprocessing):
            from whyserve.models.importers.media import MediaSource  # loads torch

            media, chosen = MediaSource(model, data, preprocessing, label_column), Settings.parse(given)
            hints = _hints(len(media.examples), media.examples.truths, labels, task, chosen)
            fields, files = media.convert(hints)
            return repository.store(name, Manifest(settings=chosen, **fields), files)
        source = open_source(model)
        source = replace(source, names=source.names or names)
        return repository.store(name, *_table_version(source, data, labels, label_column, task, given))


def _table_version(
    source: Source, data: Any, labels: Any, label_column: str | None, task: TaskKind | None, given: dict[str, Any]
) -> tuple[Manifest, dict[str, bytes]]:
    chosen, background = split_background(source.settings | given)
    data = background if data is None else data
    examples = _made_up(source) if data is None else Examples(data, source.names or ())
    if label_column is not None and data is None:
        raise InvalidArgument("MISSING_COLUMN", "label_column: there is no data; give --data", "label_column")
    truths = None if label_column is None else examples.take_labels(label_column)
    hints = _hints(0 if data is None else len(examples), truths, labels, task, chosen)
    hints.has_data = data is not None
    raw = examples.choose(source.names, source.width)
    limits.require_at_most(len(raw), limits.COLUMNS, "columns", "use fewer", "model")
    most = min(limits.REFERENCE_ROWS, limits.REFERENCE_CELLS // len(raw))
    if len(examples) > most:
        examples.keep(kept := sample_rows(len(examples), most))
        hints.truths = None if hints.truths is None else hints.truths[kept]
    manifest, files, rows, truths = _convert(source, raw, examples, hints)
    rows = rows[:0] if data is None else rows
    reference = Reference(rows, pick_background(chosen, background, manifest["columns"], rows), truths)
    counts = {"reference_rows": len(rows), "background_rows": len(reference.background)}
    return Manifest(settings=chosen, **manifest, **counts), files | {REFERENCE: reference.dump()}


def _convert(
    source: Source, raw: list[RawColumn], examples: Examples, hints: Hints
) -> tuple[dict[str, Any], dict[str, bytes], np.ndarray, np.ndarray]:
    """The manifest's fields, the model's files, the reference rows and their true labels."""
    trace = Trace(raw, hints, examples)
    converted = source.convert(trace, trace.inputs)
    encoder = trace.encoder(converted.features)
    if not hints.has_data and trace.has_categories:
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
    labels, label_type = name_labels(
        converted.classes, hints, link.task, expected.shape[1], lambda: link.scores(predictor.run(rows, Work()))
    )
    manifest: dict[str, Any] = {
        "source": source.kind,
        "family": family_of(predictor.head),
        "task": link.task,
        "labels": labels,
        "label_type": label_type,
        "link": link.name,
        "link_slope": link.slope,
        "exact_trees": family_of(predictor.head) == "trees" and predictor.encoder.columnwise,
        "columns": tuple(columns),
        "remote": predictor.head.settings if isinstance(predictor.head, Remote) else None,
    }
    recorded = {"check_rows": sample[:_RECORDED_ROWS], "check_scores": expected[:_RECORDED_ROWS]}
    files = {WEIGHTS: predictor.dump(recorded)}
    linear = manifest["family"] == "linear"
    if (converted.module or linear) and not predictor.encoder.columnwise:
        obstacle = "a preprocessing step mixes its columns, so no gradient belongs to one of them"
        manifest["network"] = NetworkFacts(obstacles=dict.fromkeys(GRADIENT_METHODS, obstacle))
    elif linear:
        manifest["network"] = NetworkFacts(obstacles=dict.fromkeys(("guided_backprop", "gradcam"), "it has no layers"))
    elif converted.module:
        from whyserve.models.importers.torch_models import for_gradients

        features = predictor.encoder(sample[:64]).astype(np.float32)
        manifest["network"], graph = for_gradients(converted.module(), features, predictor.head(features))
        files |= graph
    spelled = in_its_names(hints.truths, converted.classes, labels)
    return manifest, files, rows, read_truths(hints.truths, spelled, link.task)


def _hints(examples: int, truths: np.ndarray | None, labels: Any, task: TaskKind | None, chosen: Settings) -> Hints:
    hints = Hints(None, truths, task or ("binary" if chosen.threshold or chosen.positive_class else None))
    if labels is not None:
        given = np.asarray(as_array(labels))
        distinct = given.ndim == 1 and given.dtype.kind != "f" and len(set(given.tolist())) == len(given)
        if examples and len(given) == examples and not (distinct and given.dtype.kind in "OU"):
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
