"""The node that says which load the graph holds and whether it is whole, and each load's record."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from urbankg.errors import InputError, NotReadyError
from urbankg.ontology.schema import Schema
from urbankg.store.database import Database
from urbankg.workspace import require_format

FORMAT = 1
OURS = "UrbanKG"
"""The label of every node that urbankg wrote. No other node is ever changed."""
_STAMP = f"(s:{OURS} {{uid: 'load'}})"


@dataclass(frozen=True)
class Stamp:
    city: str
    format: int = FORMAT
    generation: int = 0
    """How many loads have changed the graph."""
    load: str = ""
    """A random name for the last whole load."""
    loading: bool = False
    drawing: bool = False
    """Whether the unfinished load writes new regions."""
    restoring: bool = False
    """Whether it is the restoring of a backup."""
    report: str = "{}"
    """What the last whole load read, kept and rejected, as JSON."""
    size: list[int] = field(default_factory=list)
    """The graph's size after it, by which a change made by hand is noticed."""
    margin: float = 0.0
    """How far outside every region, in metres, a point still counts as in the city."""


def read_stamp(database: Database, city: str) -> Stamp:
    fields = ", ".join(f".{name}" for name in Stamp.__dataclass_fields__)
    rows = database.read(f"MATCH {_STAMP} RETURN s {{{fields}}}")
    if not rows:
        return Stamp(city)
    stored = rows[0][0]
    require_format("The graph", stored["format"], FORMAT)
    if stored["city"] != city:
        raise InputError(
            f"This Neo4j holds the city {stored['city']!r}, not {city!r}. If they are the same, "
            f'put `name = "{stored["city"]}"` in the city file. If not, give {city!r} a folder, '
            "a URBANKG_HOME or a NEO4J_URI of its own."
        )
    return Stamp(**{name: value for name, value in stored.items() if value is not None})


def whole_load(database: Database) -> str | None:
    """The name of the graph's load, unless another is under way. Quicker than `read_stamp`."""
    rows = database.read(f"MATCH {_STAMP} WHERE NOT s.loading RETURN s.load")
    return rows[0][0] if rows else None


def read_schema(database: Database) -> Schema | None:
    """The schema that the graph was last built under."""
    rows = database.read(f"MATCH {_STAMP} WHERE s.schema IS NOT NULL RETURN s.schema")
    return Schema.from_dict(json.loads(rows[0][0])) if rows else None


def write_stamp(database: Database, stamp: Stamp, schema: Schema | None = None) -> None:
    stored = asdict(stamp) | ({"schema": json.dumps(asdict(schema))} if schema else {})
    database.write(f"MERGE {_STAMP} SET s:Stamp, s += $stored", stored=stored)


def record_load(database: Database, generation: int, facts: dict[str, Any]) -> None:
    """One `Load` node for each load that changed the graph."""
    database.write(
        f"MERGE (l:{OURS} {{uid: 'load:' + $generation}}) "
        "SET l:Load, l.generation = $generation, l.time = datetime(), l += $facts",
        generation=generation,
        facts=facts,
    )


def wait_for_load(database: Database, city: str) -> None:
    """Return once no load is writing. Refuse if the last one died."""
    with load_lock(database):
        stamp_between_loads(database, city)


def stamp_between_loads(database: Database, city: str) -> Stamp:
    """Call it under the load lock, where a stamp that says `loading` means that its load died."""
    stamp = read_stamp(database, city)
    require_restored(stamp)
    if stamp.loading:
        raise NotReadyError("The last build was cut short. Run `urbankg build` to complete it.")
    return stamp


def require_restored(stamp: Stamp) -> None:
    if stamp.restoring:
        raise NotReadyError("A restore was cut short. Run `urbankg restore` again to complete it.")


def require_built(stamp: Stamp) -> None:
    if not stamp.load:
        raise NotReadyError(f"{stamp.city} has no graph yet. Run `urbankg build`.")


@contextmanager
def whole_graph(database: Database, city: str) -> Iterator[Schema]:
    """Keep loads out for a long read of a whole graph."""
    with load_lock(database):
        require_built(stamp_between_loads(database, city))
        schema = read_schema(database)
        assert schema
        yield schema


@contextmanager
def load_lock(database: Database) -> Iterator[None]:
    """Wait until no other load is under way, on any machine.

    The lock is an uncommitted node under the unique constraint, so it dies with its holder.
    """
    database.write(
        f"CREATE CONSTRAINT urbankg_uid IF NOT EXISTS FOR (n:{OURS}) REQUIRE n.uid IS UNIQUE"
    )
    with database.session(write=True) as session, session.begin_transaction(timeout=0) as lock:
        lock.run(f"MERGE (:{OURS} {{uid: 'lock'}})").consume()
        yield
        lock.rollback()
