"""Surrogates of image models, on made-up scenes that differ only in arrangement and on Kandinsky patterns."""

from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import nn

import whyserve
from loadtests.bench.cases import DATA
from loadtests.bench.concept_quality import SEEDS, trial
from loadtests.bench.measure import duration, heading, line, once
from loadtests.bench.network_cases import from_hub
from whyserve.demo import teapots

TRUTHS = ["false", "true"]
_SIDE, _GREY, _EPOCHS = 160, 215, 12
_COLOURS = {"red": (173, 35, 35), "yellow": (255, 238, 51), "blue": (42, 75, 215)}
_TRIANGLE = 0.66  # the share of its bounding box that only a triangle stays under


def _report(client: Any, title: str, model: str, unseen: np.ndarray, truths: np.ndarray) -> str:
    seconds, rules = once(lambda: client.learn_rules(model).result())
    answers = [(one.predicted, one.label) for one in client.explain_rules(model, unseen)]
    predicted, given = np.array(answers).T
    figures = (predicted == truths).mean(), rules.fidelity, (given == predicted).mean(), (given == truths).mean()
    line(title, *(f"{one:.3f}" for one in (*figures, rules.ablation.chosen.f1)), duration(seconds))
    return f"{title}:\n{rules.text}"


def _arrangement(client: Any, repo: Path, seed: int) -> str:
    model, seen, unseen = trial(repo, "arrangement", seed)
    for part in ("body", "flowers", "handle", "spout"):
        examples = seen.showing(part)[: teapots.EXAMPLES]
        others = seen.lacking(part, teapots.EXAMPLES)
        client.teach_concept(
            model, part, seen.pictures[examples], seen.masks(part)[examples], counterexamples=others
        ).result()
    return _report(
        client, f"arrangement, seed {seed}", model, unseen.pictures, np.array(["vase", "teapot"])[unseen.labels]
    )


def _patterns(task: str, *splits: str) -> tuple[np.ndarray, np.ndarray]:
    files = [file for split in splits for file in sorted((DATA / "kandinsky" / task / split).glob("*/*.png"))]
    pictures = [Image.open(file).convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BOX) for file in files]
    return np.array(pictures), np.array([file.parent.name for file in files])


def _turned(pictures: np.ndarray, truths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each in its eight turns and mirror images, which keep its truth."""
    turns = [np.rot90(pictures[:, :, ::way], count, (1, 2)) for way in (1, -1) for count in range(4)]
    return np.concatenate(turns), np.tile(truths, 8)


def _masks(pictures: np.ndarray) -> dict[str, np.ndarray]:
    """Of each colour's shapes and of the triangles, worked out from the pixels."""
    levels = np.array([*_COLOURS.values(), (_GREY,) * 3], np.int16)
    nearest = np.abs(pictures[..., None, :] - levels).sum(axis=-1, dtype=np.int16).argmin(axis=-1)
    triangles = np.zeros(nearest.shape, bool)
    for found, own in zip(triangles, nearest, strict=True):
        patches, _ = ndimage.label(own < len(_COLOURS))
        for number, box in enumerate(ndimage.find_objects(patches), 1):
            found[box] |= (shape := patches[box] == number) & (shape.mean() < _TRIANGLE)
    return {f"{colour} shape": nearest == at for at, colour in enumerate(_COLOURS)} | {"triangle": triangles}


def _fine_tuned(pictures: np.ndarray, truths: np.ndarray) -> nn.Module:
    """ResNet-18's first half, with a new head."""
    torch.manual_seed(0)
    kept = [*from_hub("resnet18.a1_in1k").named_children()][:6]
    head = nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(128, 2))
    network = nn.Sequential(OrderedDict(kept, head=head)).to(memory_format=torch.channels_last).train()
    inputs, labels = torch.tensor(pictures).permute(0, 3, 1, 2) / 255, torch.tensor(truths == "true").long()
    batches = [batch for _ in range(_EPOCHS) for batch in torch.randperm(len(labels)).split(32)]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.003, len(batches))
    for batch in batches:
        optimizer.zero_grad()
        shifted = nn.functional.pad(inputs[batch], torch.randint(8, (4,)).tolist(), value=_GREY / 255)
        nn.functional.cross_entropy(network(shifted), labels[batch]).backward()
        optimizer.step()
        schedule.step()
    return network.eval().to(memory_format=torch.contiguous_format)


def _kandinsky(client: Any, repo: Path, task: str) -> str:
    pictures, truths = _turned(*_patterns(task, "train", "val"))
    model = whyserve.add_model(repo, task, _fine_tuned(pictures, truths), pictures, TRUTHS).ref
    for name, masks in _masks(pictures).items():
        shown = np.random.default_rng(0).permutation(np.flatnonzero(masks.any(axis=(1, 2))))[: teapots.EXAMPLES]
        client.teach_concept(model, name, pictures[shown], masks[shown]).result()
    return _report(client, f"Kandinsky, {task}", model, *_patterns(task, "test"))


def run(repo: Path) -> None:
    columns = "the network's accuracy", "fidelity", "on new pictures", "the rules' accuracy", "F1, ablated", "time"
    heading("Rules about pictures", "pictures", *columns)
    with whyserve.local(repo) as client:
        texts = [_arrangement(client, repo, seed) for seed in SEEDS]
        if (DATA / "kandinsky").exists():
            texts += [_kandinsky(client, repo, task) for task in ("closeby", "red-triangle")]
    print("", *texts, sep="\n\n")
