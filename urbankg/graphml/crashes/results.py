"""What the crash model hands to its users. Times are ISO 8601, on the city's clock."""

from dataclasses import dataclass
from typing import Any

from urbankg.graphml.metrics import Estimate
from urbankg.graphml.reasons import Reason, WeightedNode


@dataclass(frozen=True)
class CrashCard:
    first_day: str
    last_day: str
    days: int
    """Those between that the feed covers."""
    crashes: int
    seed: int
    snapshot: str
    regions: str
    """A digest of the regions that it was trained on."""
    device: str
    apart: float
    threshold: float
    """The probability from which alerts had the best F1 in validation."""
    scores: dict[str, float]
    """On the last days of the history, by a model that was fitted without them."""
    lacking: list[str]
    """The inputs that the graph did not have."""
    notes: list[str]
    path_weights: dict[str, float]
    """The mean size of what each relation path contributes, over the regions."""
    node_weights: dict[str, float]
    time_weights: dict[str, float]
    """The same for each topic, over the hours."""


@dataclass(frozen=True)
class CrashExplanation:
    """The model's reasons for one forecast. They are not claims of cause.

    `baseline`, the contributions of `here` and `now`, and `other` add up to `log_expected`.
    """

    region_id: str
    time: str
    simulated: bool
    probability: float
    alert: bool
    log_expected: float
    """The log of the number of crashes to expect."""
    baseline: float
    """The same for an average region and hour."""
    here: list[Reason]
    now: list[Reason]
    other: float
    nodes: list[WeightedNode]
    """Those that weighed most in the s-GGNN."""
    lacking: list[str]


@dataclass(frozen=True)
class CrashRow:
    method: str
    scores: dict[str, Estimate]
    ratio: Estimate
    """Its PR-AUC over that of its table's reference, on the same resamples of the days."""
    f1: dict[str, float]
    """In all hours and at the paper's four, at the threshold that was best in validation."""
    weeks: float | None = None
    """In the learning curve, the weeks of history."""


@dataclass(frozen=True)
class CrashEvaluation:
    city: str
    simulated: bool
    first_day: str
    last_day: str
    """Of the test."""
    training_days: int
    regions: int
    base_rate: float
    """The share of the region-hours that had a crash."""
    comparison: list[CrashRow]
    """The reference is the smoothed rate."""
    ablation: list[CrashRow]
    """In districts with no history. The reference is the whole model, with history."""
    learning_curve: list[CrashRow]
    """The reference is the smoothed rate with 8 weeks, or with all there are."""
    calibration: dict[str, list[float]]
    """The `predicted` and `observed` crashes in each tenth of the region-hours, riskiest first."""
    capture: dict[str, list[float]]
    """By method, the share of the crashes in each riskiest `share` of the region-hours."""
    card: dict[str, Any]
