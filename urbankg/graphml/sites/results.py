"""What the site model hands to its users. Amounts are on the scale of the source's own column."""

from dataclasses import dataclass
from typing import Any

from urbankg.graphml.reasons import PathNode, Reason, WeightedNode


@dataclass(frozen=True)
class ModelCard:
    category: str
    target: str
    """visits, sales or openings."""
    meaning: str
    """What a score is, in plain words."""
    holdout_brand: str | None
    seed: int
    preset: str
    start: str | None
    """The folder of another city's model that it began from."""
    fine_tune: bool
    settings: dict[str, Any]
    snapshot: str
    """The load that it was trained on."""
    regions: str
    """A digest of the regions that it was trained on."""
    device: str
    stores: int
    places: int
    elasticities: dict[str, float]
    """By `size` and `age`, where stores have them: the percent gained for each percent more."""
    median_error: float | None
    """On its stores. When a later load changes it, all scores shift to bring it back."""
    scores: dict[str, float | int | None]
    path_weights: dict[str, float]
    """The mean size of what each relation path contributes, over the category's stores."""
    node_weights: dict[str, float]
    """The s-GGNN's mean weight on each kind of node."""


@dataclass(frozen=True)
class Comparable:
    """An existing store whose surroundings are like a site's."""

    uid: str
    name: str | None
    longitude: float
    latitude: float
    value: float | None
    """Its visits or sales."""

    def __str__(self) -> str:
        value = "" if self.value is None else f": {self.value:,.0f}"
        return f"{self.name or self.uid} at {self.longitude:.5f}, {self.latitude:.5f}{value}"


@dataclass(frozen=True)
class NetworkTerm:
    contribution: float
    reasons: list[Reason]
    """The topics that moved the network's own output most, by gradient times input."""
    nodes: list[WeightedNode]
    """The nodes that weighed most in the s-GGNN."""


@dataclass(frozen=True)
class Explanation:
    """The model's reasons for one prediction. They are not claims of cause.

    `baseline`, the contributions of `reasons` and `network`, and `other` add up to `log_score`.
    """

    category: str
    target: str
    meaning: str
    """What `score` is."""
    brand: str | None
    holdout_brand: str | None
    """A brand that the model is blind to."""
    simulated: bool
    longitude: float
    latitude: float
    region_id: str
    score: float
    low: float | None
    high: float | None
    hours: list[float] | None
    """The score over the 24 hours of the day, where visits have times."""
    comparable: list[Comparable]
    unusual: bool
    """Whether the site is unlike those of all the stores that the model learnt from."""
    log_score: float
    """log(1 + score), or log(score) for openings."""
    baseline: float
    reasons: list[Reason]
    network: NetworkTerm | None
    other: float
    """The topics too small to be listed."""
    left_out: list[PathNode]
    """Places that no reason counts: those on the spot, and the store's own brand beside it."""
