"""Finds out how a model server wants its inputs, and what its answers are."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from whyserve.core.card import TaskKind
from whyserve.core.errors import FailedPrecondition, WhyserveError
from whyserve.core.json_text import parse
from whyserve.core.open_inference import DTYPES, Tensors
from whyserve.models.graphs import Feed
from whyserve.models.importers.labelling import read_network
from whyserve.models.importers.trace import Converted, Hints, Source, Trace, Value, unsupported
from whyserve.models.links import Link, LinkName
from whyserve.models.reference import sample_rows
from whyserve.models.remote.caller import MALFORMED, Caller, as_labels
from whyserve.models.remote.endpoint import REFUSED, Endpoint
from whyserve.models.remote.head import Remote, tensors_of
from whyserve.models.remote.settings import Layout, RemoteSettings, Slot

_BATCH = 1024
_SAMPLE = 2000
_FEW_LABELS = 20
type Trial = Callable[[RemoteSettings, int], Tensors]
"""So many inputs, as those settings would send them."""


@contextlib.contextmanager
def with_details() -> Iterator[None]:
    """Adds what the server said, which is kept from callers."""
    try:
        yield
    except WhyserveError as error:
        if notes := getattr(error, "__notes__", None):
            raise type(error)(error.reason, f"{error.message} ({notes[0]})", error.field) from None
        raise


def kind_of(settings: RemoteSettings) -> str:
    return f"remote {'V2' if settings.is_v2 else 'V1'} model"


def with_metadata(settings: RemoteSettings) -> RemoteSettings:
    """V1 has none, and a V2 server may list no inputs."""
    if not settings.is_v2:
        return settings
    try:
        inputs = parse(Endpoint(settings).ask("")[0]).get("inputs") or ()
        slots = [Slot(name=one["name"], datatype=one["datatype"], shape=one["shape"]) for one in inputs]
    except ValueError, LookupError, TypeError:
        raise unsupported("the server's metadata is not of the Open Inference Protocol", "check the address") from None
    return settings.model_copy(update={"slots": tuple(slots)})


def negotiate(given: RemoteSettings, layouts: Sequence[Layout], most: int, trial: Trial) -> RemoteSettings:
    """The first way of asking that is answered, with the largest batch that is. What the user gave stays."""
    choices = {
        "layout": [given.layout] if given.layout else layouts,
        # Unless it is asked for by name, MLServer's scikit-learn runtime gives labels in place of this.
        "output": ["predict_proba", None] if given.is_v2 and not given.output else [given.output],
        "binary": [True, False] if given.is_v2 and given.binary is None else [given.binary],
    }
    refusals = {}

    def is_answered(settings: RemoteSettings, count: int) -> bool:
        try:
            Caller(settings.model_copy(update={"batch": count})).answers(trial(settings, count))
        except WhyserveError as error:
            if error.reason not in (REFUSED, MALFORMED):
                raise
            refusals[settings.layout] = f"as {settings.layout}: {error.__notes__[0]}"
            return False
        return True

    for choice in itertools.product(*choices.values()):
        if is_answered(settings := given.model_copy(update=dict(zip(choices, choice, strict=True))), 1):
            sizes = (most >> halvings for halvings in range(most.bit_length() - 1))
            batch = given.batch or next((size for size in sizes if is_answered(settings, size)), 1)
            return settings.model_copy(update={"batch": batch})
    advice = "check the data, or set `layout`, `input` or `output`"
    message = f"the model's server gave no predictions ({'; '.join(refusals.values())}); {advice}"
    raise FailedPrecondition(REFUSED, message, "model")


def read_answers(settings: RemoteSettings, tensors: Tensors, hints: Hints) -> tuple[RemoteSettings, list[Any]]:
    """Notes the classes of a model that answers with their names, and gives them as its own values."""
    answers, classes = Caller(settings).answers(tensors)
    whole = answers.dtype.kind in "iu" and len(np.unique(answers)) <= _FEW_LABELS and hints.task != "regression"
    own: list[Any] = list(classes)
    if answers.shape[1] == 1 and (answers.dtype.kind in "Ub" or whole):
        known = {*answers[:, 0].tolist(), *((hints.names or ()) if answers.dtype.kind == "U" else ())}
        own = sorted(known | set(range(len(hints.names or ()) * whole)))
        classes = as_labels(np.array(own)[:, None]).tolist()
    elif answers.dtype.kind == "U":
        raise unsupported("the server answers with several texts an input", "set `output` to its scores")
    return settings.model_copy(update={"classes": tuple(classes)}), own


def read_scores(hints: Hints, scores: np.ndarray, classifies: bool) -> tuple[TaskKind, LinkName]:
    """No graph shows a last sigmoid, so one score that stays within 0 and 1 counts as a probability."""
    return read_network(hints, scores, scores.shape[1] == 1 and 0 <= scores.min() <= scores.max() <= 1, classifies)


def source(settings: RemoteSettings) -> Source:
    slots = settings.slots
    by_name = len(slots) > 1 and all(slot.width == 1 for slot in slots)
    width = None if not slots or None in (widths := [slot.width for slot in slots]) else sum(filter(None, widths))
    names = [slot.name for slot in slots] if by_name else None
    return Source(kind_of(settings), names, width, lambda trace, values: _convert(settings, trace, values))


def _feeds(settings: RemoteSettings, trace: Trace) -> list[Feed]:
    texts = [raw.texts or [] for raw in trace.raw]

    def feed(name: str, dtype: str, at: Sequence[int], flat: bool) -> Feed:
        return Feed(name, dtype, list(at), flat, [texts[one] for one in at] if dtype == "object" else ())

    if slots := settings.slots:
        ends = list(itertools.accumulate((slot.width or len(texts) for slot in slots), initial=0))
        spans = itertools.starmap(range, itertools.pairwise(ends))
        return [
            feed(s.name, DTYPES[s.datatype].name, at, len(s.shape) == 1) for s, at in zip(slots, spans, strict=True)
        ]
    if settings.layout == "rows" and (settings.is_v2 or not any(texts)):
        return [feed(settings.input or "input-0", "float64", range(len(texts)), False)]
    kinds = ["object" if raw.texts else "bool" if raw.boolean else "float64" for raw in trace.raw]
    return [feed(raw.name, kind, [at], True) for at, (raw, kind) in enumerate(zip(trace.raw, kinds, strict=True))]


def _convert(given: RemoteSettings, trace: Trace, values: Sequence[Value]) -> Converted:
    if not trace.hints.has_data:
        raise FailedPrecondition("NO_REFERENCE_DATA", "a remote model needs example rows; give --data", "data")
    for value, raw in zip(values, trace.raw, strict=True):
        if raw.texts:
            raw.texts = sorted(set(raw.texts))  # as a local copy's encoder has them, so that LIME draws alike
            trace.keys(value, raw.texts)
        elif raw.categories is not None or raw.name in given.categorical:
            trace.category_codes(value, None)
    has_texts = any(raw.texts for raw in trace.raw)
    layouts: list[Layout] = ["columns", "records", "rows"] if has_texts else ["rows", "columns", "records"]
    if given.is_v2:
        by_name = len(given.slots) > 1 or has_texts
        layouts = ["columns"] if by_name else ["rows"] if given.slots else ["rows", "columns"]
    columns = trace.columns(frozenset(range(len(values))))
    rows = trace.examples.rows(columns)
    sample = rows[np.isnan(rows).any(axis=1).argsort(kind="stable")[:1]], rows[sample_rows(len(rows), _SAMPLE)]

    def trial(settings: RemoteSettings, count: int) -> Tensors:
        return tensors_of(settings, _feeds(settings, trace), sample[0].repeat(count, axis=0))

    settings = negotiate(given, layouts, _BATCH, trial)
    feeds = _feeds(settings, trace)
    whole = frozenset(at for feed in feeds if feed.dtype[0] not in "fo" for at in feed.features)
    for feed in feeds:
        for at in feed.features:
            trace.raw[at].integer = "int" in feed.dtype
    settings, classes = read_answers(settings, tensors_of(settings, feeds, sample[1]), trace.hints)
    head = Remote(settings, feeds)
    task, link = read_scores(trace.hints, head(sample[1]), bool(classes))
    return Converted(
        values,
        head,
        task,
        [link],
        lambda rows: Link(link, task).scores(head(rows)),
        classes or None,
        whole=whole,
        closed=frozenset(range(len(values))),
    )
