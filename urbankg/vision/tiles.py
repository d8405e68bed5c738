"""Tiles: image files that are each one picture, alone, in folders or in zips."""

import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.io import DatasetReader, MemoryFile

from urbankg.errors import InputError
from urbankg.vision.ground import pixel_metres
from urbankg.vision.pictures import Pictures, UnusableError
from urbankg.vision.pixels import (
    MAX_TILE_PIXELS,
    agreed_white,
    as_picture,
    is_georeferenced,
    open_image,
    read_colour,
    reading,
    white_level,
)

TIFFS = (".tif", ".tiff")
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", *TIFFS)
HEAT_MAP = ".heat.png"
MAX_TILE_BYTES = 64 * 1024**2
MIN_PIXELS = 16
Openers = dict[str, Callable[[], IO[bytes]]]


def is_image(path: PurePosixPath) -> bool:
    """macOS, thumbnailers and urbankg leave files of their own among the user's."""
    hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    return path.suffix.lower() in SUFFIXES and not hidden and not path.name.endswith(HEAT_MAP)


class Tiles:
    """A tile goes by its file's name, or by its path where several have that name."""

    def __init__(self, openers: Openers) -> None:
        self._openers = openers
        self.names = list(openers)

    def pictures(
        self, names: Sequence[str], least: int = MIN_PIXELS, white: float | None = None
    ) -> Pictures:
        """A tile that is under `least` pixels across is unusable. `white` is a model's own."""
        read = partial(self._read, least=least, white=agreed_white(self.survey[2], white))
        return Pictures(np.array(names, object), read)

    @cached_property
    def survey(self) -> tuple[float, float | None, float]:
        """From a sample: the pixels across a tile, the metres if it is georeferenced, and white."""
        pixels, metres = list[int](), list[float]()

        def sample() -> Iterator[DatasetReader]:
            for name in self.names[:: len(self.names) // 25 + 1]:
                with suppress(UnusableError, ProjError), self._open(name) as image:
                    pixels.append(min(image.shape))
                    if is_georeferenced(image):
                        metres.append(
                            pixels[-1] * pixel_metres(CRS(image.crs), image.transform, image.shape)
                        )
                    yield image

        white, span = white_level(sample()), float(np.median(metres or [0]))
        return float(np.median(pixels or [MIN_PIXELS])), round(span, 1) if span > 0 else None, white

    def match(self, wanted: Sequence[str | float]) -> list[str | None]:
        """The tile that each label names, with any letter case, folders or lack of an extension."""
        known: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            parts = PurePosixPath(name.casefold()).parts
            for path in (PurePosixPath(*parts[start:]) for start in range(len(parts))):
                known[str(path)].append(name)
                known[str(path.with_suffix(""))].append(name)

        def find(label: str) -> str | None:
            if label in self._openers:
                return label
            parts = label.casefold().replace("\\", "/").split("/")
            found = next(
                filter(None, (known.get("/".join(parts[i:])) for i in range(len(parts)))), []
            )
            if len(found) > 1:
                raise InputError(
                    f"The label {label!r} fits both {found[0]} and {found[1]}. Give its whole path."
                )
            return found[0] if found else None

        return [find(label) if isinstance(label, str) else None for label in wanted]

    def _read(self, name: str, size: int, least: int, white: float) -> np.ndarray:
        with self._open(name) as image:
            height, width = image.shape
            if height * width > MAX_TILE_PIXELS:
                raise InputError(f"It has over {MAX_TILE_PIXELS:,} pixels, the limit for a tile.")
            if min(image.shape) < least:
                raise InputError(f"It is far too coarse: under {least} pixels across.")
            if max(image.shape) > 2 * min(image.shape):
                raise InputError("It is over twice as long as it is wide. Cut it into squares.")
            shape = min(height, 2 * size), min(width, 2 * size)
            colours, valid = read_colour(image, None, shape, white)
        return as_picture(colours, np.asarray(valid), size)

    @contextmanager
    def _open(self, name: str) -> Iterator[DatasetReader]:
        try:
            with self._openers[name]() as file:
                content = file.read(MAX_TILE_BYTES + 1)
        except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise UnusableError("It cannot be opened or unpacked.") from error
        if not 0 < len(content) <= MAX_TILE_BYTES:
            raise UnusableError(f"It is empty, or over {MAX_TILE_BYTES // 1024**2} MB.")
        try:
            with reading("It"), MemoryFile(content) as held, open_image(held.name, "It") as image:
                yield image
        except InputError as error:
            raise UnusableError(str(error)) from error


@contextmanager
def open_tiles(paths: Sequence[Path]) -> Iterator[Tiles]:
    """From files, zips, and folders with all that is in them."""
    with ExitStack() as held:
        found: list[tuple[PurePosixPath, Callable[[], IO[bytes]]]] = []
        for path in paths:
            if path.is_dir():
                files = [f for f in sorted(path.rglob("*")) if is_image(_under(f, path))]
                found += [(_under(file, path.parent), partial(_opened, file)) for file in files]
                zips = [] if files else sorted(path.glob("*.[zZ][iI][pP]"))
            elif not (zips := [path] * (path.suffix.lower() == ".zip")):
                found.append((_under(path, path.parent.parent), partial(_opened, path)))
            for file in zips:
                archive = held.enter_context(_open_zip(file))
                members = [m for m in sorted(archive.namelist()) if is_image(PurePosixPath(m))]
                found += [(PurePosixPath(file.stem, m), partial(archive.open, m)) for m in members]
        if not found:
            raise InputError(f"There are no JPEG, PNG, WebP or TIFF images in {paths[0]}.")
        counts = Counter(path.name for path, _ in found)
        tiles = {path.name if counts[path.name] == 1 else str(path): on for path, on in found}
        if len(tiles) < len(found):
            raise InputError("Some tiles are given twice, or share a name and a folder's name.")
        yield Tiles(tiles)


def _opened(file: Path) -> IO[bytes]:
    return file.open("rb")


def _under(path: Path, folder: Path) -> PurePosixPath:
    return PurePosixPath(path.relative_to(folder).as_posix())


def _open_zip(file: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        raise InputError(f"{file.name} is not a whole zip file.") from error
