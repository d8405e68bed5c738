import pandas as pd

from urbankg.store.pull import pull_columns


def test_a_long_run_of_nulls_leaves_a_columns_type_alone(neo4j):
    values = {"number": "n / 2.0", "text": "toString(n)"}
    late = {name: f"CASE WHEN n > 15000 THEN {value} END" for name, value in values.items()}
    whole = [(n / 2, str(n)) if n > 15_000 else (None, None) for n in range(1, 20_001)]
    pd.testing.assert_frame_equal(
        pull_columns(neo4j, "UNWIND range(1, 20000) AS n", late),
        pd.DataFrame(whole, columns=list(values)),
    )
