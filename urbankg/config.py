"""`city.toml`: a city's name, clock and sources."""

import codecs
import os
import re
import tomllib
from pathlib import Path
from typing import Any, Literal, Self, get_args
from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from urbankg.errors import InputError, suggest
from urbankg.schedule import parse_schedule

Kind = Literal[
    "boundary", "regions", "roads", "places", "visits", "stations", "gtfs", "flows", "prices",
    "weather", "crashes", "census", "imagery", "things", "osm", "wikidata", "conceptnet",
]  # fmt: skip
_OSM_PARTS = ("roads", "places", "stations")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in data if isinstance(data, dict) else ():
            if name not in known:
                raise ValueError(f"unknown key {name!r}. {suggest(name, known)}")
        return data

    @field_validator("timezone", check_fields=False)
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if fixed := re.fullmatch(r"UTC([+-])0?(\d\d?)", zone):  # The tz database reverses the sign.
            zone = f"Etc/GMT{'-' if fixed[1] == '+' else '+'}{fixed[2]}"
        if zone not in (zones := available_timezones()):
            raise ValueError(f"unknown time zone {zone!r}. {suggest(zone, sorted(zones))}")
        return zone


class Units(_Section):
    temperature: Literal["C", "F", "K"] | None = None
    precipitation: Literal["mm", "cm", "in"] | None = None
    wind: Literal["m/s", "km/h", "mph", "kn"] | None = None
    visibility: Literal["km", "m", "mi"] | None = None


class Source(_Section):
    """One `[[source]]`. `docs/sources.md` describes each key."""

    kind: Kind
    path: str | None = None
    url: str | None = None
    name: str = Field(default="", pattern=r"^(\w[\w.-]{0,99})?$")
    credit: str | None = None
    optional: bool = False
    schedule: str | None = None
    retrain: bool = False
    token_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    columns: dict[str, str | list[str]] = {}
    layer: str | None = None
    crs: str | int | None = None
    timezone: str | None = None
    encoding: str | None = None
    time_format: str | None = None
    decimal: Literal[".", ","] | None = None
    units: Units = Units()
    category: str | None = None
    owl_class: str | None = Field(default=None, alias="class")
    stations: str | None = None
    places: str | None = None
    holidays: str | None = None
    zones: str | None = None
    zone_key: str | None = None
    language: str = Field(default="en", pattern=r"^[a-z-]{2,12}$")

    @field_validator("kind", mode="before")
    @classmethod
    def _known_kind(cls, kind: object) -> object:
        if kind not in get_args(Kind):
            raise ValueError(f"unknown kind {kind!r}. {suggest(str(kind), get_args(Kind))}")
        return kind

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}. Try 'utf-8' or 'cp1252'.") from None

    @field_validator("schedule")
    @classmethod
    def _cron(cls, schedule: str) -> str:
        parse_schedule(schedule, "UTC")
        return schedule

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give it either a `path` or a `url`.")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("a `url` starts with https://. For a file, use `path`.")
        if self.url and self.kind == "visits":
            raise ValueError(
                "visits need a `path`: a download would leave people's traces on disk."
            )
        if self.kind == "imagery" and (self.url or self.schedule):
            raise ValueError("imagery needs a `path`, and is refreshed by `urbankg imagery infer`.")
        if (self.kind == "things") != (self.owl_class is not None):
            raise ValueError('`class` and kind = "things" go together.')
        return self


class CityConfig(_Section):
    name: str = Field(min_length=1)
    timezone: str = "UTC"
    ontology: str | None = None
    categories: dict[str, str] = {}
    simulated: bool = False
    sources: list[Source] = Field(default=[], alias="source")

    @model_validator(mode="after")
    def _name_sources(self) -> Self:
        """Facts carry their source's name: its kind, then `kind-2` and so on, unless it has one."""
        named: list[Source] = []
        for index, source in enumerate(self.sources):
            number = sum(other.kind == source.kind for other in self.sources[: index + 1])
            name = source.name or (source.kind if number == 1 else f"{source.kind}-{number}")
            parts: list[dict[str, Any]] = [{"name": name}]
            if source.kind == "osm":
                parts = [{"name": f"{name}-{k}", "kind": k, "optional": True} for k in _OSM_PARTS]
            for part in parts:
                if part["name"].casefold() in ("derived", *(s.name.casefold() for s in named)):
                    raise ValueError(
                        f"the name {part['name']!r} is taken. Give each source its own."
                    )
                named.append(source.model_copy(update=part))
        self.sources[:] = named
        return self

    def of_kind(self, *kinds: Kind) -> list[Source]:
        return [source for source in self.sources if source.kind in kinds]


def load_config(file: Path) -> CityConfig:
    if not file.is_file():
        raise InputError(
            f"There is no city file at {file}. Name one with --city, write one with "
            "`urbankg init DIR`, or try `urbankg demo`."
        )
    try:
        return CityConfig.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not valid TOML in UTF-8: {error}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        problem = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            problem = "this key is required. Add it."
        raise InputError(f"{file}{', ' if where else ''}{where}: {problem}") from None


def with_variables(text: str, source: Source) -> str:
    for variable in re.findall(r"\$\{(\w+)\}", text):
        if variable not in os.environ:
            raise InputError(
                f"Source {source.name!r} needs the environment variable {variable}. Set it."
            )
        text = text.replace(f"${{{variable}}}", os.environ[variable])
    return text


def find_files(pattern: str, source: Source, folder: Path) -> list[Path]:
    """The files that one of a source's paths names, with variables and globs expanded."""
    path = folder / Path(with_variables(pattern, source)).expanduser()
    if path.exists():
        return [path]
    root = folder if path.is_relative_to(folder) else Path(path.anchor)
    # Spreadsheet programs and macOS leave files of their own beside the user's.
    files = [
        p for p in root.glob(str(path.relative_to(root))) if not p.name.startswith((".", "~$"))
    ]
    if files:
        return sorted(files)
    siblings = sorted(other.name for other in path.parent.glob("[!.]*"))
    raise InputError(
        f"Source {source.name!r}: there is no file {path}. Correct its `path` in the city file. "
        f"{suggest(path.name, siblings)}".strip()
    )
