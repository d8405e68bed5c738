import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from urbankg.errors import InputError
from urbankg.ingest.readers.numbers import parse_numbers
from urbankg.ingest.readers.times import parse_times

SPELLINGS = [
    lambda n: f"{n:.2f}",
    lambda n: f"${n:,.2f}",
    lambda n: f"{n:,.2f}".translate(str.maketrans(",.", ".,")) + " €",
    lambda n: f"{n:,.2f}".translate(str.maketrans(",.", "\u00a0,")),
    lambda n: f"{n:,.2f}".replace(",", "'"),
]


def numbers(cells, kind="amount", stated=None, seen=None):
    return parse_numbers(pd.Series(cells, dtype="str"), stated=stated, seen=seen, kind=kind)[
        0
    ].tolist()


def times(cells, time_format=None):
    parsed = parse_times(pd.Series(cells, dtype="str"), "America/Chicago", time_format)
    return parsed.dt.strftime("%Y-%m-%d %H:%M").tolist()


@given(st.lists(st.integers(0, 10**11), min_size=1), st.sampled_from(SPELLINGS))
def test_numbers_survive_any_spelling(cents, spell):
    values = [cent / 100 for cent in cents]
    assert numbers([spell(value) for value in values]) == pytest.approx(values)


def test_a_number_that_reads_both_ways_is_settled_or_refused():
    assert numbers(["1.250", "17"], "count") == [1250, 17]
    assert numbers(["41,882"], "coordinate") == [41.882]
    assert numbers(["(3.5)", "3.5-", "\u22123.5"]) == [-3.5] * 3
    assert numbers(["1,250"], seen=".") == [1250]
    assert numbers(["1.250", "0.5"]) == [1.25, 0.5]
    assert numbers(["1.250"], stated=",") == [1250]
    with pytest.raises(InputError, match="`decimal`"):
        numbers(["1.250", "980"], seen=".")


@given(
    st.lists(st.dates(datetime.date(1990, 1, 1), datetime.date(2060, 1, 1))),
    st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%d-%b-%y", "%B %d, %Y"]
    ),
)
def test_dates_survive_any_spelling(dates, spelling):
    dates = [*dates, datetime.date(2024, 3, 25)]
    parsed = parse_times(pd.Series([d.strftime(spelling) for d in dates]), "Asia/Kolkata", None)
    assert parsed.dt.tz_convert("Asia/Kolkata").dt.date.tolist() == dates


def test_dates_that_fit_both_orders_are_refused():
    with pytest.raises(InputError, match="day-first or month-first"):
        times(["01/02/2024", "03/04/2024"])
    assert times(["01/02/2024"], "%d/%m/%Y") == ["2024-02-01 06:00"]


@pytest.mark.parametrize(
    ("cell", "utc"),
    [
        ("2022-03-13 02:30", "2022-03-13 08:00"),  # Skipped by the clock change
        ("2022-11-06 01:30", "2022-11-06 06:30"),  # Repeated by it
        ("2022-07-01T12:00:00Z", "2022-07-01 12:00"),
        ("2022-07-01 12:00+02:00", "2022-07-01 10:00"),
        ("Fri Jul 01 12:00:00 +0000 2022", "2022-07-01 12:00"),
        ("07/25/2022 01:05:00 PM", "2022-07-25 18:05"),
        ("44743.5", "2022-07-01 17:00"),  # A spreadsheet's day number
        ("1656676800", "2022-07-01 12:00"),  # Unix time
    ],
)
def test_clocks(cell, utc):
    assert times([cell]) == [utc]


def test_times_spelled_unlike_the_first_are_still_read():
    cells = [
        "Tue Apr 03 18:00:00 +0000 2012",
        "Apr 4, 2012 6:00 PM",
        "2012/04/05 6:00 PM",
        "no day 2012",
    ]
    for order in (cells, cells[::-1], cells[2:] + cells[:2]):
        times = parse_times(pd.Series(order, order), "UTC", None)[cells]
        assert times.astype("str").str[:16].tolist()[:3] == [
            f"2012-04-0{day} 18:00" for day in "345"
        ]
        assert times.isna().tolist() == [False, False, False, True]
