"""Writes the graph as RDF, in the terms of its ontology."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TextIO
from urllib.parse import quote

from urbankg.ontology.schema import Schema
from urbankg.store.database import Database
from urbankg.store.stamp import OURS

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_TYPE = f"<{_RDF}type>"
_RIGHTS, _FROM = "<http://purl.org/dc/terms/rights>", "<http://purl.org/dc/terms/source>"
_XSD = {
    "bool": "boolean",
    "int": "integer",
    "float": "double",
    "Date": "date",
    "DateTime": "dateTime",
}


def write_rdf(database: Database, schema: Schema, city: str, out: TextIO) -> int:
    """N-Triples, which are Turtle too, as they come from Neo4j. Returns how many."""
    count = 0
    with database.session() as session:
        # The driver takes longer over a time than over the rest of a node, and `since` is no fact.
        for labels, values, edges in session.run(
            f"MATCH (n:{OURS}) WHERE n.digest IS NOT NULL RETURN labels(n), n {{.*, since: null}}, "
            "[(n)-[r]->(b) WHERE r.urbankg_since IS NOT NULL | [type(r), b.uid]]"
        ):
            subject = _iri(city, values["uid"])
            for predicate, value in _statements(labels, values, edges, schema, city):
                out.write(f"{subject} {predicate} {value} .\n")
                count += 1
    return count


def _statements(
    labels: list[str], values: dict[str, Any], edges: list[list[str]], schema: Schema, city: str
) -> Iterator[tuple[str, str]]:
    for label in sorted(schema.classes.keys() & labels):
        yield _TYPE, f"<{schema.classes[label].iri}>"
    yield _FROM, _iri(city, f"source:{values['source']}")
    if "location" in values:
        values["longitude"], values["latitude"] = values["location"]
    for name in sorted(values.keys() & schema.attributes.keys()):
        yield f"<{schema.attributes[name].iri}>", _literal(values[name])
    if "Source" in labels and "credit" in values:
        yield _RIGHTS, _literal(values["credit"])
    for relation, end in edges:
        yield f"<{schema.relations[relation].iri}>", _iri(city, end)


@lru_cache(maxsize=1 << 16)
def _iri(city: str, uid: str) -> str:
    return f"<urn:urbankg:{quote(city, safe='')}:{quote(uid, safe=':')}>"


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)  # JSON's escapes are N-Triples' too.
    if isinstance(value, list):  # Separate triples would lose its order and its repeats.
        return f"{_literal(json.dumps(value, default=str))}^^<{_RDF}JSON>"
    text = value.iso_format() if hasattr(value, "iso_format") else repr(value).lower()
    return f'"{text}"^^<http://www.w3.org/2001/XMLSchema#{_XSD[type(value).__name__]}>'
