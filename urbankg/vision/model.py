"""A trained image model with its card, and the folder that stores them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.torch import load_file, save_file

from urbankg.errors import NotReadyError
from urbankg.vision.card import FORMAT, ImageCard, read_card
from urbankg.vision.classifier import Classifier
from urbankg.vision.detector import Detector
from urbankg.vision.encoder import Encoder
from urbankg.vision.head import Head
from urbankg.vision.learning import Learner
from urbankg.vision.recipe import Recipe
from urbankg.vision.scale import Scale
from urbankg.vision.scores import scores
from urbankg.vision.tuning import tuned_parameters
from urbankg.workspace import read_json, write_json


@dataclass(frozen=True)
class ImageModel:
    card: ImageCard
    classifier: Classifier
    held_out: pd.DataFrame
    """The examples, each as predicted without its group. The backbone is frozen for these, which
    spares five more fine-tunings."""

    @classmethod
    def train(cls, learner: Learner, data: dict[str, Any]) -> "ImageModel":
        examples, recipe = learner.examples, learner.recipe
        held_out = learner.held_out(examples.folds("group", recipe.seed), tune=False)
        classifier = learner.fit(np.arange(len(examples)))
        encoder = classifier.encoder
        card = ImageCard(
            target=examples.target,
            recipe=asdict(recipe),
            fingerprint=encoder.fingerprint,
            cuts=classifier.scale.cuts,
            pictures=len(examples),
            groups=int(examples.table["group"].nunique()),
            pixels=float(min(examples.pixels, encoder.size)),
            span=examples.span,
            white=examples.white,
            grid=examples.grid,
            scores=scores(held_out, recipe.classes),
            epochs=learner.history[-1] if recipe.epochs else [],
            device=encoder.hardware,
            data=data,
            skipped=examples.skipped,
            notes=examples.notes,
        )
        return cls(card, classifier, held_out)

    def save(self, folder: Path) -> None:
        """Of the backbone, only what was fine-tuned is stored."""
        encoder = self.classifier.encoder
        save_file(self.classifier.head.tensors(), folder / "head.safetensors")
        if encoder.recipe.epochs:
            tuned = {name: p.cpu().contiguous() for name, p in tuned_parameters(encoder).items()}
            save_file(tuned, folder / "tuned.safetensors")
        if encoder.detector:
            save_file(encoder.detector.state_dict(), folder / "detector.safetensors")
        self.held_out.to_parquet(folder / "held_out.parquet")
        write_json(folder / "scale.json", asdict(self.classifier.scale))
        write_json(folder / "model.json", {"format": FORMAT, **asdict(self.card)})

    @classmethod
    def open(cls, folder: Path) -> "ImageModel":
        card = read_card(folder)
        encoder = Encoder(Recipe(**card.recipe))
        if encoder.fingerprint != card.fingerprint:
            raise NotReadyError(
                f"The weights of {encoder.recipe.backbone} are not those that the model was "
                "trained with. Restore them, or run `urbankg imagery train` again."
            )
        if encoder.recipe.epochs:
            encoder.load_state_dict(load_file(folder / "tuned.safetensors"), strict=False)
        if (file := folder / "detector.safetensors").exists():
            weights = load_file(file)
            encoder.detector = (
                Detector(len(weights["centre"])).to(encoder.device).requires_grad_(False)
            )
            encoder.detector.load_state_dict(weights)
        head = Head.from_tensors(load_file(folder / "head.safetensors"))
        classifier = Classifier(encoder, head, Scale(**read_json(folder / "scale.json")))
        return cls(card, classifier, pd.read_parquet(folder / "held_out.parquet"))
