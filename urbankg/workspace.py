"""Where one city keeps its database, snapshots, models and jobs."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from urbankg.errors import DiskFullError, NotReadyError

RESERVE_BYTES = 32 * 1024**2


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def of(cls, city_file: Path) -> "Workspace":
        """`URBANKG_HOME`, or `.urbankg/` beside the city's file."""
        home = os.environ.get("URBANKG_HOME")
        return cls((Path(home).expanduser() if home else city_file.parent / ".urbankg").resolve())

    def folder(self, name: str) -> Path:
        """A subfolder, made on first use."""
        if not self.root.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / ".gitignore").write_text("*\n")
        path = self.root / name
        path.mkdir(exist_ok=True)
        return path


def user_cache() -> Path:
    """The folder for what all of a user's cities share, and what can be fetched or made again."""
    cache = Path(os.environ.get("URBANKG_CACHE") or user_cache_path("urbankg")).resolve()
    cache.mkdir(parents=True, exist_ok=True)
    return cache


def new_id() -> str:
    """For a job or a model. Ids sort by the time of their making."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S-%f}{uuid.uuid4().hex[:4]}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` in one step once it is whole."""
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix.lower()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `path` in one step once it is whole."""
    require_space(path.parent)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.mkdir()
    try:
        yield draft
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_json(path: Path, content: object, *, durable: bool = False) -> None:
    """No reader sees half of it. With `durable`, it is on the disk itself before it is seen."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(json.dumps(content, indent=1))
        if durable:
            file.flush()
            os.fsync(file.fileno())


def require_space(folder: Path, size: int = 0) -> None:
    """Refuse to begin a write of about `size` bytes that would fill the disk."""
    if (free := shutil.disk_usage(folder).free) < size + RESERVE_BYTES:
        raise DiskFullError(
            f"The disk that holds {folder} is full: {free // 1024**2:,} MB are free, and this "
            f"needs {(size + RESERVE_BYTES) // 1024**2:,}. Free some space, and try again."
        )


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def require_format(what: str, found: int, supported: int) -> None:
    if found > supported:
        raise NotReadyError(
            f"{what} was written by a newer urbankg (format {found}; this one reads {supported}). "
            "Upgrade urbankg."
        )
