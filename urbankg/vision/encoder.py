"""A pretrained backbone that turns pictures into embeddings."""

import hashlib
import math
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn

from urbankg.device import Batching, best_device
from urbankg.errors import InputError
from urbankg.vision.recipe import Recipe

PIXELS = 224
MAX_TAPS = 12
VIEWS = [(0, False), (1, False), (2, True), (3, True), (2, False), (3, False), (0, True), (1, True)]
"""Quarter turns, and whether the picture is mirrored first."""


def mixed_precision(device: torch.device) -> torch.dtype | None:
    """The narrow type that the hardware computes in natively, if there is one."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


class Encoder(nn.Module):
    """The embedding holds the mean and the spread of every channel at every depth: from above,
    the textures that early layers see say as much as the objects that late ones do. The paper's
    is the input of the backbone's own last layer."""

    mean: Tensor
    spread: Tensor

    def __init__(self, recipe: Recipe, device: torch.device | None = None) -> None:
        super().__init__()
        self.recipe, self.backbone = recipe, _load(recipe.backbone)
        settings = self.backbone.pretrained_cfg
        self.size = settings["input_size"][-1]
        if self.size > PIXELS and not settings.get("fixed_input_size"):
            self.size = PIXELS
        elif self.size > PIXELS and hasattr(self.backbone, "set_input_size"):
            self.size = PIXELS
            self.backbone.set_input_size((PIXELS, PIXELS))
        sample = [p.detach().flatten()[:64].numpy().tobytes() for p in self.backbone.parameters()]
        self.fingerprint = hashlib.sha256(b"".join(sample[-20:])).hexdigest()[:16]
        for name, key in (("mean", "mean"), ("spread", "std")):
            self.register_buffer(name, 255 * torch.tensor(settings[key]).view(3, 1, 1), False)
        self.detector: nn.Module | None = None
        """Adds its own columns to the embedding."""
        self.device = device or best_device()
        self.precision = mixed_precision(self.device)
        self.batching = Batching(128 if self.device.type == "cuda" else 2)
        if self.device.type == "cpu" and self.precision:  # There, plain products are the faster.
            for layer in (layer for layer in self.modules() if hasattr(layer, "fused_attn")):
                layer.fused_attn = False  # type: ignore[assignment]
        self.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.requires_grad_(False).eval()

    @property
    def hardware(self) -> str:
        return f"{self.device.type}, {self.precision or 'float32'}".replace("torch.", "")

    def mixed(self, *, enabled: bool = True) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled and bool(self.precision))

    def maps(self, pixels: Tensor, view: int) -> list[Tensor]:
        """From (pictures, size, size, 3) bytes, a (pictures, channels, rows, columns) per depth."""
        turns, mirrored = VIEWS[view]
        image = (pixels.to(self.device).permute(0, 3, 1, 2) - self.mean) / self.spread
        image = (image.flip(3) if mirrored else image).rot90(turns, (2, 3))
        image = image.contiguous(memory_format=torch.channels_last)
        if self.recipe.is_paper or not hasattr(self.backbone, "forward_intermediates"):
            return [self.backbone.forward_features(image)]
        maps = self.backbone.forward_intermediates(image, norm=True, intermediates_only=True)
        return maps[:: -math.ceil(len(maps) / MAX_TAPS)]

    def pool(self, maps: list[Tensor]) -> Tensor:
        if self.recipe.is_paper:
            return self.backbone.forward_head(maps[0], pre_logits=True).float()
        moments = []
        for cells in (layer.float().flatten(2) for layer in maps):
            mean = cells.mean(2, keepdim=True)
            moments += [mean[..., 0], ((cells - mean).square().mean(2) + 1e-8).sqrt()]
        return torch.cat([*moments, self.detector(maps)] if self.detector else moments, 1)

    def forward(self, pixels: Tensor, views: list[int], *, exact: bool = False) -> Tensor:
        """The mean embedding of the `views`. `exact` turns mixed precision off."""
        with self.mixed(enabled=not exact):
            return torch.stack([self.pool(self.maps(pixels, view)) for view in views]).mean(0)

    @torch.no_grad()
    def embed(self, pixels: np.ndarray, *, exact: bool = False) -> np.ndarray:
        views = list(range(self.recipe.views))

        def in_parts(size: int) -> np.ndarray:
            parts = torch.from_numpy(pixels).split(size)
            return torch.cat([self(part, views, exact=exact) for part in parts]).cpu().numpy()

        return self.batching.run(in_parts)


def _load(name: str) -> Any:
    """By timm's name, a Hugging Face repository, or a folder as timm saves one."""
    source = (
        f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}" if "/" in name else name
    )
    try:
        return timm.create_model(source, pretrained=True, num_classes=0)
    except Exception as error:  # timm, the hub's client and safetensors each have their own.
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(
            f"Cannot load the backbone {name!r} ({reason}). Check the name and the connection to "
            "Hugging Face, or name a folder with a timm model's config.json and model.safetensors."
        ) from error
