"""The values of the model's inputs, from the places that are visible."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.graphml.graph import Roots, lookup
from urbankg.graphml.openings.columns import COLUMNS, MIX_KINDS, MIX_SCOPES, OWN, SCOPES, Column
from urbankg.graphml.openings.places import Places
from urbankg.graphml.sfe import PathFeatures
from urbankg.graphml.vocabulary import Route

NEAREST = 12
FAR = 50_000.0
"""In metres. A place beyond this counts as absent."""
_APART = 1e8
"""Labels lie this far apart on a fourth axis, so that one search tree serves them all."""


class Features:
    """`visible` says by node which places are known. The others reach no value."""

    def __init__(self, places: Places, context: PathFeatures, visible: np.ndarray) -> None:
        self.places, self._context = places, context
        self.labels = (sparse.diags_array(visible * 1.0) @ places.labels).tocsr()
        self.size = self.labels.sum(axis=0)

        # Rare labels say more about a spot than common ones, and a label of one place says nothing.
        weight = (self.size > 1) / (self.size + 5) ** 0.25
        kinds = np.append(places.graph.kind[places.nodes], ["", ""])
        self._weights = {kind: weight * (kinds == kind) for kind in MIX_KINDS}
        members = sparse.diags_array(places.sample_weight) @ self.labels[places.sample]
        mean = (sparse.diags_array(1 / members.sum(axis=0).clip(min=1)) @ members.T).tocsr()
        counts = {scope: places.around[scope] @ self.labels for scope in MIX_SCOPES}
        self._profiles = {
            (scope, kind): mean @ self.mix(counts[scope], kind)
            for scope in MIX_SCOPES
            for kind in MIX_KINDS
        }

        place, label = self.labels[:, : places.every].nonzero()
        self._tree = KDTree(np.column_stack([places.graph.xyz[place], label * _APART]))
        self._place = np.append(place, 0)

    def __call__(self, roots: Roots) -> np.ndarray:
        """(roots, inputs), each root for its own brand and category."""
        return self.pairs(roots, np.arange(len(roots)), roots.brand, roots.category)

    def pairs(
        self, spots: Roots, spot: np.ndarray, brand: np.ndarray, category: np.ndarray
    ) -> np.ndarray:
        """A row for each (spot, brand, category): `COLUMNS`, then the context features."""
        targets = self.places.targets(brand, category)
        values = {Column("size", whose): self.size[targets[whose]] for whose in OWN}
        counts = {
            scope: (seen @ self.labels).sorted_indices()
            for scope, seen in self.places.reach(spots, SCOPES).items()
        }
        for scope in SCOPES:
            for whose, label in targets.items():
                values[Column("count", whose, scope)] = counts[scope][spot, label]
        for scope, kind in self._profiles:
            mix = self.mix(counts[scope], kind)
            usual = (mix @ self.profiles(scope, kind, np.array([self.places.every]))[0])[spot]
            for whose in OWN:
                labels, target = np.unique(targets[whose], return_inverse=True)
                profiles = self.profiles(scope, kind, labels)
                overlap = (mix @ profiles.T)[spot, target]
                length = np.linalg.norm(profiles, axis=1).clip(min=1e-9)[target]
                values[Column("likeness", whose, scope, kind)] = overlap / length
                values[Column("affinity", whose, scope, kind)] = (overlap + 0.01) / (usual + 0.01)
        metres = {whose: self._nearest(spots, spot, targets[whose]) for whose in OWN}
        for column in COLUMNS:
            if column.measure == "nearest":
                values[column] = metres[column.whose][:, column.number - 1].clip(max=FAR)
            elif column.measure == "pull":
                pull = np.exp(-metres[column.whose] / column.number).sum(axis=1)
                most = self.size[targets[column.whose]].clip(max=NEAREST)
                values[column] = (pull + 0.1) / (most + 1)
        own = [
            np.where(targets[c.whose] == self.places.nothing, np.nan, values[c]) for c in COLUMNS
        ]
        return np.hstack([np.array(own).T, self._context(spots)[spot]], dtype=np.float32)

    def mix(self, counts: sparse.csr_array, kind: str) -> sparse.csr_array:
        """Rows of counts by label as unit vectors over the brands, or over the categories."""
        mix = counts.copy()
        mix.data = np.sqrt(mix.data) * self._weights[kind][mix.indices]
        mix.eliminate_zeros()
        length = np.sqrt(mix.power(2).sum(axis=1))
        mix.data /= length.repeat(np.diff(mix.indptr))
        return mix

    def profiles(self, scope: Route, kind: str, labels: np.ndarray) -> np.ndarray:
        """The mean mix around the places of each label. A brand is left out of its own."""
        profiles = self._profiles[scope, kind][labels].toarray()
        if kind == "Brand":
            profiles[np.arange(len(labels)), labels] = 0
        return profiles

    def _nearest(self, spots: Roots, spot: np.ndarray, label: np.ndarray) -> np.ndarray:
        """(pairs, NEAREST): metres to the label's nearest places, or infinity."""
        spare = int((spots.hidden @ self.labels)[spot, label].max())
        points = np.column_stack([spots.xyz[spot], label * _APART])
        metres, found = self._tree.query(points, NEAREST + spare, distance_upper_bound=FAR)
        if spare:
            hidden = lookup(spots.hidden, spot.repeat(NEAREST + spare), self._place[found].ravel())
            metres = np.sort(np.where(hidden.reshape(metres.shape), np.inf, metres))
        return metres[:, :NEAREST]
