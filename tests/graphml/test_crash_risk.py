"""The crash model's parts, on a simulated year of 30 regions with planted effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss

from urbankg.errors import InputError
from urbankg.graphml.crashes.forecast import Outlook, lacking
from urbankg.graphml.crashes.regions import Regions
from urbankg.graphml.crashes.risk import Risk, smoothed_rate
from urbankg.graphml.crashes.scores import Tally
from urbankg.graphml.crashes.timeline import WEATHER, Timeline, day_number, day_of
from urbankg.graphml.crashes.when import fit_when
from urbankg.graphml.crashes.where import fit_where
from urbankg.graphml.graph import Graph
from urbankg.progress import silent

ZONE, COUNT = "Europe/Berlin", 30
HOURS = pd.date_range("2023-10-01", "2024-09-30 23:00", freq="h", tz=ZONE).as_unit("s")
CUT = day_number("2024-08-06", 0)


@pytest.fixture(scope="module")
def year():
    """Rain makes crashes 1.6 times as likely, and a holiday halves them. They follow the use of
    stations, which drifts. The first region's come by night."""
    rng, day = np.random.default_rng(0), day_of(HOURS)
    days, wet = np.unique(day), rng.random(len(HOURS)) < 0.15
    transit = pd.Series(np.exp(0.4 * np.sin(days / 9)), days)
    holidays = pd.Series("Feast", days[10::23])
    by_day = np.where((HOURS.hour >= 7) & (HOURS.hour < 20), 3.0, 1.0)
    rates = np.outer(by_day, rng.gamma(3, 0.02, COUNT))
    rates[:, 0] = 0.3 / by_day
    rates *= (
        np.where(wet, 1.6, 1)
        * np.where(np.isin(day, holidays.index), 0.5, 1)
        * transit[day].to_numpy()
    )[:, None]
    hour, region = np.divmod(np.arange(rates.size).repeat(rng.poisson(rates).ravel()), COUNT)
    crashes = pd.DataFrame(
        {"time": HOURS[hour] + pd.Timedelta(minutes=20), "day": day[hour], "region": region}
    )
    weather = pd.DataFrame({"precipitation": 1.0 * wet}, HOURS).reindex(columns=WEATHER)
    return Timeline(
        ZONE,
        COUNT,
        crashes,
        weather,
        holidays,
        pd.DataFrame({"transit": transit, "people": np.nan}),
    )


def fit(timeline):
    regions = np.arange(COUNT)
    ring, table = np.array([regions, np.roll(regions, 1)]), np.zeros((COUNT, 1))
    return Risk(
        fit_when(timeline), fit_where(timeline, np.ones(COUNT) / COUNT, ring, table, regions % 4)
    )


@pytest.fixture(scope="module")
def risk(year):
    return fit(year.between(-np.inf, CUT))


def forecast(risk, timeline, start, hours=24, **weather):
    outlook = Outlook.of(timeline, start, hours, weather)
    return risk.expected(outlook.known, outlook.hours, outlook.issue, outlook.weather)


def test_it_is_calibrated_and_ahead_of_the_smoothed_rate(year, risk):
    hours = HOURS[day_of(HOURS) >= CUT]
    chance = risk.probability(risk.expected(year, hours, day_of(hours), year.weather))
    rate = smoothed_rate(year.between(-np.inf, CUT), hours)
    ours, theirs = (Tally(p, year.happened(hours) > 0, day_of(hours)) for p in (chance, rate))
    assert (ours.draws["pr_auc"] / theirs.draws["pr_auc"]).quantile(0.025) > 1.05
    observed, predicted = map(np.diff, ours.along(np.linspace(0, 0.5, 6)))
    assert predicted == pytest.approx(observed, rel=0.12)


def test_planted_effects_are_found(year, risk):
    dry, wet = (forecast(risk, year, "2024-08-08T09", 1, precipitation=mm).sum() for mm in (0, 1))
    assert wet / dry == pytest.approx(1.6, rel=0.08)
    feast = replace(year, holidays=pd.concat([year.holidays, pd.Series("Feast", [CUT + 2])]))
    feast, plain = (forecast(risk, timeline, "2024-08-08").sum() for timeline in (feast, year))
    assert 0.5 < feast / plain < 0.65  # A dozen holidays leave it drawn towards its starting value.
    busier = year.flows.mul(np.where(year.flows.index >= CUT - 5, 2, 1), axis="index")
    assert (
        forecast(risk, replace(year, flows=busier), "2024-08-08").sum()
        > 1.05 * forecast(risk, year, "2024-08-08").sum()
    )
    night, noon = forecast(risk, year, "2024-08-08", precipitation=0)[[2, 13]]
    assert (night[0] > 2 * noon[0], (night[1:] < noon[1:]).all()) == (True, True)


def test_nothing_from_the_day_of_issue_on_changes_a_forecast(year, risk):
    later = year.crashes["day"] >= CUT
    crashes = pd.concat([year.crashes[~later], *[year.crashes[later].assign(region=3)] * 3])
    flows = year.flows.mul(np.where(year.flows.index >= CUT, 9, 1), axis="index")
    changed = replace(year, crashes=crashes, flows=flows)
    assert (
        forecast(risk, changed, "2024-08-06T18", 200) == forecast(risk, year, "2024-08-06T18", 200)
    ).all()
    # So it is in an evaluation, which is handed the whole timeline.
    hours = HOURS[day_of(HOURS) == CUT]
    rolling = risk.expected(changed, hours, day_of(hours), year.weather)
    assert rolling == pytest.approx(forecast(risk, year, "2024-08-06"))


