"""The example cities' real files, read as they are. `benchmarks/cities.py` loads them into
Neo4j."""

from pathlib import Path

import geopandas as gpd
import pytest

from urbankg.config import load_config
from urbankg.ingest.inputs import Inputs
from urbankg.ingest.pipeline import Ground, prepare
from urbankg.ontology.cache import load_schema
from urbankg.progress import silent
from urbankg.workspace import Workspace

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(("name", "square_km"), [("nyc", 783), ("barcelona", 102), ("delhi", 1488)])
def test_every_row_is_accounted_for_and_regions_cover_the_land(
    real_data, tmp_path, name, square_km
):
    config, schema = load_config(EXAMPLES / name / "city.toml"), load_schema()
    files = Inputs(config, EXAMPLES / name, schema, Workspace(tmp_path), ()).files(config.sources)
    result = prepare(config, files, schema, Ground(), silent)
    for source in result.sources:
        assert source.read == source.kept + sum(source.rejected.values())
        assert source.kept > 0
    regions = gpd.GeoSeries(result.regions.shapes, crs=4326)
    areas = regions.to_crs(regions.estimate_utm_crs()).area / 1e6
    assert areas.sum() == pytest.approx(square_km, rel=0.005)
    assert areas.between(0.04, 2).all()
