"""When each source was last loaded or failed to load, and whether it is overdue."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from filelock import FileLock

from urbankg.config import CityConfig, Source
from urbankg.errors import UrbanKGError
from urbankg.schedule import parse_schedule
from urbankg.workspace import Workspace, read_json, require_format, write_json

FORMAT = 1
GRACE = timedelta(hours=1)


class RunLog:
    """It is kept beside the graph, not in it, so that a run that finds nothing new changes
    nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self._file = workspace.folder("runs") / "sources.json"

    def of(self, source: str) -> dict[str, str]:
        """`attempt` and `success`, the times at which the last of each began, and the last
        `error`."""
        return self._read().get(source, {})

    @contextmanager
    def attempt(self, sources: list[Source]) -> Iterator[None]:
        """An error is filed under the sources that it names, or else under all of them."""
        began = datetime.now(UTC).isoformat()
        try:
            yield
        except (UrbanKGError, OSError) as error:
            named = [source for source in sources if _is_named(source, str(error))]
            self._update(named or sources, {"attempt": began, "error": str(error)})
            raise
        self._update(sources, {"attempt": began, "success": began, "error": ""})

    def postpone(self, source: Source) -> None:
        """Count it as attempted now, so that it is next due at its next scheduled time."""
        self._update([source], {"attempt": datetime.now(UTC).isoformat()})

    def _read(self) -> dict[str, dict[str, str]]:
        if not self._file.exists():
            return {}
        stored = read_json(self._file)
        require_format("The log of runs", stored["format"], FORMAT)
        return dict(stored["sources"])

    def _update(self, sources: list[Source], entry: dict[str, str]) -> None:
        with FileLock(self._file.with_suffix(".lock")):
            log = self._read()
            log |= {source.name: log.get(source.name, {}) | entry for source in sources}
            write_json(self._file, {"format": FORMAT, "sources": log})


def _is_named(source: Source, message: str) -> bool:
    """A message about one source starts with its name, or with that of its file."""
    file = Path(source.path).name if source.path else None
    return message.startswith(f"Source {source.name!r}") or bool(
        file and fnmatchcase(message, f"{file}[ ,:/]*")
    )


def is_due(source: Source, config: CityConfig, log: RunLog) -> bool:
    """Whether a scheduled time has passed since its last attempt."""
    last = log.of(source.name).get("attempt")
    times = _times_after(last, source, config) if last else [datetime.now(UTC)]
    return bool(source.schedule and times and times[0] <= datetime.now(UTC))


def freshness(source: Source, config: CityConfig, log: RunLog, *, in_graph: bool) -> dict[str, Any]:
    """A scheduled source is stale an hour after a run was due, or once the next is due as well."""
    entry, now = log.of(source.name), datetime.now(UTC)
    success = entry.get("success")
    due = _times_after(success, source, config) if success else []
    overdue = bool(due) and (due[0] + GRACE < now or (due[-1] < now and len(due) > 1))
    state = "failed" if entry.get("error") else "stale" if overdue or not in_graph else "fresh"
    loaded = (
        datetime.fromisoformat(success).astimezone(ZoneInfo(config.timezone)) if success else None
    )
    return {
        "name": source.name,
        "state": state,
        "loaded": loaded.isoformat(timespec="seconds") if loaded else None,
        "due": due[0].isoformat() if due else None,
        "error": entry.get("error") or None,
    }


def _times_after(time: str, source: Source, config: CityConfig) -> list[datetime]:
    if not source.schedule:
        return []
    return list(
        islice(parse_schedule(source.schedule, config.timezone, datetime.fromisoformat(time)), 2)
    )
