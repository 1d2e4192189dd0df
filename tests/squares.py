"""Pictures of coloured squares, and a network whose every channel is known."""

from collections import OrderedDict

import numpy as np
import torch
from PIL import Image
from torch import nn

SIDE, SQUARE = 32, 8
LABELS = ["warm", "cool"]
RED, RED_AGAIN, GREEN, BLUE, DEAD = range(5)
HEAD = np.array([[16, 8, 0, -8, 5], [-8, -4, 0, 32, 5]], np.float32)
"""Red speaks for warm, blue for cool, and green for nothing."""


def network():
    colours, head = nn.Conv2d(3, 5, 1, bias=False), nn.Linear(5, 2, bias=False)
    filters = [[1, -1, -1], [2, -2, -2], [-1, 1, -1], [-1, -1, 1], [-1, -1, -1]]
    colours.weight.data, head.weight.data = torch.tensor(filters).float()[..., None, None], torch.tensor(HEAD)
    pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)
    return nn.Sequential(OrderedDict(colours=nn.Sequential(colours, nn.ReLU()), head=pooled)).eval()


def draw(**corners):
    """On black, a square of each colour whose top and left are given."""
    picture = np.zeros((SIDE, SIDE, 3), np.uint8)
    for colour, (top, left) in corners.items():
        picture[top : top + SQUARE, left : left + SQUARE, ["red", "green", "blue"].index(colour)] = 255
    return picture


def scatter(count, seed=0):
    """Red and blue in turn in the upper half, and on half of each a green square in the lower."""
    places = np.random.default_rng(seed).integers(0, [8, 24], (count, 2, 2))
    return np.array(
        [
            draw(**{["red", "blue"][at % 2]: first}, **({"green": np.add(second, [16, 0])} if at % 4 < 2 else {}))
            for at, (first, second) in enumerate(places)
        ]
    )


def save(pictures, folder):
    folder.mkdir(parents=True)
    for at, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{at}.png")
    return folder


PICTURES = scatter(40)
TRUTHS = LABELS * 20
MASKS = {colour: PICTURES[..., at] > 0 for at, colour in enumerate(["red", "green", "blue"])}
