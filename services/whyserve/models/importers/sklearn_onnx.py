"""The way out for scikit-learn parts without a form of their own: skl2onnx."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from sklearn.svm import SVC, NuSVC

from whyserve.core.errors import WhyserveError
from whyserve.models.graphs import Feed, Graph, cut
from whyserve.models.importers.trace import unsupported


def no_stored_form(name: str, kind: str) -> WhyserveError:
    return unsupported(
        f"step {name!r} ({kind}) has no stored form without code",
        "apply it before the model, register a skl2onnx converter for it, or make it a FunctionTransformer of a "
        "function in a package that the operator installs and lists in WHYSERVE_TRUSTED_PACKAGES",
    )


def export(part: Any, width: int, name: str) -> Graph:
    """A transformer's results, a classifier's scores or a regressor's values; in float64 where that runs."""
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

    # Without this, distances to the training rows are exported as a loop over them.
    options = {"optim": "cdist"} if getattr(part, "effective_metric_", None) == "euclidean" else None
    failure = None
    for dtype, kind in (("float64", DoubleTensorType), ("float32", FloatTensorType)):
        try:
            model = convert_sklearn(part, initial_types=[("input", kind([None, width]))], options=options)
            zipped = [node.input[0] for node in model.graph.node if node.op_type == "ZipMap"]
            scores = cut(model, zipped[0] if zipped else model.graph.output[-1].name)
            graph = Graph(scores.SerializeToString(), [Feed("input", dtype, range(width))])
            probe = graph(np.ones((2, width)))
            if type(part) in (SVC, NuSVC) and not hasattr(part, "predict_proba") and len(part.classes_) == 2:
                margin = part.decision_function(np.ones((1, width)))
                graph = _keep_column(scores, int(np.abs(probe[0] - margin).argmin()), graph.feeds)
        except Exception as error:  # neither skl2onnx nor onnxruntime has one class of error
            failure = error
        else:
            return graph
    raise no_stored_form(name, type(part).__name__) from failure


def _keep_column(model: onnx.ModelProto, column: int, feeds: Sequence[Feed]) -> Graph:
    """A binary SVM's two columns come in libsvm's order, which need not be that of the classes."""
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([column]), "kept_column"))
    model.graph.node.append(
        onnx.helper.make_node("Gather", [model.graph.output[0].name, "kept_column"], ["margin"], axis=1)
    )
    return Graph(cut(model, "margin").SerializeToString(), feeds)
