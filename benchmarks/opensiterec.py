"""The openings model on OpenSiteRec (Li et al., arXiv 2307.00856), by its publisher's rule.

Brands of 5 or more sites have a fifth of them hidden. All the other sites make the graph, and each
brand's top 20 regions are scored, those where it already has a site included.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import train_test_split

from urbankg.graphml.graph import Graph, Roots
from urbankg.graphml.openings.choice import fit_choices
from urbankg.graphml.openings.columns import context_features
from urbankg.graphml.openings.features import Features
from urbankg.graphml.openings.model import context_values
from urbankg.graphml.openings.places import Places
from urbankg.graphml.openings.spots import Spots
from urbankg.graphml.snapshot import Snapshot
from urbankg.ontology.cache import load_schema
from urbankg.progress import silent

CITIES = ("Chicago", "NYC", "Singapore", "Tokyo")
MIN_SITES, HIDDEN_SHARE, TOP = 5, 0.2, 20
PUBLISHERS_SEED, VALIDATION_SEED = 42, 1


def split(sites: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The visible and the hidden sites of the `ranked` brands; other brands stay visible."""
    hidden = [
        train_test_split(rows.index, test_size=HIDDEN_SHARE, random_state=seed)[1]
        for _, rows in sites[sites["ranked"]].groupby("Brand")
    ]
    rows = np.concatenate(hidden)
    return sites.drop(rows), sites.loc[rows]


def read_sites(city: str) -> pd.DataFrame:
    sites = pd.read_csv(Path(os.environ["URBANKG_DATA"]) / f"opensiterec/{city}_KG_plus.csv.gz")
    return sites.assign(ranked=sites.groupby("Brand")["Brand"].transform("size") >= MIN_SITES)


def snapshot_of(sites: pd.DataFrame) -> Snapshot:
    """A region lies at the mean of its sites. One with none is left out, and so never ranked."""
    sites = sites.rename(columns={"Longitude": "longitude", "Latitude": "latitude"})
    place, brand = "place:" + sites.index.astype(str), "brand:" + sites["Brand"]
    region = "region:" + sites["Region_ID"].astype(str)
    broad = "category:" + sites["cate_1"]
    middle = broad + "/" + sites["cate_2"]
    narrow = middle + "/" + sites["cate_3"]
    position = sites[["longitude", "latitude"]]
    centres = position.groupby(region).mean()
    kinds = {
        "Place": position.set_index(place),
        "Region": centres,
        "Brand": pd.DataFrame(index=brand.unique()),
        "Category": pd.DataFrame(index=pd.concat([broad, middle, narrow]).unique()),
    }
    nodes = pd.concat(part.assign(kind=kind) for kind, part in kinds.items())
    relations = [
        (place, "IN_REGION", region),
        (place, "HAS_BRAND", brand),
        (place, "HAS_CATEGORY", narrow),
        *((place, "IN_CATEGORY", level) for level in (broad, middle, narrow)),
        (narrow, "SUBCATEGORY_OF", middle),
        (middle, "SUBCATEGORY_OF", broad),
    ]
    row = nodes.index.get_indexer
    edges = pd.concat(
        pd.DataFrame({"start": row(start), "relation": relation, "end": row(end)})
        for start, relation, end in relations
    )
    nodes = nodes.reset_index(names="uid")
    nodes = nodes.assign(name=nodes["uid"].str.partition(":")[2], value=np.nan)
    return Snapshot("OpenSiteRec", 0, load_schema(), nodes, edges.drop_duplicates())


def model_scores(visible: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Scores by brand and region. A brand stands in its commonest category."""
    graph = Graph(snapshot_of(visible))
    places, regions, names = Places(graph), graph.members("Region"), graph.nodes["name"]
    none, nothing = np.full(len(regions), -1), sparse.csr_array((len(regions), graph.size))
    roots = Roots(graph.xyz[regions], regions, none, none, nothing)
    spots = Spots(roots, pd.Index(regions).get_indexer(graph.target("IN_REGION")))
    context = context_values(graph, context_features(graph))
    booster = fit_choices(places, context, spots, places.mask, seed=seed, progress=silent)

    features, scores = Features(places, context, places.mask), []
    brands = np.array(
        [graph.row[f"brand:{b}"] for b in visible["Brand"][visible["ranked"]].unique()]
    )
    for batch in np.array_split(brands, len(brands) // 50 + 1):
        category = [np.bincount(places.category[places.brand == b]).argmax() for b in batch]
        spot = np.tile(np.arange(len(regions)), len(batch))
        targets = (np.repeat(part, len(regions)) for part in (batch, category))
        table = features.pairs(roots, spot, *targets)
        scores.append(booster.inplace_predict(table).reshape(len(batch), -1))
    return pd.DataFrame(np.vstack(scores), names[brands], names[regions].astype(int))


def baselines(visible: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Scores by brand and region, from the ranked brands' visible sites."""
    ranked = visible[visible["ranked"]]
    own = pd.crosstab(ranked["Brand"], ranked["Region_ID"])
    brands = (own > 0).sum()
    return {
        "Regions with most brands": own * 0 + brands,
        "Own regions, then those": own * (len(own) + 1) + brands,
    }


def measure(scores: pd.DataFrame, hidden: pd.DataFrame) -> np.ndarray:
    """Recall and nDCG of the top regions, as means over brands. Ties go to the lower id."""
    scores, discount = scores.sort_index(axis=1), 1 / np.log2(np.arange(TOP) + 2)
    order = np.argsort(-scores.to_numpy(), kind="stable")[:, :TOP]
    tops = dict(zip(scores.index, scores.columns.to_numpy()[order], strict=True))
    figures = []
    for brand, regions in hidden.groupby("Brand")["Region_ID"]:
        hits = np.isin(tops[brand], regions)
        figures.append(
            (hits.sum() / len(regions), hits @ discount / discount[: len(regions)].sum())
        )
    return np.mean(figures, axis=0)


def run(city: str, seeds: int, *, validation: bool) -> dict[str, str]:
    visible, hidden = split(read_sites(city), PUBLISHERS_SEED)
    if validation:
        visible, hidden = split(visible, VALIDATION_SEED)
    pair = "{:.3f} / {:.3f}".format
    counts = hidden["Brand"].nunique(), visible["ranked"].sum() + len(hidden), len(hidden)
    column = {"Brands / sites / hidden sites": "{:,} / {:,} / {:,}".format(*counts)}
    column |= {name: pair(*measure(s, hidden)) for name, s in baselines(visible).items()}
    start = time.perf_counter()
    figures = np.array([measure(model_scores(visible, seed), hidden) for seed in range(seeds)])
    return column | {
        f"urbankg, mean of {seeds} seeds": pair(*figures.mean(axis=0)),
        "Recall of each seed": ", ".join(f"{recall:.4f}" for recall in figures[:, 0]),
        "Seconds a seed": f"{(time.perf_counter() - start) / seeds:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cities", nargs="+", choices=CITIES, default=CITIES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--validation", action="store_true", help="score a fifth of the training sites instead"
    )
    options = parser.parse_args()
    if not os.environ.get("URBANKG_DATA"):
        parser.error("set URBANKG_DATA to the folder that holds opensiterec/")
    table = pd.DataFrame(
        {city: run(city, options.seeds, validation=options.validation) for city in options.cities}
    )
    heading = [f"Recall@{TOP} / nDCG@{TOP}", *table.columns]
    for row in (heading, ["---"] * len(heading), *table.itertuples()):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
