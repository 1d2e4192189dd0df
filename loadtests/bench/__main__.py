"""`python -m loadtests.bench [SUITE...]` prints one Markdown table a suite."""

import logging
import platform
import sys
import tempfile
import warnings
from importlib import import_module, metadata
from pathlib import Path

from whyserve.core.work import THREADS

SUITES = (
    *("interfaces", "sampled", "trees", "lime", "served", "networks", "image_lime", "served_media", "robustness"),
    *("verdicts", "concepts", "concept_scale", "concept_quality", "programs", "rules", "scene_rules", "over_http"),
    *("remote", "batch", "counterfactuals", "dialogue", "feedback", "unusual", "unusual_media"),
)
PEERS = ("shap", "shapiq", "woodelf_explainer", "lime", "ray", "torch", "captum", "zennit", "quantus")


def main() -> None:
    chosen = sys.argv[1:] or SUITES
    if unknown := set(chosen) - set(SUITES):
        sys.exit(f"no suite is called {sorted(unknown)}; choose from {SUITES}")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    import threadpoolctl
    import torch

    torch.set_num_threads(THREADS)
    threadpoolctl.threadpool_limits(THREADS)
    versions = ", ".join(f"{name} {found.version}" for name in PEERS for found in metadata.distributions(name=name))
    print(f"{platform.machine()}, {THREADS} threads each; {versions}")
    for suite in chosen:
        with tempfile.TemporaryDirectory() as folder:
            import_module(f"{__package__}.{suite}").run(Path(folder))


main()
