import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from urbankg.graphml.metrics import Bootstrap, ranking_scores, spearman


def scores(predicted, actual):
    rows = (np.array([values], float) for values in (predicted, actual))
    return {name: value[0] for name, value in ranking_scores(*rows).items()}


def test_spearman_shares_tied_ranks():
    assert spearman(np.array([1, 2, 2, 9]), np.arange(4)) == pytest.approx(0.9487, abs=1e-4)
    assert spearman(np.ones(3), np.arange(3)) is None


@given(st.integers(2, 40).flatmap(lambda count: st.permutations(range(count))))
def test_scores_equal_their_definitions(predicted):
    count = len(predicted)
    actual, relevance = np.arange(count) ** 2, np.arange(1, count + 1) / count
    top = np.argsort(predicted)[::-1][:10]

    def paper_dcg(order):
        return relevance[order[0]] + sum(
            relevance[i] / np.log2(n) for n, i in enumerate(order[1:], 2)
        )

    assert scores(predicted, actual) == pytest.approx(
        {
            "spearman": spearman(np.array(predicted), actual),
            "ndcg_linear": ndcg_score([actual], [predicted], k=10),
            "ndcg_rank": ndcg_score([2**relevance - 1], [predicted], k=10),
            "ndcg_paper": paper_dcg(top) / paper_dcg(np.arange(count)[::-1][:10]),
            "nsd": np.mean(top < count - 10),
        }
    )


def test_a_constant_prediction_gains_nothing_from_the_order_of_the_rows():
    bootstrap = Bootstrap(np.arange(200.0)[::-1])
    found = bootstrap.estimates(bootstrap.draws([np.ones(200)]))
    assert (found["spearman"].value, found["nsd"].value) == pytest.approx((0, 0.95), abs=0.03)


def test_paired_intervals_see_a_gap_that_separate_ones_hide():
    rng = np.random.default_rng(0)
    better = rng.normal(size=150)
    bootstrap = Bootstrap(better + rng.normal(size=150))
    draws = [bootstrap.draws([p]) for p in (better, better + rng.normal(0, 0.8, 150))]
    first, second, gap = (bootstrap.estimates(d)["spearman"] for d in (*draws, draws[0] - draws[1]))
    assert first.low < second.high
    assert 0 < gap.low < gap.value < gap.high
