"""SpecNet in torch, for training, and its export to the matrices that a generator runs."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from learnmart.search.specnet.corpus import Corpus
from learnmart.specs.specnet.layout import CONVOLUTIONS, LAST_SIDE, Tensors

CHANNELS = (3, 16, 32, 64)
HIDDEN = 256
TRAITS = 128
DIMENSIONS = 64
DROPOUT = 0.3
# Vectors have length one, and the classifier needs larger inputs to become confident.
LOGIT_SCALE = 10


class FeatureStem(nn.Module):
    """Brings any encoder's features to mean zero and an overall variance of one."""

    def __init__(self, features: np.ndarray) -> None:
        super().__init__()
        self.width = features.shape[1]
        self.register_buffer("centre", torch.from_numpy(features.mean(axis=0)))
        self.register_buffer("scale", torch.tensor(max(float(features.var(axis=0).mean()) ** 0.5, 1e-3)))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return functional.dropout((rows - self.centre) / self.scale, DROPOUT, self.training)

    def export(self, first: Tensors) -> Tensors:
        weight = first["h0.weight"] / self.scale.item()
        return {"h0.weight": weight, "h0.bias": first["h0.bias"] - self.centre.numpy() @ weight}


class PixelStem(nn.Module):
    """Three convolutions, each of which halves the picture's side."""

    def __init__(self) -> None:
        super().__init__()
        self.width = CHANNELS[-1] * LAST_SIDE**2
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU())
                for before, after in pairwise(CHANNELS)
            )
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        maps = self.blocks(pictures.permute(0, 3, 1, 2).float() / 127.5 - 1)
        return maps.permute(0, 2, 3, 1).flatten(start_dim=1)

    def export(self, first: Tensors) -> Tensors:
        tensors = {}
        for name, (convolution, normalisation, _) in zip(CONVOLUTIONS, self.blocks, strict=True):
            fused = fuse_conv_bn_eval(convolution, normalisation)
            tensors[f"{name}.weight"] = fused.weight.permute(2, 3, 1, 0).flatten(end_dim=2).detach().numpy()
            tensors[f"{name}.bias"] = fused.bias.detach().numpy()
        return tensors


class SpecNet(nn.Module):
    """The generator G of Eq. 3, with the classifier C of Eq. 4."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        training = np.concatenate([each.training for each in corpus.classes])
        self.stem = FeatureStem(corpus.features[training]) if corpus.pixels is None else PixelStem()
        self.h0 = nn.Linear(self.stem.width, HIDDEN)
        self.h1 = nn.Linear(HIDDEN, TRAITS)
        self.t0 = nn.Linear(TRAITS, HIDDEN)
        self.t1 = nn.Linear(HIDDEN, DIMENSIONS)
        self.classifier = nn.Linear(DIMENSIONS, len(corpus.classes))
        # Traits start rare, so that their maxima differ between sets.
        nn.init.constant_(self.h1.bias, -2)

    def traits(self, rows: torch.Tensor) -> torch.Tensor:
        return self.h1(self.h0(self.stem(rows)).relu()).sigmoid()

    def forward(self, rows: torch.Tensor, sets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Vectors and class logits for tasks given as positions in `rows`: (tasks, sets, set size)."""
        members = self.traits(rows).index_select(0, sets.flatten()).unflatten(0, sets.shape)
        pooled = members.max(dim=2).values.mean(dim=1)
        vectors = functional.normalize(self.t1(self.t0(pooled).relu()), dim=1)
        return vectors, self.classifier(LOGIT_SCALE * vectors)

    def export(self) -> Tensors:
        self.cpu().eval()
        tensors = {}
        for name, layer in {"h0": self.h0, "h1": self.h1, "t0": self.t0, "t1": self.t1}.items():
            tensors[f"{name}.weight"] = layer.weight.detach().numpy().T
            tensors[f"{name}.bias"] = layer.bias.detach().numpy()
        return tensors | self.stem.export(tensors)
