"""Errors that a user can act on. Commands and routes show their message and no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UrbanKGError(Exception):
    """The message says what went wrong and what to do about it."""


class InputError(UrbanKGError, ValueError):
    """A file, setting or argument is wrong."""


class NotReadyError(UrbanKGError, RuntimeError):
    """An earlier step, such as the build or the training, has to be run first."""


class UnavailableError(UrbanKGError, ConnectionError):
    """Neo4j, the broker or a download cannot be reached just now."""


class DatabaseError(UnavailableError):
    """Neo4j is down or busy. A job that meets this is tried again."""


class NotFoundError(InputError):
    """No job or model has that name."""


class BusyError(UrbanKGError):
    """Too much work is waiting already."""


class DiskFullError(UrbanKGError):
    """There is no room for what would be written."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the entries of `known` nearest to `word`, or else the first few."""
    names = {name.casefold(): name for name in known}
    folded = word.casefold()
    near = get_close_matches(folded, names, n=3) or [n for n in names if folded in n][:3]
    if near:
        return f"Did you mean {' or '.join(repr(names[name]) for name in near)}?"
    shown = ", ".join(repr(name) for name in list(names.values())[:20])
    return f"Choose from: {shown}{', ...' if len(names) > 20 else '.'}" if names else ""
