"""A backbone, a head and a scale: all that it takes to put pictures into classes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri

from urbankg.vision import cache
from urbankg.vision.encoder import Encoder
from urbankg.vision.head import Head
from urbankg.vision.scale import Scale

DOUBT = 0.015
"""In normal scores or logits, twice what mixed precision typically moves an output."""


@dataclass(frozen=True)
class Classifier:
    encoder: Encoder
    head: Head
    scale: Scale

    def outputs(self, pixels: np.ndarray, kept: Path | None = None) -> np.ndarray:
        """The head's, with embeddings from the folder `kept` where it has them. A picture on the
        edge of two classes is read again in full precision."""
        outputs = self.head.outputs(cache.embed(self.encoder, pixels, kept))
        if self.encoder.precision and (close := self._margin(outputs) < DOUBT).any():
            outputs[close] = self.head.outputs(self.encoder.embed(pixels[close], exact=True))
        return outputs

    def table(self, outputs: np.ndarray) -> pd.DataFrame:
        return self.head.table(outputs, self.scale)

    def _margin(self, outputs: np.ndarray) -> np.ndarray:
        if self.head.spread is None:
            return np.diff(torch.tensor(outputs[:, :-1]).sort().values[:, -2:])[:, 0]
        return np.abs(outputs[:, :1] - ndtri(self.scale.shares)).min(axis=1)
