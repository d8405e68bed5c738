import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from urbankg.graphml.graph import on_sphere
from urbankg.graphml.nearby import Nearby


@given(
    centre=st.sampled_from([(0, 0), (-87.6, 41.9), (180, -17), (15, 89.9)]),
    spread=st.sampled_from([0, 0.001, 0.02, 30]),
    count=st.integers(0, 60),
    seed=st.integers(0, 1_000),
)
def test_the_search_finds_what_measuring_every_pair_does(centre, spread, count, seed):
    rng, radii = np.random.default_rng(seed), [0, 100, 1000]
    xyz = on_sphere(*rng.normal(centre, spread, (count + 5, 2)).T)
    points = np.vstack([xyz[-8:], on_sphere([np.nan, centre[0] + 180], [0, -centre[1]])])
    hidden = rng.random((len(points), len(xyz))) < 0.2
    search = Nearby(xyz, np.arange(count))

    offsets, position, metres = search(points, radii, sparse.csr_array(hidden))

    point, ring = divmod(np.arange(len(offsets) - 1).repeat(np.diff(offsets)), len(radii))
    distances = np.where(hidden, np.inf, cdist(points, xyz))[:, :count]
    found = sorted(zip(point, search.nodes[position], strict=True))
    assert found == list(zip(*np.nonzero(distances <= radii[-1]), strict=True))
    np.testing.assert_allclose(metres, distances[point, search.nodes[position]])
    assert (ring == np.searchsorted(radii, metres)).all()
