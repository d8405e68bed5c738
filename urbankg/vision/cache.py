"""Embeddings that have been computed before, found by the pixels that they came from."""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from urbankg.vision.encoder import Encoder

FORMAT = 1
KEPT = 100_000


def embed(encoder: Encoder, pixels: np.ndarray, folder: Path | None) -> np.ndarray:
    """In half precision. A trained encoder's are not kept, as no other model can use them."""
    if folder is None or encoder.recipe.epochs or encoder.detector:
        return _half(encoder.embed(pixels))
    name = f"{encoder.fingerprint}-{encoder.recipe.views}-v{FORMAT}.sqlite"
    keys = [hashlib.sha256(picture.tobytes()).digest() for picture in pixels]
    with closing(sqlite3.connect(folder / name, timeout=60)) as store, store:
        store.execute("CREATE TABLE IF NOT EXISTS seen (pixels BLOB PRIMARY KEY, embedding BLOB)")
        marks = ", ".join("?" * len(keys))
        known = dict(store.execute(f"SELECT * FROM seen WHERE pixels IN ({marks})", keys))
        if new := [row for row, key in enumerate(keys) if key not in known]:
            computed = _half(encoder.embed(pixels[new]))
            fresh = {keys[row]: vector.tobytes() for row, vector in zip(new, computed, strict=True)}
            store.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?)", fresh.items())
            store.execute(
                "DELETE FROM seen WHERE rowid <= (SELECT max(rowid) FROM seen) - ?", [KEPT]
            )
            known |= fresh
    return np.stack([np.frombuffer(known[key], np.float16) for key in keys])


def _half(embeddings: np.ndarray) -> np.ndarray:
    return embeddings.clip(-60_000, 60_000).astype(np.float16)
