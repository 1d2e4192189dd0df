"""A network that was trained here, as a new version."""

from dataclasses import replace

import numpy as np
import safetensors.numpy
from torch import nn

from whyserve.core.card import ModelCard
from whyserve.core.errors import Internal
from whyserve.core.work import Work
from whyserve.models import graphs
from whyserve.models.encoder import Encoder
from whyserve.models.importers.torch_models import for_gradients, prepare, to_onnx
from whyserve.models.manifest import CHECKS, NETWORK, Lineage, Manifest
from whyserve.models.media_model import MediaModel, differ
from whyserve.models.networks import devices
from whyserve.models.networks.graph import Graph
from whyserve.models.predictor import WEIGHTS, Predictor
from whyserve.models.reference import REFERENCE, Reference
from whyserve.models.repository import Repository
from whyserve.models.scorers import TorchScorer

_CHECKED, _RECORDED = 64, 8


def as_network(manifest: Manifest, lineage: Lineage, reference: Reference) -> Manifest:
    """That of a network with a table's columns, labels and settings."""
    counts = {"reference_rows": len(reference.rows), "background_rows": len(reference.background)}
    link = {"link": "sigmoid" if manifest.task == "binary" else "softmax", "link_slope": 1.0}
    kind = {"source": f"network with {lineage.kind}", "family": "onnx", "exact_trees": False, "remote": None}
    return manifest.model_copy(update={"lineage": lineage, **counts, **link, **kind})


def store_table(
    repository: Repository, name: str, manifest: Manifest, encoder: Encoder, module: nn.Module, reference: Reference
) -> ModelCard:
    """`manifest` is from `as_network`."""
    sample = np.resize(reference.rows[:_CHECKED], (_CHECKED, len(manifest.columns)))
    features = encoder(sample, np.float32).astype(np.float32)
    exported = to_onnx(module.eval(), features[:5])
    feed = graphs.Feed(exported.graph.input[0].name, "float32", range(features.shape[1]))
    head = graphs.Graph(graphs.cut(exported, exported.graph.output[0].name).SerializeToString(), [feed])
    native = Predictor.load(Predictor(encoder, head).dump({}))[0](sample)
    if differ(native, prepare(module)[1](features).reshape(len(sample), -1)):
        raise Internal("CONVERSION_MISMATCH", "the stored form of the new network gives other scores")
    recorded = {"check_rows": sample[:_RECORDED], "check_scores": manifest.get_link().scores(native[:_RECORDED])}
    facts, graph = for_gradients(module, features, native)
    files = {WEIGHTS: Predictor(encoder, head).dump(recorded), REFERENCE: reference.dump(), **graph}
    return repository.store(name, manifest.model_copy(update={"network": facts}), files)


def store_images(
    repository: Repository, base: MediaModel, graph: Graph, truths: np.ndarray, manifest: Manifest
) -> ModelCard:
    version, content = base.version, graph.dump()
    assert base.card.image is not None
    rows = safetensors.numpy.load(version.read(CHECKS))["rows"]
    native = TorchScorer(Graph.load(content), base.card.image.shape, devices.cpu()).run(rows, Work())
    reference = replace(Reference.load(version.read(REFERENCE)), truths=truths)
    files = {
        NETWORK: content,
        CHECKS: safetensors.numpy.save({"rows": rows, "native": native}),
        REFERENCE: reference.dump(),
    }
    return repository.store(base.card.name, manifest, files)
