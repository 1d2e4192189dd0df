"""The networks and pictures that the network suites run on, and the peers' forms of them."""

import copy
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import zennit.torchvision
from PIL import Image
from skimage import data
from zennit.canonizers import SequentialMergeBatchNorm

TEXT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@dataclass(frozen=True)
class Case:
    title: str
    module: Any
    canonizers: list[Any]
    """What zennit needs to treat the network's batch norm and adds."""


@cache
def pictures() -> torch.Tensor:
    """Photos that ship with scikit-image, as ImageNet models take them."""
    transform = torchvision.models.ResNet18_Weights.DEFAULT.transforms()
    return torch.stack([transform(Image.fromarray(photo())) for photo in (data.chelsea, data.coffee, data.rocket)])


def from_hub(name: str) -> Any:
    return timm.create_model(f"hf-hub:timm/{name}", pretrained=True).eval()


def resnet(depth: int) -> Case:
    """timm's weights in torchvision's module, which is the one that zennit knows."""
    module = getattr(torchvision.models, f"resnet{depth}")().eval()
    module.load_state_dict(from_hub(f"resnet{depth}.a1_in1k").state_dict())
    return Case(f"ResNet-{depth}", module, [zennit.torchvision.ResNetCanonizer()])


def vgg() -> Case:
    """VGG-11's convolutions with batch norm, and a pooled head. The weights are seeded, not trained."""
    torch.manual_seed(0)
    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["A"], batch_norm=True)
    module = torch.nn.Sequential(
        *features, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(512, 1000)
    )
    torch.optim.swa_utils.update_bn([pictures()], module)
    return Case("VGG-11", module.eval(), [SequentialMergeBatchNorm()])


def mobilenet() -> Case:
    """timm's weights in torchvision's module, where batch norm, the activation and the pool are modules for zennit."""
    whole = torchvision.models.mobilenet_v2()
    module = torch.nn.Sequential(
        *whole.features, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), whole.classifier
    ).eval()
    weights = from_hub("mobilenetv2_100.ra_in1k").state_dict().values()
    module.load_state_dict(dict(zip(module.state_dict(), weights, strict=True)))
    for block in module:
        if getattr(block, "use_res_connect", False):
            block.__class__, block.sum = _Summing, zennit.layer.Sum()
    return Case("MobileNetV2", module, [SequentialMergeBatchNorm()])


class _Summing(torchvision.models.mobilenetv2.InvertedResidual):
    """zennit sees an add only as its own `Sum` module, which is switched on just for it."""

    summing = False

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.sum(torch.stack([x, self.conv(x)], dim=-1)) if self.summing else x + self.conv(x)


def for_zennit(case: Case) -> Any:
    module = copy.deepcopy(case.module).requires_grad_(False)
    for block in module.modules():
        if isinstance(block, _Summing):
            block.summing = True
    return module


def image_cases() -> list[Case]:
    return [resnet(18), resnet(50), vgg(), mobilenet()]


def flat(values: Any) -> np.ndarray:
    """A peer's attribution as whyserve gives it: channels summed, one row an input."""
    return values.detach().sum(dim=1).flatten(1).cpu().numpy()
