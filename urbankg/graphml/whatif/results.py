"""What an opening hands to its users. Visits are on the scale of the source's own column."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Catchment:
    minutes: float
    metres: float
    """The longest walk."""
    geometry: dict[str, Any]
    """A GeoJSON MultiPolygon in WGS 84."""
    area_km2: float
    residents: int | None
    """None where no census covers it."""
    own_stores: int
    rival_stores: int


@dataclass(frozen=True)
class HuffFit:
    fitted: bool
    """False if too few stores have visits, so that the parameters are defaults."""
    stores: int
    """Those with known visits."""
    decay_metres: float
    """A store's pull falls by a factor of e over this distance."""
    decay_range: list[float] | None
    """The least and greatest of the decays tried that fit about as well (95%)."""
    outside_option: float
    """The pull of going to no store; a plain store next door pulls 1."""
    unserved: float
    """The share of the city's demand that goes to no store."""
    competition_found: bool
    """Whether the visits fit clearly better with competition between stores than without."""
    daytime_weight: float
    """The share of demand that comes from other places rather than from residents."""
    size_exponent: float | None
    """None if the stores' sizes are unknown."""
    r2: float | None
    """Of log visits, over the stores that were fitted, each scored as a newcomer."""
    spearman: float | None


@dataclass(frozen=True)
class Shares:
    """Where a new store's custom comes from. They add up to 1."""

    own: float
    rivals: float
    new: float


@dataclass(frozen=True)
class Loss:
    uid: str
    name: str | None
    own_brand: bool
    longitude: float
    latitude: float
    metres: float
    """From the site, in a straight line."""
    visits_lost: float | None
    share_lost: float
    """Of this store's own visits."""


@dataclass(frozen=True)
class Opening:
    """An estimate from where stores stand and how busy they are, not from observed openings."""

    longitude: float
    latitude: float
    catchment: Catchment
    visits: float | None
    """What the losses are scaled to; None if only shares are known."""
    shares: Shares
    losses: list[Loss]
    """The brand's own stores and the rivals that lose most, largest loss first."""
    huff: HuffFit
    notes: list[str]
