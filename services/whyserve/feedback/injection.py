"""Trains a network on a table with rules, and stores it."""

import numpy as np
import pandas as pd
import torch
from google.protobuf.json_format import MessageToDict

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.columns import MISSING_WORDS, fold, format_number
from whyserve.core.decoding import Decoder, raise_first
from whyserve.core.errors import InvalidArgument, listing
from whyserve.core.job_settings import KnowledgeSettings
from whyserve.core.logic import lines
from whyserve.core.rules import rule_of
from whyserve.core.tables import column_of, take_column, unpack_table
from whyserve.core.work import Tell, Work
from whyserve.feedback import hybrid
from whyserve.feedback.comparison import Comparison
from whyserve.feedback.encoding import fresh_encoder, with_conditions
from whyserve.feedback.knowledge import Knowledge, read_knowledge
from whyserve.feedback.versions import as_network, store_table
from whyserve.models.configure import pick_background
from whyserve.models.encoder import Encoder
from whyserve.models.importers.labelling import read_truths
from whyserve.models.loaded import LoadedModels
from whyserve.models.manifest import Lineage, Manifest, Settings
from whyserve.models.model import TableModel
from whyserve.models.reference import Reference
from whyserve.surrogate import trees
from whyserve.surrogate.imitation import split
from whyserve.surrogate.tables import Rows
from whyserve.v1 import feedback_pb2 as pb


def _described(request: pb.InjectKnowledgeRequest, label: str) -> Manifest:
    """A new name takes its columns and its labels from the data."""
    columns = {name: column_of(name, cells) for name, cells in unpack_table(request.data.inputs.table).items()}
    own, cells = columns.pop(label), unpack_table(request.data.inputs.table)[label]
    labels = own.categories or tuple(format_number(one) for one in np.unique(cells).tolist() if one == one)
    if not 2 <= len(labels) <= limits.LEARNED_CLASSES or not columns:
        problem = f"expected 2 to {limits.LEARNED_CLASSES} classes beside other columns; got {listing(labels)}"
        raise InvalidArgument("INVALID_LABELS", f"label_column: {problem}", "label_column")
    limits.require_at_most(len(columns), limits.COLUMNS, "columns", "use fewer", "data")
    whole = all(one.lstrip("-").isdigit() for one in labels)
    return Manifest(
        source="",
        settings=Settings(),
        family="onnx",
        task="binary" if len(labels) == 2 else "multiclass",
        labels=labels,
        label_type="str" if own.categories else "int" if whole else "float",
        link="softmax",
        reference_rows=0,
        columns=tuple(columns.values()),
    )


def _read(request: pb.InjectKnowledgeRequest, parent: TableModel | None) -> tuple[Manifest, Reference]:
    if parent and not request.data.HasField("inputs"):
        return parent.version.manifest, parent.reference
    name, cells = take_column(request.data.inputs.table, request.label_column, "label_column")
    manifest = parent.version.manifest if parent else _described(request, name)
    rows, errors = Decoder(manifest.columns).decode(request.data.inputs.table)
    raise_first(errors, "data")
    given = pd.Series(cells).mask(lambda own: own.map(str).map(fold).isin(MISSING_WORDS))
    truths = read_truths(given.to_numpy(object), manifest.labels, manifest.task)
    if len(odd := given[np.isnan(truths) & given.notna()].unique()):
        problem = f"it holds {listing(odd.tolist())}, and the model's labels are {listing(manifest.labels)}"
        raise InvalidArgument("INVALID_LABELS", f"label_column: {problem}", "label_column")
    keeps = parent and manifest.settings.background == "given"
    background = parent.reference.background if parent and keeps else pick_background(manifest.settings, None, (), rows)
    return manifest, Reference(rows, background, truths)


def rules_of_a_tree(card: ModelCard, rows: np.ndarray, labels: np.ndarray, leaves: int) -> str:
    found = trees.leaves(Rows(card, rows), labels, np.ones(len(rows), bool), leaves, ())
    return lines(rule_of(card.labels[label], body).write() for label, body in found if body)


def tensors(encoder: Encoder, knowledge: Knowledge, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """The features and the rules' truths, by an encoder that ends in the conditions."""
    encoded = encoder(rows, np.float32).astype(np.float32, copy=False)
    features, conditions = np.hsplit(encoded, [encoded.shape[1] - len(knowledge.conditions)])
    return torch.tensor(features), torch.tensor(knowledge.of_truths(conditions))


def inject(
    models: LoadedModels, parent: TableModel | None, request: pb.InjectKnowledgeRequest, work: Work, tell: Tell
) -> pb.Revision:
    settings, name = KnowledgeSettings.parse(MessageToDict(request.settings)), request.model.partition(":")[0]
    manifest, reference = _read(request, parent)
    manifest = as_network(manifest, Lineage(kind="knowledge", parent=parent and parent.card.ref), reference)
    card, labelled = manifest.card(name, 0, ""), np.flatnonzero(~np.isnan(reference.truths))
    if not len(labelled):
        problem = f"{request.model}'s reference data has no true labels; give data with a label_column"
        raise InvalidArgument("INVALID_LABELS", f"data: {problem}", "data")
    seen = split(len(labelled), settings.held_out, request.seed)
    rows, labels, held = reference.rows[labelled[seen]], reference.truths[labelled[seen]].astype(int), labelled[~seen]
    text = request.rules or rules_of_a_tree(card, rows, labels, settings.tree_leaves) * bool(settings.tree_leaves)
    knowledge = read_knowledge(text, card.columns, card.labels)

    def reach(share: float) -> None:
        work.check()
        tell(0.05 + 0.6 * share, "training")

    plain = fresh_encoder(card.columns, rows, True)
    if not plain.outputs:
        raise InvalidArgument("TOO_FEW_EXAMPLES", "data: no column varies", "data")
    encoder = with_conditions(plain, knowledge.conditions, rows, True)
    recipe = hybrid.Recipe(settings.injector, settings.learn_trust is not False, epochs=settings.epochs)
    given = (
        *tensors(encoder, knowledge, rows),
        torch.tensor(labels),
        torch.tensor([r.label for r in knowledge.rules]).long(),
    )
    features, truths, classes, rule_labels = (one[None] for one in given)
    fitted = hybrid.fit(features, truths, classes, rule_labels, len(card.labels), recipe, request.seed, reach)
    tell(0.65, "storing it")
    body = fitted.network.member(0)
    wired = None if fitted.pushes is None else hybrid.Hybrid(body, knowledge, fitted.pushes[0], True)
    work.check()
    stored = store_table(models.repository, name, manifest, encoder if wired else plain, wired or body, reference)
    tell(0.8, "comparing")
    after = models.get(stored.ref, stored.digest)
    comparison = Comparison(parent, after, held, reference.rows[held], reference.truths[held], work)
    comparison.given_rules(knowledge, fitted.trust[0].tolist())
    comparison.attributions()
    return comparison.finish(len(rows), fitted.seconds)
