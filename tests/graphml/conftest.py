import numpy as np
import pytest

from urbankg.demo.simulate import CATEGORY, HOLDOUT_BRAND
from urbankg.graphml.network import BRANCHES
from urbankg.graphml.scale import Scale
from urbankg.graphml.sites.features import Featuriser, Vocabulary
from urbankg.graphml.sites.view import View


@pytest.fixture(scope="session")
def view(snapshot):
    return View(snapshot, CATEGORY, HOLDOUT_BRAND)


@pytest.fixture(scope="session")
def vocabulary(view):
    return Vocabulary.of(view)


@pytest.fixture(scope="session")
def stores(view):
    return np.flatnonzero(view.is_store)[::15]


@pytest.fixture(scope="session")
def inputs(view, vocabulary, stores):
    raw = Featuriser(view, vocabulary)(view.stores(stores))
    return raw.scaled(Scale.fit(raw.table, vocabulary.readable(view, BRANCHES)))
