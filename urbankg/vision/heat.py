"""What a classifier looked at: the gradient of its answer times each layer's activations."""

import io

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch.nn import functional

from urbankg.vision.classifier import Classifier
from urbankg.vision.encoder import VIEWS

CELLS = 16
_LOWERS, _RAISES = np.array([0, 114, 178]), np.array([230, 120, 0])


def heat_map(classifier: Classifier, pixels: np.ndarray) -> np.ndarray:
    """(CELLS, CELLS) from -1 to 1: how much each part of one picture, compared with the others,
    raises the ratio. It is first order: a guide to the model, not a sum of causes."""
    encoder, total = classifier.encoder, torch.zeros(CELLS, CELLS)
    with torch.no_grad():
        seen = [
            encoder.maps(torch.tensor(pixels[None]), view) for view in range(encoder.recipe.views)
        ]
    pooled = [encoder.pool([layer.requires_grad_() for layer in maps]) for maps in seen]
    said = classifier.head(torch.stack(pooled).mean(0).cpu())[0, :-1]
    (said.softmax(0) @ torch.arange(float(len(said))) if len(said) > 1 else said[0]).backward()
    for maps, (turns, mirrored) in zip(seen, VIEWS, strict=False):
        for layer in maps:
            parts = (layer.detach() * layer.grad).sum(1).cpu()  # type: ignore[operator]
            parts = functional.adaptive_avg_pool2d(parts, CELLS)[0] * parts.numel()
            upright = parts.rot90(-turns, (0, 1))
            total += upright.flip(1) if mirrored else upright
    heat = gaussian_filter((total - total.mean()).numpy(), 0.7)
    return heat / max(np.abs(heat).max(), 1e-12)


def heat_picture(pixels: np.ndarray, heat: np.ndarray) -> bytes:
    """A PNG of the picture and, beside it, its heat: orange raises the ratio and blue lowers it."""
    smooth = np.asarray(Image.fromarray(heat).resize(pixels.shape[:2], Image.Resampling.BICUBIC))
    cover = 0.75 * np.abs(smooth).clip(max=1)[..., None]
    tint = np.where(smooth[..., None] > 0, _RAISES, _LOWERS)
    overlay = pixels.mean(axis=2, keepdims=True) * (1 - cover) + tint * cover
    return encoded(np.hstack([pixels, overlay.astype(np.uint8)]), "png")


def encoded(pixels: np.ndarray, form: str) -> bytes:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, form)
    return content.getvalue()
