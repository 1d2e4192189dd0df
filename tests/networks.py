"""Small seeded networks, and inputs for them."""

import numpy as np
import tokenizers
import torch
from scipy import ndimage
from torch import nn
from torch.nn import functional
from zennit import layer

_blotches = ndimage.gaussian_filter(np.random.default_rng(0).random((6, 3, 24, 32)), 1.5, axes=(2, 3))
IMAGES = ((_blotches - _blotches.min()) / np.ptp(_blotches)).astype(np.float32)
TEXTS = [
    "The plot wasn't great, but the acting was superb.",
    "a dull film",
    "Unforgettable acting!",
    "not bad at all, and the plot was good",
]
_WORDS = "the plot wasn ' t great , but acting was superb . a dull film un ##forget ##table ! not bad at all and good"


def seeded(module, seed=0):
    """In evaluation mode, with lively weights and batch norm that does something."""
    random = torch.Generator().manual_seed(seed)
    for name, tensor in module.state_dict().items():
        if name.endswith("running_var"):
            tensor.uniform_(0.5, 1.5, generator=random)
        elif tensor.is_floating_point():
            tensor.normal_(0, (2 / tensor[0].numel()) ** 0.5 if tensor.ndim > 1 else 0.2, generator=random)
            tensor += tensor.ndim == 1 and name.endswith("weight")
    return module.eval()


class Residual(nn.Module):
    """Every operation is a module of its own, as captum and zennit need. `add` joins the branches."""

    def __init__(self, add=torch.add, bias=True, outputs=3):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 32, 5, 2, 2, bias=bias), nn.BatchNorm2d(32), nn.ReLU())
        self.pool = nn.MaxPool2d(3, 1, 1)
        self.branch = nn.Sequential(
            nn.Conv2d(32, 32, 3, 1, 1, bias=bias), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3, 1, 1, bias=bias)
        )
        self.add, self.joined = add, nn.ReLU()
        self.top = nn.Sequential(nn.Conv2d(32, 16, 3, 2, 1, bias=bias), nn.ReLU())
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(64, outputs, bias=bias))
        seeded(self)
        for norm in (self.stem[1], self.branch[1]) * (not bias):
            norm.bias.data.zero_(), norm.running_mean.zero_()

    def forward(self, x):
        x = self.pool(self.stem(x))
        return self.head(self.top(self.joined(self.add(self.branch(x), x))))


class Terse(Residual):
    """The same function, written in place and with functions."""

    def forward(self, x):
        x = functional.max_pool2d(self.stem[:2](x).relu_(), 3, 1, 1)
        out = self.branch[3](functional.relu(self.branch[:2](x), inplace=True))
        out += x
        out = functional.adaptive_avg_pool2d(torch.relu(self.top[0](out.relu_())), 2)
        return out.view(out.size(0), -1) @ self.head[2].weight.T + self.head[2].bias


class Sum(nn.Module):
    """An add that zennit can see."""

    def __init__(self):
        super().__init__()
        self.sum = layer.Sum()

    def forward(self, *terms):
        return self.sum(torch.stack(terms, dim=-1))


class Function(nn.Module):
    """`function(self, x)`, with these modules."""

    def __init__(self, function, **modules):
        super().__init__()
        self.function = function
        for name, module in modules.items():
            self.add_module(name, module)
        seeded(self)

    def forward(self, x):
        return self.function(self, x)


def tokenizer():
    import transformers

    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_WORDS.split()])}
    backend = tokenizers.BertWordPieceTokenizer(vocabulary)._tokenizer
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=40, **special)


def reader(**settings):
    """A transformer for `tokenizer`'s ids."""
    import transformers

    sizes = {"vocab_size": 32, "dim": 16, "n_layers": 2, "n_heads": 2, "hidden_dim": 32, "max_position_embeddings": 40}
    config = transformers.DistilBertConfig(**{"num_labels": 3} | sizes | settings)
    return seeded(transformers.DistilBertForSequenceClassification(config))


def relative_error(values, expected):
    expected = expected.detach().numpy() if isinstance(expected, torch.Tensor) else np.asarray(expected)
    assert np.shape(values) == expected.shape
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)
