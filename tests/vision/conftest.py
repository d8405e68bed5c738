import pytest

from tests.vision.scenes import write_district, write_tiles
from urbankg import City


@pytest.fixture
def bare(tmp_path):
    """A city with no sources and no graph."""
    (tmp_path / "city.toml").write_text('name = "Bare"\n')
    with City(tmp_path / "city.toml") as city:
        yield city
    assert not (city.workspace.root / "neo4j").exists()


@pytest.fixture
def tiles(tmp_path, backbone):
    """The options that train on tiles."""
    write_tiles(tmp_path)
    return {"labels": tmp_path / "labels.csv", "images": tmp_path / "tiles", "backbone": backbone}


@pytest.fixture
def district(tmp_path, backbone):
    """The options that train on a raster."""
    write_district(tmp_path)
    return {
        "labels": tmp_path / "census.csv",
        "images": tmp_path / "ortho.tif",
        "backbone": backbone,
        "views": 1,
    }
