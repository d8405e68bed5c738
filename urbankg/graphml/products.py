"""A sparse matrix times a dense one, on the card where that repays the transfer."""

import numpy as np
from scipy import sparse

LARGE = 20_000_000
"""Multiplications. Smaller products stay in SciPy, so that they do not even wait for torch."""


def product(matrix: sparse.csr_array, dense: np.ndarray) -> np.ndarray:
    if matrix.nnz * dense.shape[1] < LARGE:
        return matrix @ dense
    import torch

    from urbankg.device import Batching, best_device
    from urbankg.graphml.sparse import SparseRows

    def in_parts(size: int) -> np.ndarray:
        on_device, parts = torch.from_numpy(dense).to(best_device()), []
        for start in range(0, matrix.shape[0], size):
            offsets = matrix.indptr[start : start + size + 1]
            entries = slice(offsets[0], offsets[-1])
            arrays = offsets - offsets[0], matrix.indices[entries], matrix.data[entries]
            starts, columns, values = (torch.from_numpy(a).to(on_device.device) for a in arrays)
            parts.append((SparseRows(starts, columns, values) @ on_device).cpu().numpy())
        return np.concatenate(parts)

    return Batching(matrix.shape[0]).run(in_parts)
