"""Joins a table of labels to tiles, by their names."""

import pandas as pd

from urbankg.errors import InputError
from urbankg.ingest.labels.tiles import read_tile_labels
from urbankg.ingest.readers.table import Table
from urbankg.vision.examples import Examples
from urbankg.vision.tiles import Tiles


def labelled_tiles(tiles: Tiles, table: Table, *, cell: float | None, inhabited: bool) -> Examples:
    rows, target = read_tile_labels(table, inhabited=inhabited)
    rows = _matched(table, rows.assign(tile=tiles.match(rows["name"].tolist())), tiles.names)
    pixels, metres, white = tiles.survey
    span = cell or metres or pixels * rows["metres_per_pixel"].median()
    skipped = {str(why): int(count) for why, count in table.reasons.value_counts().items()}
    pictures = tiles.pictures(rows["name"].tolist())
    return Examples(
        rows, pictures, target, pixels, white, span if span > 0 else None, skipped=skipped
    )


def _matched(table: Table, rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    if rows["tile"].isna().all():
        raise InputError(
            f"The labels in {table.file} match no image. They name files such as "
            f"{rows['name'].iloc[0]!r}, and the images are called {names[0]!r} and so on."
        )
    table.reject(rows["tile"].isna(), "no such image")
    labels = rows[table.kept].groupby("tile")["value"].nunique()
    for name in labels.index[labels > 1]:
        raise InputError(f"{table.file} gives {name} two different labels. Keep one.")
    table.reject(rows["tile"].where(table.kept).duplicated(), "repeated")
    if unlabelled := len(names) - rows["tile"].nunique():
        table.notes.append(f"it has no row for {unlabelled:,} of the images")
    return rows.assign(name=rows["tile"])[table.kept].sort_values("name", ignore_index=True)
