"""Trained models: a folder for each, and a pointer to the live one of each kind and category."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from urbankg.errors import InputError, NotFoundError, NotReadyError, suggest
from urbankg.progress import Progress, silent
from urbankg.text import key, stem
from urbankg.workspace import Workspace, new_folder, new_id, read_json, write_json


@dataclass(frozen=True)
class Model:
    name: str
    kind: str
    """sites, crashes, imagery or inhabited."""
    category: str | None
    """Of a site model."""
    trained: str
    live: bool
    scores: dict[str, float | None]


class ModelShelf:
    """A model that a `job` adds is named after it, so a job that is run again adds no second
    one."""

    def __init__(
        self, workspace: Workspace, progress: Progress = silent, job: str | None = None
    ) -> None:
        self._workspace, self._progress, self._job = workspace, progress, job
        self._shelf = workspace.root / "models"

    def add(self, kind: str, save: Callable[[Path], None]) -> None:
        """The model goes live in one step, once all of it is on disk."""
        self._progress("Storing the model", 0, 1)
        made = self._job or new_id()
        if not (folder := self._workspace.folder("models") / f"{kind}-{made}").exists():
            with new_folder(folder) as draft:
                save(draft)
        self.use(folder.name)
        self._progress("Storing the model", 1, 1)

    def all(self) -> list[Model]:
        """Newest first."""
        live = {read_json(pointer)["folder"] for pointer in self._shelf.glob("[!.]*.json")}
        models = [_described(card.parent, live) for card in self._shelf.glob("[!.]*/model.json")]
        return sorted(models, key=lambda model: model.name.partition("-")[2], reverse=True)

    def use(self, name: str) -> Model:
        """Make a model the live one. Servers answer from it at their next request."""
        model = self._named(name)
        digest = hashlib.sha256(key(model.category or "").encode()).hexdigest()[:16]
        pointer = f"sites-{digest}" if model.category else model.kind
        write_json(
            self._shelf / f"{pointer}.json",
            {"category": model.category, "folder": name},
            durable=True,
        )
        return self._named(name)

    def rollback(self, name: str) -> Model:
        """Go from the live model `name` to the one of its kind that was trained before it."""
        model = self._named(name)
        alike = [
            m
            for m in self.all()
            if (m.kind, key(m.category or "")) == (model.kind, key(model.category or ""))
        ]
        if not model.live or model == alike[-1]:
            raise NotReadyError(
                f"{name} is {'the oldest of its kind' if model.live else 'not live'}."
            )
        return self.use(alike[alike.index(model) + 1].name)

    def only(self, kind: str) -> Path | None:
        """The live model of a kind that has no categories."""
        return next(iter(self._live(f"{kind}.json").values()), None)

    def trained(self) -> dict[str, Path]:
        """The live site model's folder, by category."""
        return self._live("sites-*.json")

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

    def _live(self, pattern: str) -> dict[str, Path]:
        """Less any whose folder has been deleted."""
        pointers = map(read_json, sorted(self._shelf.glob(pattern)))
        folders = {pointer.get("category"): self._shelf / pointer["folder"] for pointer in pointers}
        return {category: folder for category, folder in folders.items() if folder.is_dir()}

    def _named(self, name: str) -> Model:
        models = {model.name: model for model in self.all()}
        if name not in models:
            raise NotFoundError(f"There is no model {name!r}. {suggest(name, models)}".strip())
        return models[name]


def _described(folder: Path, live: set[str]) -> Model:
    kind, made, *_ = folder.name.split("-")
    card, time = read_json(folder / "model.json"), datetime.strptime(made, "%Y%m%dT%H%M%S")
    trained = time.replace(tzinfo=UTC).isoformat()
    return Model(
        folder.name, kind, card.get("category"), trained, folder.name in live, card["scores"]
    )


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
