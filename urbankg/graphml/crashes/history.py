"""A city's crashes: how bad each was, who was in it, and which days the feed covers."""

import re

import numpy as np
import pandas as pd

from urbankg.errors import InputError, suggest
from urbankg.text import words

SEVERITIES = ("fatal", "serious", "injury", "damage")
"""Worst first. `damage` also holds the crashes whose severity is unknown."""
MODES = ("all", "pedestrian", "cyclist", "motor")
GAP_CRASHES = 12.0
"""A run of empty days is a gap in the feed if this many crashes would be expected in it."""
# The first that fits a severity's words counts. Single letters are those of the KABCO scale.
_WORDS = {
    r"\b(no|not|non) ?(incapacitating|fatal|serious|severe)": "injury",
    r"\b(no|none|non injury|not injured|uninjured|damage|pdo)\b|^o$": "damage",
    r"\bor (serious|severe)|^ksi$": "serious",
    r"fatal|kill|death|^k$": "fatal",
    r"serious|severe|incapacitating|^a$": "serious",
    r"injur|slight|minor|not evident|^[bc]$": "injury",
}


def severities(crashes: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Each crash's position in SEVERITIES, and the stated severities that were not understood."""
    stated = {}
    for text in crashes["severity"].dropna().unique():
        plain = " ".join(words(text))
        found = next((name for pattern, name in _WORDS.items() if re.search(pattern, plain)), None)
        stated[text] = SEVERITIES.index(found) if found else np.nan
    hurt = crashes[["injured", "pedestrians", "cyclists"]].max(axis="columns") > 0
    counted = np.select([crashes["killed"] > 0, hurt], [0, 2], 3)
    worst = np.fmin(counted, crashes["severity"].astype(object).map(stated).to_numpy(float))
    return worst.astype(int), sorted(text for text, level in stated.items() if np.isnan(level))


def of_mode(crashes: pd.DataFrame, mode: str) -> np.ndarray:
    """Which crashes hurt a pedestrian, or a cyclist, or for `motor` neither."""
    if mode not in MODES:
        raise InputError(f"There is no mode {mode!r}. {suggest(mode, MODES)}")
    if mode == "all":
        return np.ones(len(crashes), bool)
    columns = ["pedestrians", "cyclists"] if mode == "motor" else [f"{mode}s"]
    if crashes[columns].isna().all(axis=None):
        raise InputError(
            f"The crashes do not say who was hurt. Map `{columns[0]}` in their `columns`, and "
            "build again."
        )
    return (crashes[columns] > 0).any(axis="columns").to_numpy() != (mode == "motor")


def known_days(days: np.ndarray) -> np.ndarray:
    """From the first of the crashes' day numbers to the last, less the gaps: unknown time."""
    seen = np.unique(days)
    empty = np.diff(seen) - 1
    is_gap = np.zeros(len(empty), bool)
    for _ in range(3):  # The rate is taken again without the gaps found.
        is_gap = empty * len(days) / (len(seen) + empty[~is_gap].sum()) >= GAP_CRASHES
    span = np.arange(seen[0], seen[-1] + 1)
    return span[np.isin(span, seen) | ~np.append(is_gap, False)[np.searchsorted(seen, span) - 1]]


def covered_days(days: pd.Series) -> int:
    return len(known_days(days.to_numpy("datetime64[D]").astype(int)))
