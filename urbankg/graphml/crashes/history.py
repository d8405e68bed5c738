"""A city's crashes: how bad each was, who was in it, and which days the feed covers."""

import re

import numpy as np
import pandas as pd
from scipy.ndimage import label, uniform_filter1d

from urbankg.errors import InputError, suggest
from urbankg.text import words

SEVERITIES = ("fatal", "serious", "injury", "damage")
"""Worst first. `damage` also holds the crashes whose severity is unknown."""
MODES = ("all", "pedestrian", "cyclist", "motor")
GAP_CRASHES = 12.0
"""A run of empty days is a gap in the feed if this many crashes would be expected in it."""
THIN_CRASHES, THIN_SHARE = 60.0, 0.2
"""So is a spell in which this many would be, and under this share of them is."""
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
    """From the first of the crashes' day numbers to the last, less the gaps: unknown time.

    Gaps are long runs of empty days, stray records between those, and spells in which the feed
    gives a small part of its usual crashes.
    """
    counts = np.bincount(days - days.min())
    span = days.min() + np.arange(len(counts))
    # The rate around a typical crash, which no length of gap can lower.
    around = [
        uniform_filter1d(part, 28, mode="constant") for part in (1.0 * counts, np.ones(len(counts)))
    ]
    rate = np.median((around[0] / around[1]).repeat(counts))
    runs = label(counts == 0)[0]
    spells = label((runs == 0) | (np.bincount(runs)[runs] * rate < GAP_CRASHES))[0]
    crashes = np.bincount(spells, counts)
    known = (spells > 0) & (crashes[spells] >= min(GAP_CRASHES, crashes.max()))
    window = np.ones(int(np.ceil(THIN_CRASHES / rate)))
    if known.sum() < len(window):
        return span[known]
    thin = np.convolve(counts[known], window, "valid") < THIN_SHARE * rate * len(window)
    return span[known][np.convolve(thin, window) == 0]


def gap_notes(known: np.ndarray, days: np.ndarray) -> list[str]:
    """Names the days, among the span of the crashes' `days`, that are not `known`."""
    lost = np.setdiff1d(np.arange(days.min(), days.max() + 1), known).astype("datetime64[D]")
    runs = np.split(lost, np.flatnonzero(np.diff(lost).astype(int) > 1) + 1)
    if not len(lost):
        return []
    named = [
        f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0])
        for run in sorted(runs, key=len)[::-1][:3]
    ]
    return [
        f"The feed is empty, thin or cut off on {len(lost):,} of its days, which count as unknown: "
        f"{', '.join(named)}{', ...' * (len(runs) > 3)}."
    ]
