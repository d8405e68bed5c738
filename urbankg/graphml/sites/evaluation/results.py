"""What an evaluation hands to its users."""

from dataclasses import dataclass
from typing import Any

from urbankg.graphml.metrics import Estimate


@dataclass(frozen=True)
class Row:
    """One method's scores by metric, each a mean over the seeds."""

    method: str
    scores: dict[str, Estimate]
    difference: dict[str, Estimate]
    """This method's less its table's reference, on the same resamples."""
    log_error: float | None = None
    """In the learning curve, the mean absolute error on the log scale."""
    share: float | None = None
    """In the learning curve, the share of the training stores that had labels."""


@dataclass(frozen=True)
class Faithfulness:
    """Mean moves of the log prediction when paths are deleted."""

    sites: int
    paths: float
    top: float
    random: float
    top_moves_more: float
    """The share of the sites."""


@dataclass(frozen=True)
class HourScores:
    stores: int
    log_loss: float
    """For each visit's hour."""
    category_log_loss: float
    """The same, if every store had its category's hours."""
    evening_spearman: float | None
    """Against the visits from 20:00 to 21:00."""
    evening_spearman_all_day: float | None
    """The same for the whole day's score."""


@dataclass(frozen=True)
class Evaluation:
    city: str
    simulated: bool
    category: str
    target: str
    holdout_brand: str | None
    folds: int | None
    preset: str
    seeds: list[int]
    training_stores: int
    comparison: list[Row]
    """Our model first. It is the reference here, in `ablation` and in `transfer`."""
    ablation: list[Row]
    learning_curve: list[Row]
    """The reference is XGBoost without the graph, on all the training stores."""
    share_to_match: float | None
    """The least share tried from which our model's Spearman is at least that reference's."""
    transfer: list[Row]
    coverage: float
    """The share of the tested stores that lie in their 80% range."""
    faithfulness: Faithfulness
    hours: HourScores | None
    path_weights: dict[str, float]
    node_weights: dict[str, float]
    stores: list[dict[str, Any]]
    """The tested stores, with the first seed's predictions."""
