"""Subgraphs and path counts for all of a city's regions."""

from collections import defaultdict

import igraph
import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch_geometric.data import HeteroData
from torch_geometric.transforms import AddMetaPaths
from torch_geometric.utils import k_hop_subgraph

from peers.race import OURS, once, race, report
from urbankg import City
from urbankg.graphml.graph import Graph
from urbankg.graphml.seeds import GAMMA, NEAREST_OTHERS, NEAREST_PLACES
from urbankg.graphml.sfe import STRONG, PathFeatures
from urbankg.graphml.sites.view import View
from urbankg.graphml.subgraphs import HOPS, Alphabet, Extractor
from urbankg.graphml.vocabulary import Feature, Route, located_kinds, path_vocabulary


def subgraphs(graph: Graph) -> None:
    """Each side's index of the graph is made beforehand. Only ours makes receptive fields too."""
    alphabet, roots, kinds = Alphabet.of(graph), graph.roots("Region"), located_kinds(graph)
    extract, trees = (
        Extractor(graph, alphabet),
        {k: KDTree(graph.xyz[graph.members(k)]) for k in kinds},
    )
    stated = {name: np.column_stack(graph.matrix(name).nonzero()) for name in alphabet.relations}
    edges = np.concatenate(list(stated.values()))
    edges = edges[graph.kind[edges[:, 1]] != "Place"]
    followed = edges[~np.isin(graph.kind[edges[:, 1]], kinds)]
    followed = followed[(graph.kind[followed] != "Region").any(axis=1)]
    whole, walked = (igraph.Graph(graph.size, e, directed=True) for e in (edges, followed))
    walked_index = torch.tensor(followed.T)

    def seeds() -> list[np.ndarray]:
        found = [roots.region[:, None]]
        for kind, tree in trees.items():
            nearest = tree.query(roots.xyz, _most(kind), distance_upper_bound=GAMMA)[1]
            found.append(np.append(graph.members(kind), -1)[nearest])
        return [row[row >= 0] for row in np.hstack(found)]

    def by_igraph() -> list[tuple[set[int], int]]:
        around = (set().union(*walked.neighborhood(s.tolist(), HOPS - 1, "out")) for s in seeds())
        return [(nodes, whole.induced_subgraph(list(nodes)).ecount()) for nodes in around]

    def by_pyg() -> list[tuple[set[int], int]]:
        """One call a region. It leaves out the edges that are not followed."""
        options = {"relabel_nodes": True, "num_nodes": graph.size, "flow": "target_to_source"}
        found = (
            k_hop_subgraph(torch.tensor(s), HOPS - 1, walked_index, **options) for s in seeds()
        )
        return [(set(nodes.tolist()), part.shape[1]) for nodes, part, *_ in found]

    lift = np.full(graph.size, np.nan)
    ways = {OURS: lambda: extract(roots, lift), "igraph": by_igraph, "k_hop_subgraph loop": by_pyg}
    runs = race(ways, rounds=3)
    ours, theirs, pyg = (run.answer for run in runs.values())
    assert [nodes for nodes, _ in theirs] == [nodes for nodes, _ in pyg]
    # Ours are cut at a size, and each side takes its own pick of equally near nodes.
    clear = (ours.nodes[:, -1] < 0) & (ours.edges[:, -1, 0] < 0)
    for kind, tree in trees.items():
        last, after = tree.query(roots.xyz, [_most(kind), _most(kind) + 1])[0].T
        clear &= (last < after) | (last > GAMMA)
    for row in np.flatnonzero(clear):
        nodes, starts = ours.nodes[row], ours.edges[row, :, 0]
        assert (set(nodes[nodes >= 0]), (starts > 0).sum()) == theirs[row]
    report(f"Subgraphs of {len(roots):,} regions, {clear.sum():,} of them compared", runs)


def _most(kind: str) -> int:
    return NEAREST_PLACES if kind == "Place" else NEAREST_OTHERS


def path_features(city: City, view: View) -> None:
    """A site model's whole vocabulary, less the rivals, which need a category. Then only its
    counts, which Cypher can give too. Our time includes making the nodes' weights."""
    graph, lift = view.graph, view.visits - np.nanmean(view.visits)
    every = [feature for feature in path_vocabulary(graph) if not feature.route.alike]
    counts = [f for f in every if f.measure == "count" and (f.route.radius or f.route.steps)]
    roots = graph.roots("Region")
    for features, name in ((every, "SFE features"), (counts, "of them, the counts,")):
        ways = {
            OURS: lambda features=features: PathFeatures(graph, features, lift)(roots),
            "AddMetaPaths": _MetaPaths(graph, features, lift),
        }
        runs = race(ways, rounds=5)
        if features is counts:
            runs["Cypher"] = once(lambda: _by_cypher(city, counts))
        for run in runs.values():
            np.testing.assert_allclose(run.answer, runs[OURS].answer, rtol=2e-3, atol=1e-4)
        report(f"{len(features)} {name} for {len(roots):,} regions", runs)


