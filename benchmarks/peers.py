"""Our propagation, path counts and graph writes beside their peers', on Chicago."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from measure import timings
from torch_geometric.nn import FastRGCNConv, RGCNConv

from urbankg import City
from urbankg.graphml.ggnn import GatedPropagation, TypedEdges
from urbankg.graphml.network import STEPS, WIDTH
from urbankg.graphml.sfe import PathFeatures
from urbankg.graphml.sites.view import View
from urbankg.graphml.subgraphs import Alphabet, Extractor
from urbankg.graphml.training import best_device
from urbankg.graphml.vocabulary import Feature, Route
from urbankg.ingest.inputs import Inputs
from urbankg.ingest.pipeline import Ground, prepare
from urbankg.ontology.cache import load_schema
from urbankg.ontology.facts import Facts
from urbankg.progress import silent
from urbankg.store.changes import compare
from urbankg.store.database import Database
from urbankg.store.stamp import load_lock
from urbankg.store.write import Writer
from urbankg.workspace import Workspace

FILE = Path(__file__).parents[1] / "examples/chicago/city.toml"


def report(work: str, ours: float, peers: dict[str, float]) -> None:
    peer = min(peers, key=peers.__getitem__)
    print(
        f"{work}: {ours:.3f} s; {peer}: {peers[peer]:.3f} s; {peers[peer] / ours:.1f}x", flush=True
    )


def propagation(view: View) -> None:
    alphabet, device = Alphabet.of(view.graph), best_device()
    roots = view.stores(view.graph.members("Place")[:256])
    subgraphs, relations = (
        Extractor(view.graph, alphabet)(roots, view.labels),
        len(alphabet.relations),
    )
    sizes = (subgraphs.tokens > 0).sum(axis=1)
    shifted = subgraphs.edges + np.outer(sizes.cumsum() - sizes, [1, 0, 1])[:, None]
    edges = torch.tensor(shifted[subgraphs.edges[..., 0] >= 0], device=device)
    states = torch.randn(int(sizes.sum()), WIDTH, device=device, requires_grad=True)
    ours = GatedPropagation(relations, WIDTH, STEPS).to(device)
    index = torch.cat([edges[:, [0, 2]], edges[:, [2, 0]]]).T
    types, order = torch.cat([edges[:, 1], edges[:, 1] + relations]).sort()

    def run_ours() -> torch.Tensor:
        return ours(states, TypedEdges.of(edges, len(states), relations))

    def stock(layer: type[RGCNConv]) -> Callable[[], torch.Tensor]:
        convolution = layer(
            WIDTH, WIDTH, 2 * relations, root_weight=False, bias=False, is_sorted=True
        )
        convolution.weight, sorted_index = ours.weights, index[:, order]

        def run() -> torch.Tensor:
            current = states
            for _ in range(STEPS):
                current = ours.update(convolution(current, sorted_index, types), current)
            return current

        torch.testing.assert_close(run(), run_ours(), atol=1e-4, rtol=1e-4)
        return run

    def median(run: Callable[[], torch.Tensor]) -> float:
        return timings(
            lambda: torch.autograd.grad(run().sum(), [states, ours.weights])[0].sum().item(), 15
        )[7]

    peers = {layer.__name__: median(stock(layer)) for layer in (RGCNConv, FastRGCNConv)}
    report(f"s-GGNN, 256 subgraphs, forward and backward, {device}", median(run_ours), peers)


def path_counts(city: City, view: View) -> None:
    graph = view.graph
    rows = graph.members("Region")
    regions = graph.nodes.iloc[rows].assign(region=graph.uid[rows])
    features = [Feature(Route("Station", radius)) for radius in (100, 300, 1000)]
    cypher = (
        "MATCH (r:Region) CALL (r) { MATCH (s:Station) "
        "WHERE point.distance(s.location, r.location) <= 1000 "
        "RETURN collect(point.distance(s.location, r.location)) AS metres } "
        "RETURN [limit IN [100, 300, 1000] | size([m IN metres WHERE m <= limit])] ORDER BY r.uid"
    )

    def ours() -> np.ndarray:
        return PathFeatures(graph, features, view.labels)(view.sites(regions))

    assert ours().tolist() == [row[0] for row in city.database.read(cypher)]
    peer = timings(lambda: city.database.read(cypher), 9)[4]
    report("Stations near every region, at three radii", timings(ours, 9)[4], {"Cypher": peer})


def merge_in_batches(database: Database, facts: Facts) -> None:
    def batches(query: str, rows: list[dict[str, object]]) -> None:
        for start in range(0, len(rows), 10_000):
            database.write(f"UNWIND $rows AS row {query}", rows=rows[start : start + 10_000])

    for nodes in facts.nodes:
        labels = ":".join(load_schema().labels(*nodes.classes))
        table = nodes.table.astype(dict.fromkeys({"time"} & set(nodes.table), "str"))
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        batches(f"MERGE (n:UrbanKG {{uid: row.uid}}) SET n:{labels}, n += row", rows)
    for relation, pairs in facts.edges.items():
        ends = "MATCH (a:UrbanKG {uid: row.start}), (b:UrbanKG {uid: row.end})"
        batches(f"{ends} MERGE (a)-[:{relation}]->(b)", pairs.to_dict("records"))


def writing(city: City) -> None:
    schema = load_schema()
    files = Inputs(city.config, FILE.parent, schema, city.workspace, ()).files(city.config.sources)
    facts = prepare(city.config, files, schema, Ground(), silent).facts

    def in_new_server(write: Callable[[Database], None]) -> tuple[float, object]:
        with tempfile.TemporaryDirectory() as home:
            database = Database(Workspace(Path(home)))
            with load_lock(database):
                start = time.perf_counter()
                write(database)
                seconds = time.perf_counter() - start
            size = database.read("RETURN COUNT { () }, COUNT { ()-->() }")[0].values()
            database.server.stop()
        return seconds, size

    ours, size = in_new_server(
        lambda db: Writer(db, schema).apply(compare(db, facts, schema), silent)
    )
    peer, peer_size = in_new_server(lambda db: merge_in_batches(db, facts))
    assert size == peer_size
    report(f"Writing {size} nodes and relationships", ours, {"UNWIND + MERGE": peer})


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["URBANKG_HOME"] = home
        with City(FILE) as city:
            city.build()
            view = View(city.snapshots.current(silent), "Coffee Shop", None)
            propagation(view)
            path_counts(city, view)
            city.database.server.stop()
            writing(city)


if __name__ == "__main__":
    main()
