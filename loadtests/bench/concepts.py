"""Ten concept heatmaps of one image, beside the same from zennit. It runs on a GPU if there is one."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import zennit.composites

import whyserve
from loadtests.bench import network_cases as cases
from loadtests.bench.measure import heading
from loadtests.bench.networks import DEVICE, compare
from whyserve.serving.background import running_server


def by_zennit(module: Any, layer: str, picture: torch.Tensor, groups: list[list[int]], batched: bool) -> np.ndarray:
    """`module` has its rules. Either one forward pass serves ten backward passes, or the picture runs ten times."""
    seen = []
    hook = module.get_submodule(layer).register_forward_hook(lambda _, __, result: seen.append(result))
    x = picture.expand(len(groups) if batched else 1, -1, -1, -1).clone().requires_grad_()
    logits = module(x)
    hook.remove()
    start = logits.detach() * (logits == logits.amax(dim=1, keepdim=True))
    (arrived,) = torch.autograd.grad(logits, seen[0], start, retain_graph=True)
    masks = arrived.new_zeros(len(groups), arrived.shape[1], 1, 1)
    for mask, channels in zip(masks, groups, strict=True):
        mask[channels] = 1
    starts = [arrived * masks] if batched else [arrived * mask for mask in masks]
    return cases.flat(torch.cat([torch.autograd.grad(seen[0], x, one, retain_graph=True)[0] for one in starts]))


def compare_on(client: Any, case: cases.Case, title: str, layer: str | None, target: float | None) -> None:
    pictures, module = cases.pictures(), cases.for_zennit(case).to(DEVICE)
    explained = client.explain_concepts(case.title, pictures, layer=layer)
    groups = [[concept.channels for concept in one.concepts] for one in explained]

    def ours(at: int) -> np.ndarray:
        (one,) = client.explain_concepts(case.title, pictures[at % 3], layer=layer, cache=False)
        return np.array([concept.heatmap.ravel() for concept in one.concepts])

    def theirs(batched: bool) -> Any:
        return lambda at: by_zennit(module, explained.layer, pictures[at % 3].to(DEVICE), groups[at % 3], batched)

    with zennit.composites.EpsilonPlusFlat(canonizers=case.canonizers).context(module):
        peers = ("zennit, one forward pass", theirs(False), target), ("zennit, one batch", theirs(True), target)
        compare(f"{title} | {explained.layer}", ours, 9, *peers)


def run(repo: Path) -> None:
    columns = "case", "layer", "peer", "its time", "whyserve", "first call", "difference", "ratio"
    heading(f"Ten concept heatmaps on {DEVICE.type}", *columns)
    first, *others = cases.image_cases()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), whyserve.local(repo) as client:
        for case in (first, *others):
            whyserve.add_model(repo, case.title, case.module, preprocessing="imagenet")
            compare_on(client, case, case.title, None, 3)
        compare_on(client, first, first.title, "layer3", 3)
        with running_server(repo) as server, whyserve.connect(server.grpc) as remote:
            compare_on(remote, first, f"{first.title}, through gRPC", None, 3)