def test_a_gap_or_a_cut_off_day_is_not_safe_time(year):
    calm = replace(year, flows=year.flows * np.nan).between(-np.inf, CUT)
    crashes = calm.crashes
    lost = crashes["day"].between(CUT - 90, CUT - 35) | (crashes["time"] > "2024-08-05 05:00")
    holed = replace(calm, crashes=crashes[~lost])
    assert len(calm.days) - len(holed.days) == 56 + 1
    whole, partial = (forecast(fit(t), t, "2024-09-20").sum() for t in (calm, holed))
    assert partial == pytest.approx(whole, rel=0.08)


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_days_on_which_the_clock_changes(year, risk, day, hours):
    assert len(year.hours(np.array([day_number(day, 0)]))) == hours
    outlook = Outlook.of(year, day, hours + 1, {})
    assert (outlook.hours[-2].hour, outlook.hours[-1].hour, outlook.hours.is_unique) == (
        23,
        0,
        True,
    )
    totals = forecast(risk, year, day, hours, precipitation=0).sum(axis=1)
    morning = np.argmax(totals > (totals.min() + totals.max()) / 2)
    assert outlook.hours[morning].hour == 7


@given(st.sampled_from([ZONE, "Asia/Kolkata", "America/Santiago"]), st.integers(19_000, 20_500))
def test_a_days_hours_are_whole_and_all_its_own(year, zone, day):
    hours = replace(year, timezone=zone).hours(np.array([day]))
    assert (23 <= len(hours) <= 25, set(day_of(hours)), set(hours.minute)) == (True, {day}, {0})


def test_crashes_without_a_time_of_day_do_not_pile_up_at_midnight(year):
    times = year.crashes["time"]

    def timeline(untimed):
        seconds = times.mask(untimed, times.dt.normalize()).dt.as_unit("s").astype("int64")
        empty = pd.DataFrame(columns=["seconds", "date", "name", "transit", "people", *WEATHER])
        tables = dict.fromkeys(["weather", "holidays", "flows"], empty)
        tables["crashes"] = pd.DataFrame({"seconds": seconds, "region": "r"})
        return Timeline.of(tables, pd.Series(["r"]), ZONE)

    whole, third = timeline(times.index < 0), timeline(times.index % 3 == 0)
    assert (whole.notes, "no time of day" in third.notes[0]) == ([], True)
    assert fit_when(third).profile == pytest.approx(fit_when(whole).profile, rel=0.15)
    with pytest.raises(InputError, match=r"100% of the crashes are at 00:00"):
        timeline(times.index >= 0)


def test_what_was_lacking_is_named(year, risk):
    outlook = Outlook.of(year, "2024-09-30T12", 24, {})
    conditions = risk.when.terms(outlook.known, outlook.hours, outlook.issue, outlook.weather)[1]
    assert lacking(outlook.known, conditions) == [
        "human flow",
        "last year's crashes",
        "weather for 12 of the 24 hours",
    ]


@pytest.mark.parametrize(
    ("start", "hours", "weather", "words"),
    [
        ("2025-04-01T23:00", 2, {}, "26 weeks past .* up to 2025-04-01"),
        ("2023-10-10", 1, {}, "too little history before 2023-10-10"),
        ("tomorrow", 1, {}, "not a time"),
        ("2024-08-01", 0, {}, "Ask for 1 to"),
        ("2024-08-01", 1, {"precip": 1}, "Did you mean 'precipitation'"),
        ("2024-08-01", 1, {"temperature": 90}, "impossible"),
    ],
)
def test_a_forecast_that_cannot_be_made_says_why(year, start, hours, weather, words):
    with pytest.raises(InputError, match=words):
        Outlook.of(year, start, hours, weather)


@given(st.integers(0, 999))
def test_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    chance = rng.beta(1, 9, (48, 50)).round(rng.integers(2, 6)).clip(1e-4, 1)
    hit = rng.random(chance.shape) < chance
    scores = Tally(chance, hit, np.arange(48) // 24).scores()
    expected = [
        f(hit.ravel(), chance.ravel())
        for f in (average_precision_score, log_loss, brier_score_loss)
    ]
    assert scores[["pr_auc", "log_loss", "brier"]].tolist() == pytest.approx(expected, rel=0.005)


def test_the_graph_predicts_regions_that_it_never_saw_unless_they_are_shuffled(snapshot):
    graph, rng = Graph(snapshot), np.random.default_rng(0)
    places = graph.matrix("IN_REGION")[graph.members("Place")][:, graph.members("Region")].sum(
        axis=0
    )
    regions, counts = Regions.of(graph, np.ones(len(places))), rng.poisson(2 + places)
    found = [
        pd.Series(regions.prior(labels, 0, silent, ("sfe",)).shares).corr(
            pd.Series(labels), "spearman"
        )
        for labels in (counts, *(rng.permutation(counts) for _ in range(4)))
    ]
    assert (found[0] > 0.8, np.mean(found[1:]) < 1 / len(counts) ** 0.5) == (True, True)
