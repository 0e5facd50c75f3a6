"""SpecNet's objective, Eq. 1, 4 and 5 of the paper."""

import torch
from torch.nn import functional


def triplet_loss(vectors: torch.Tensor, indicators: torch.Tensor, margin: float) -> torch.Tensor:
    """Eq. 5, averaged over every triplet whose positive shares more classes with the anchor."""
    shared = indicators @ indicators.T
    other = ~torch.eye(len(vectors), dtype=torch.bool, device=vectors.device)
    valid = (shared[:, :, None] > shared[:, None, :]) & other[:, :, None]
    # The small constant keeps the gradient finite where two vectors coincide.
    distances = ((vectors[:, None] - vectors[None]).square().sum(dim=2) + 1e-12).sqrt()
    hinges = functional.relu(distances[:, :, None] - distances[:, None, :] + margin)
    return (hinges * valid).sum() / valid.sum().clamp(min=1)


def specnet_loss(
    vectors: torch.Tensor, logits: torch.Tensor, indicators: torch.Tensor, *, balance: float, margin: float
) -> torch.Tensor:
    """Eq. 1. A task has several classes, so the cross-entropy is binary, summed over the classes."""
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, indicators, reduction="sum")
    return cross_entropy / len(vectors) + balance * triplet_loss(vectors, indicators, margin)
