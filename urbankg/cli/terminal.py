"""What commands share: their options, progress bars on stderr, and results on stdout."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urbankg.errors import InputError

if TYPE_CHECKING:
    from urbankg.city import City

CityFile = Annotated[Path, typer.Option("--city", help="The city's file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
TableFile = typer.Option(help="A .csv, .parquet, .geojson or .gpkg file.")
ReportFile = Annotated[
    Path, typer.Option(help="The report. Its figures go to a .json file of the same name.")
]
Quick = Annotated[
    bool, typer.Option("--quick", help="Leave out the ablation and the learning curve.")
]
DEFAULT_CITY = Path("city.toml")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def named_numbers(options: list[str] | None) -> dict[str, float]:
    """From options that are written as name=3."""
    numbers = {}
    for option in options or ():
        name, _, number = option.partition("=")
        try:
            numbers[name.strip().lower()] = float(number)
        except ValueError:
            raise InputError(f"Cannot read {option!r}. Write it as {name}=3.") from None
    return numbers


def show(text: str = "", end: str = "\n") -> None:
    """Print a result. Names from the data cannot steer the terminal."""
    print(_CONTROL.sub("\ufffd", text), end=end, flush=True)


def say(text: str) -> None:
    print(_CONTROL.sub("\ufffd", text), file=sys.stderr, flush=True)


def show_json(result: object) -> None:
    print(json.dumps(result, indent=2))


def show_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    lines = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [min(max(map(len, column)), 60) for column in zip(*lines, strict=True)]
    show("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def _cell(value: object) -> str:
    if value is None or isinstance(value, str):
        return (value or "").replace("\n", " ")
    return json.dumps(value, ensure_ascii=False)


class Bars:
    """A bar for the stage under way on a terminal; elsewhere, a line for each stage."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress, TimeElapsedColumn

        columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
        self._bars = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._stage: str | None = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self.clear()
            self._stage = stage
            if sys.stderr.isatty():
                self._bars.add_task(stage)
                self._bars.start()
            else:
                say(f"{stage}...")
        for task in self._bars.task_ids:
            self._bars.update(task, completed=done, total=total if total > 1 else None)
        if done == total:
            self.clear()

    def clear(self) -> None:
        for task in self._bars.task_ids:
            self._bars.stop()
            self._bars.remove_task(task)


@contextmanager
def open_city(file: Path) -> Iterator["City"]:
    from urbankg.city import City

    bars = Bars()
    try:
        with City(file, bars) as city:
            yield city
    except KeyboardInterrupt:
        say("Interrupted. Run the command again to complete it.")
        raise
    finally:
        bars.clear()
