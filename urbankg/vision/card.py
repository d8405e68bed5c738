"""What is known of a trained image model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from urbankg.workspace import read_json, require_format

FORMAT = 1


@dataclass(frozen=True)
class ImageCard:
    target: str
    recipe: dict[str, Any]
    fingerprint: str
    """Of the backbone's pretrained weights."""
    cuts: list[float]
    pictures: int
    groups: int
    pixels: float
    """How many a training picture had across, up to the backbone's own input."""
    span: float | None
    """How many metres, if that is known."""
    white: float
    """The value that was white, in files of more than 8 bits."""
    grid: tuple[str, tuple[float, float]] | None
    """The CRS and the offset of the cells trained on."""
    scores: dict[str, float | None]
    """On grouped folds, with the backbone frozen."""
    epochs: list[dict[str, float]]
    """Of fine-tuning: seconds, and the score on validation."""
    device: str
    data: dict[str, Any]
    """Where the labels and pictures came from."""
    skipped: dict[str, int]
    notes: list[str]


def read_card(folder: Path) -> ImageCard:
    stored = read_json(folder / "model.json")
    require_format(f"The model in {folder}", stored.pop("format"), FORMAT)
    return ImageCard(**stored)
