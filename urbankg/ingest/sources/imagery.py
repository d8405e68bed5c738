"""`imagery`: the cells that an image model has classified, as inferred facts.

A build never runs the model. It reads what `urbankg imagery infer` last stored for the source.
"""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from urbankg.config import Source
from urbankg.ingest.areas import add_areas
from urbankg.ingest.levels import Levels
from urbankg.ingest.load import Load
from urbankg.ingest.report import SourceReport
from urbankg.workspace import replacing, require_format

FORMAT = 1


def store_cells(cells: gpd.GeoDataFrame, folder: Path, source: str) -> None:
    stored = cells.copy()
    stored.attrs["format"] = FORMAT
    with replacing(folder / f"{source}.parquet") as draft:
        stored.to_parquet(draft)


def stored_cells(folder: Path, source: str) -> list[Path]:
    return [file for file in [folder / f"{source}.parquet"] if file.exists()]


def add_imagery(
    load: Load, sources: list[Source], files: dict[str, list[Path]]
) -> list[SourceReport]:
    """A region's class is that of the mean ratio over its classified ground, in the first source
    that has any there. A cell's and a region's classes are on the cuts of the first source."""
    reports, levels, regions = [], None, pd.Series(np.nan, np.arange(len(load.region_uids)))
    for source in sources:
        if not files[source.name]:
            note = f"Source {source.name!r} has not been classified. Run `urbankg imagery infer`."
            reports.append(SourceReport(source.name, source.kind, 0, 0, {}, [note], source.credit))
            continue
        every = gpd.read_parquet(files[source.name][0])
        require_format(f"The cells of {source.name!r}", every.attrs["format"], FORMAT)
        cells = every.iloc[np.unique(load.overlaps(every.geometry.to_numpy())["shape"])]
        rejected = every.attrs["skipped"] | {"outside the city": len(every) - len(cells)}
        rejected = {why: count for why, count in rejected.items() if count}
        read = len(cells) + sum(rejected.values())
        reports.append(
            SourceReport(source.name, source.kind, read, len(cells), rejected, [], source.credit)
        )
        if cells.empty:
            continue
        nodes = _nodes(cells.reset_index(drop=True), source.name)
        pairs = add_areas(load, "ImageCell", nodes)
        levels = levels or Levels.classes(
            "ImageClass", f"inferred {every.attrs['target'].replace('_', ' ')}", every.attrs["cuts"]
        )
        levels.link_ranks(load.facts, nodes["uid"], "HAS_IMAGE_CLASS", cells["class"])
        ratio = pd.Series(nodes["ratio"].to_numpy()[pairs["shape"]], pairs.index)
        sums = pd.DataFrame(
            {"all": ratio * pairs["area"], "area": pairs["area"].where(ratio.notna())}
        )
        sums = sums.groupby(pairs["region"]).sum(min_count=1)
        regions = regions.fillna(sums["all"] / sums["area"])
    if levels:
        levels.link(load.facts, pd.Series(load.region_uids), "HAS_IMAGE_CLASS", regions)
        load.region_values["inferred_ratio"] = regions.round(4)
    return reports


def _nodes(cells: gpd.GeoDataFrame, source: str) -> pd.DataFrame:
    chances = cells.filter(like="probability_").round(4).to_numpy().tolist()
    return pd.DataFrame(
        {
            "uid": f"cell:{source}:" + cells["cell"],
            "source": source,
            "id": cells["cell"],
            "wkt": cells.geometry.to_wkt(rounding_precision=7),
            "inferred": cells["basis"] != "census",
            **cells[["basis", "inhabited", "unusual"]],
            "ratio": cells["ratio"].round(4),
            "ratio_low": cells["low"].round(4),
            "ratio_high": cells["high"].round(4),
            "probabilities": pd.Series(chances).where(cells["class"].notna()),
        }
    )
