"""`City.export`: the graph and results as files, with the credit that their sources ask for."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import pandas as pd

from urbankg.config import CityConfig, find_files
from urbankg.errors import InputError
from urbankg.export import FORMATS, check_output, iso_times, write_table
from urbankg.store.database import Database
from urbankg.store.pull import pull_nodes
from urbankg.store.rdf import write_rdf
from urbankg.store.stamp import whole_graph
from urbankg.workspace import replacing, write_json

if TYPE_CHECKING:
    from urbankg.city.screening import Screening
    from urbankg.graphml.crashes.results import CrashEvaluation
    from urbankg.graphml.sites.evaluation.results import Evaluation
    from urbankg.vision.evaluate import ImageEvaluation

MAX_SHAPES = 500_000
REPORT_FORMATS = (".html", ".json")


class Exports:
    def __init__(self, database: Database, config: CityConfig, folder: Path) -> None:
        self._database, self._config, self._folder = database, config, folder
        self._city = config.name
        self._extension = folder / config.ontology if config.ontology else None

    def regions(self) -> gpd.GeoDataFrame:
        """`region_id` and `geometry`, in WGS 84."""
        with whole_graph(self._database, self._city):
            nodes = pull_nodes(self._database, "Region", "region_id", "wkt")
        return gpd.GeoDataFrame(
            nodes[["region_id"]], geometry=gpd.GeoSeries.from_wkt(nodes["wkt"], crs=4326)
        )

    def table(self, table: pd.DataFrame, path: Path | str) -> None:
        """Write CSV, Parquet, GeoJSON or GeoPackage, by the path's extension."""
        self.check(Path(path))
        write_table(table, Path(path), self._credits())

    def site_report(
        self, evaluation: "Evaluation | dict[str, Any]", path: Path | str
    ) -> list[Path]:
        """Write one HTML file, and the figures as JSON under the same name. Returns the two."""
        from urbankg.graphml.metrics import METRICS
        from urbankg.reports.sites import site_report

        def page(result: dict[str, Any]) -> str:
            return site_report(result, METRICS, self.regions(), self._credits())

        return self._evaluation(evaluation, Path(path), page)

    def crash_report(
        self, evaluation: "CrashEvaluation | dict[str, Any]", path: Path | str
    ) -> list[Path]:
        """As `site_report`."""
        from urbankg.graphml.crashes.scores import METRICS
        from urbankg.reports.crashes import crash_report

        return self._evaluation(
            evaluation, Path(path), lambda r: crash_report(r, METRICS, self._credits())
        )

    def imagery_report(
        self, evaluation: "ImageEvaluation | dict[str, Any]", path: Path | str
    ) -> list[Path]:
        """As `site_report`."""
        from urbankg.reports.imagery import imagery_report
        from urbankg.vision.scores import METRICS

        return self._evaluation(
            evaluation, Path(path), lambda r: imagery_report(r, METRICS, self._image_credits)
        )

    def imagery(self, table: pd.DataFrame, path: Path | str) -> None:
        """As `table`, but it needs no graph, and writes a grid's cells to a GeoTIFF too."""
        from urbankg.vision.geotiff import write_geotiff

        self.check_imagery(path := Path(path), [])
        if path.suffix.lower() in FORMATS:
            write_table(table, path, self._image_credits)
            return
        with replacing(path) as draft:
            write_geotiff(table, draft, self._image_credits)

    def check_imagery(self, path: Path, inputs: list[Path]) -> None:
        """As `check`, and refuse one of `inputs`, or an image that urbankg did not write."""
        from urbankg.vision.pixels import is_ours

        self.check(path, (*FORMATS, ".tif", ".tiff"))
        is_image = path.suffix.lower() not in FORMATS and path.exists() and not is_ours(path)
        if is_image or path.resolve() in map(Path.resolve, inputs):
            raise InputError(f"{path} is an input or an image of yours. Write to another file.")

    def _evaluation(
        self, evaluation: Any, path: Path, page: Callable[[dict[str, Any]], str]
    ) -> list[Path]:
        result = evaluation if isinstance(evaluation, dict) else asdict(evaluation)
        files = self.report_files(path)
        write_json(files[1], result)
        with replacing(files[0]) as draft:
            draft.write_text(page(result), encoding="utf-8")
        return files

    def forecast(self, table: pd.DataFrame, path: Path | str) -> None:
        """As `table`. A map's format gets each row's region, and a text one ISO 8601 times."""
        suffix = Path(path).suffix.lower()
        if suffix != ".parquet":
            table = table.assign(time=iso_times(table["time"]))
        if suffix in (".geojson", ".gpkg"):
            if len(table) > MAX_SHAPES:
                raise InputError(
                    f"{len(table):,} rows are too many for {suffix}, which repeats a region's "
                    f"shape in "
                    f"each; the limit is {MAX_SHAPES:,}. Write .csv or .parquet, or ask for fewer "
                    f"hours."
                )
            table = gpd.GeoDataFrame(table.merge(self.regions(), "left", "region_id"))
        self.table(table, path)

    def screening(self, found: "Screening", path: Path | str) -> None:
        """Write every layer to a GeoPackage, or the segments to a file of another format."""
        if Path(path).suffix.lower() != ".gpkg":
            self.table(found.segments, path)
            return
        self.check(Path(path))
        credits = self._credits()
        with replacing(Path(path)) as draft:
            for name, table in found.layers.items():
                if len(table):
                    table.to_file(draft, layer=name, DESCRIPTION=credits)

    def screening_report(self, found: "Screening", path: Path | str) -> None:
        """Write one printable HTML file."""
        from urbankg.reports.screening import screening_report

        self.check(Path(path), (".html",))
        with replacing(Path(path)) as draft:
            text = screening_report(found.summary, found.layers, self._credits())
            draft.write_text(text, encoding="utf-8")

    def report_files(self, path: Path) -> list[Path]:
        """A report's page and its JSON, once it is sure that both can be written."""
        check_output(path, REPORT_FORMATS)
        files = [path.with_suffix(suffix) for suffix in REPORT_FORMATS]
        for file in files:
            self.check(file, REPORT_FORMATS)
        return files

    def rdf(self, path: Path | str) -> int:
        """Write the live graph, and return its number of triples."""
        self.check(Path(path), (".nt", ".ttl"))
        with (
            whole_graph(self._database, self._city) as schema,
            replacing(Path(path)) as draft,
            draft.open("w", encoding="utf-8") as out,
        ):
            return write_rdf(self._database, schema, self._city, out)

    def ontology(self, path: Path | str) -> None:
        """Write our ontology and the city's extension as one, with what HermiT infers."""
        from urbankg.ontology.extension import as_one_ontology

        self.check(Path(path), (".owl", ".rdf", ".ttl", ".nt"))
        with replacing(Path(path)) as draft:
            draft.write_bytes(as_one_ontology(self._extension, draft.suffix))

    def check(self, path: Path, formats: tuple[str, ...] = FORMATS) -> None:
        """Refuse a file that cannot be written, or that the city is built from."""
        inputs = [self._extension] if self._extension else []
        for source in self._config.sources:
            for pattern in filter(None, [source.path, source.zones]):
                with suppress(InputError):
                    inputs += find_files(pattern, source, self._folder)
        if path.resolve() in map(Path.resolve, inputs):
            raise InputError(f"{path} is one of the city's own files. Write to another.")
        check_output(path, formats)

    @property
    def _image_credits(self) -> str:
        sources = self._config.of_kind("imagery", "census")
        return "\n".join(dict.fromkeys(source.credit for source in sources if source.credit))

    def _credits(self) -> str:
        return "\n".join(pull_nodes(self._database, "Source", "credit")["credit"].dropna().unique())
