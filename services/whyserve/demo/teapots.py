"""A small convolutional network that tells teapots from vases."""

from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from whyserve.demo.scenes import LABELS, Scenes

SCENES = 2_000
UNSEEN = 500
EXAMPLES = 30
"""How many scenes to train on, to measure on, and to teach a part from."""
WIDTH = 128
_BATCH = 32


def _block(inputs: int, outputs: int, pooled: bool) -> nn.Sequential:
    steps = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    return nn.Sequential(*[nn.MaxPool2d(2)] * pooled, *steps)


def untrained() -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            block1=_block(3, WIDTH // 4, False),
            block2=_block(WIDTH // 4, WIDTH // 2, True),
            block3=_block(WIDTH // 2, WIDTH, True),
            block4=_block(WIDTH, WIDTH, False),
            block5=_block(WIDTH, WIDTH, False),
            head=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTH, len(LABELS))),
        )
    )


def trained() -> nn.Module:
    """What `train(make_scenes(SCENES))` gave, kept in half precision, since that takes minutes."""
    (network := untrained().eval()).load_state_dict(load_file(Path(__file__).with_suffix(".safetensors")))
    return network


def train(scenes: Scenes, epochs: int = 4, seed: int = 0) -> nn.Module:
    """It sees the pictures and their classes, and no masks."""
    pictures, labels = torch.tensor(scenes.pictures).permute(0, 3, 1, 2), torch.tensor(scenes.labels)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = untrained().to(memory_format=torch.channels_last)
        batches = [batch for _ in range(epochs) for batch in torch.randperm(len(labels)).split(_BATCH)]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.003, len(batches))
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(pictures[batch] / 255), labels[batch]).backward()
        optimizer.step()
        schedule.step()
    return network.eval().to(memory_format=torch.contiguous_format)