class _MetaPaths:
    """The graph's edges and the nodes' weights are converted beforehand. SciPy finds what is
    near."""

    def __init__(self, graph: Graph, features: list[Feature], lift: np.ndarray) -> None:
        self._data, self._features = HeteroData(), features
        self._trees = {
            k: KDTree(graph.xyz[graph.members(k)]) for k in ("Region", *located_kinds(graph))
        }
        known, value = ~np.isnan(graph.value), np.nan_to_num(graph.value)
        above = {
            "count": 1.0,
            "total": value,
            "typical": np.log1p(value),
            "lift": np.nan_to_num(lift),
        }
        above |= {"strong": lift > STRONG, "weak": lift < -STRONG}
        self._radii: dict[str, set[int]] = defaultdict(set)
        columns, self._cells = defaultdict(list), []
        for route, measure, tail in features:
            is_ratio, has = measure not in ("count", "total"), np.ones(graph.size)
            if tail:
                has = np.bincount(graph.starts(tail.relation, tail.uid), minlength=graph.size)
            path = self._add_edges(graph, route, averaged=is_ratio)
            self._cells.append((path, len(columns[path]), is_ratio))
            for weight in [above[measure], known][: 1 + is_ratio]:
                columns[path].append((weight * has)[graph.members(route.kind)])
        self._weights = {path: np.column_stack(c).astype(np.float32) for path, c in columns.items()}

    def _add_edges(
        self, graph: Graph, route: Route, *, averaged: bool
    ) -> tuple[tuple[str, ...], ...]:
        """Returns the route's edge types."""
        if route.radius:
            self._radii[route.kind].add(route.radius)
            return (("Region", str(route.radius), route.kind),)
        path, here = [], "Region"
        for number, (relation, forward, kind) in enumerate(route.steps, 1):
            there = graph.kind_of(kind)
            links = graph.between(here, relation, there, forward=forward)
            splits = averaged and number < len(route.steps)
            path.append((here, f"{relation}_{forward}_{splits}", there))
            index = torch.tensor(np.array(links.nonzero())).long()
            self._data[here].num_nodes, self._data[there].num_nodes = links.shape
            self._data[path[-1]].edge_index = index
            self._data[path[-1]].edge_weight = 1 / index[0].bincount()[index[0]] ** int(splits)
            here = there
        return tuple(path)

    def __call__(self) -> np.ndarray:
        trees, sums = self._trees, {(): self._weights.get(())}
        for kind, radii in self._radii.items():
            near = trees["Region"].sparse_distance_matrix(
                trees[kind], max(radii), output_type="ndarray"
            )
            for radius in radii:
                pairs, path = near[near["v"] <= radius], (("Region", str(radius), kind),)
                sums[path] = self._sum(
                    path, pairs["i"], pairs["j"], np.ones(len(pairs), np.float32)
                )
        long = [list(path) for path in self._weights if len(path) > 1]
        data = AddMetaPaths(long, weighted=True)(self._data)
        names = {tuple(path): name for name, path in data.metapath_dict.items()}
        for path in self._weights.keys() - sums.keys():
            found = data[names.get(path, path[0])]
            sums[path] = self._sum(path, *found.edge_index.numpy(), found.edge_weight.numpy())
        columns = []
        for feature, (path, column, is_ratio) in zip(self._features, self._cells, strict=True):
            found = sums[path][:, column]
            if is_ratio:
                below = sums[path][:, column + 1]
                found = found / np.where(below > 0, below + 2 * (feature.measure == "lift"), np.nan)
            columns.append(np.expm1(found) if feature.measure == "typical" else found)
        return np.column_stack(columns)

    def _sum(
        self, path: tuple, start: np.ndarray, end: np.ndarray, paths: np.ndarray
    ) -> np.ndarray:
        shape = self._trees["Region"].n, len(self._weights[path])
        return sparse.coo_array((paths, (start, end)), shape) @ self._weights[path]


def _by_cypher(city: City, features: list[Feature]) -> np.ndarray:
    """A query for each route, with the point indexes, and one more for each kind of last step."""
    groups: dict[tuple[Route, str | None], list[Feature]] = defaultdict(list)
    for feature in features:
        groups[feature.route, feature.tail and feature.tail.relation].append(feature)
    columns = {}
    for (route, relation), members in groups.items():
        if route.radius:
            near = f"point.distance(n.location, r.location) <= {route.radius}"
            match = f"MATCH (n:{route.kind}) WHERE {near}"
        else:
            arrows = (
                f"-[:{s.relation}]->(" if s.forward else f"<-[:{s.relation}]-(" for s in route.steps
            )
            match = "MATCH (r)" + ")".join(arrows) + f"n:{route.kind})"
        last = (
            f"MATCH (n)-[:{relation}]->(v) RETURN v.uid AS uid,"
            if relation
            else "RETURN '' AS uid,"
        )
        rows = city.database.read(
            f"MATCH (r:Region) WITH r ORDER BY r.uid RETURN COLLECT "
            f"{{ CALL (r) {{ {match} {last} count(*) AS paths }} "
            "RETURN [uid, paths] }"
        )
        counts = [dict(found) for (found,) in rows]
        for feature in members:
            uid = feature.tail and feature.tail.uid
            columns[feature] = [own.get(uid, 0) if uid else sum(own.values()) for own in counts]
    return np.array([columns[feature] for feature in features]).T
