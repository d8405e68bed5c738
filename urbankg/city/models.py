"""Trained models: a folder for each, and a pointer to the latest for each category and each
other kind."""

import hashlib
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import fields
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from urbankg.errors import InputError
from urbankg.text import key, stem
from urbankg.workspace import Workspace, read_json, write_json

if TYPE_CHECKING:
    from urbankg.graphml.sites.trained import Trained


class ModelShelf:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def add(self, trained: "Trained") -> None:
        category = trained.card.category
        pointer = hashlib.sha256(key(category).encode()).hexdigest()[:16]
        self._add("sites", f"sites-{pointer}", trained.save, {"category": category})

    def add_only(self, kind: str, save: Callable[[Path], None]) -> None:
        """For the kinds that a city has one of: crashes, imagery and inhabited."""
        self._add(kind, kind, save, {})

    def _add(
        self, kind: str, pointer: str, save: Callable[[Path], None], about: dict[str, str]
    ) -> None:
        """The model becomes the latest in one step, once all of it is on disk."""
        shelf = self._workspace.folder("models")
        draft = Path(tempfile.mkdtemp(dir=shelf, prefix="."))
        save(draft)
        name = f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
        draft.rename(shelf / name)
        write_json(shelf / f"{pointer}.json", about | {"folder": name})

    def only(self, kind: str) -> Path | None:
        pointer = self._workspace.root / f"models/{kind}.json"
        return pointer.with_name(read_json(pointer)["folder"]) if pointer.exists() else None

    def trained(self) -> dict[str, Path]:
        """The latest model's folder, by category."""
        shelf = self._workspace.root / "models"
        pointers = map(read_json, sorted(shelf.glob("sites-*.json")))
        return {pointer["category"]: shelf / pointer["folder"] for pointer in pointers}

    def retraining(self) -> list[tuple[str, dict[str, Any]]]:
        """The tasks, with their arguments, that would train each model again."""
        from urbankg.graphml.sites.train import Training

        cards = (read_json(folder / "model.json") for folder in self.trained().values())
        tasks = [
            ("sites.train", {p.name: card[p.name] for p in fields(Training)}) for card in cards
        ]
        if folder := self.only("crashes"):
            tasks.append(("crashes.train", {"seed": read_json(folder / "model.json")["seed"]}))
        return tasks

    def find(self, category: str) -> Path | None:
        trained = self.trained()
        matches = (name for same in (key, stem) for name in trained if same(name) == same(category))
        return trained.get(next(matches, ""))


def find_start(where: str | PathLike[str], category: str) -> Path:
    """A model's folder, from that folder, a workspace, a city's file or the folder that holds it.

    Of a workspace's models it is the category's, or else the only one.
    """
    path = Path(where).expanduser().resolve()
    if (path / "model.json").is_file():
        return path
    folder = path.parent if path.is_file() else path
    for shelf in (ModelShelf(Workspace(root)) for root in (folder, folder / ".urbankg")):
        if trained := shelf.trained():
            found = shelf.find(category) or (
                next(iter(trained.values())) if len(trained) == 1 else None
            )
            if found:
                return found
            listed = "; ".join(f"{name!r} in {model}" for name, model in trained.items())
            raise InputError(
                f"{where} has no model for {category!r}. Name one of its own: {listed}."
            )
    raise InputError(
        f"There is no trained model at {where}. Name another city's city.toml, its workspace, or a "
        "model's folder."
    )
