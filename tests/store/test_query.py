from hypothesis import given
from hypothesis import strategies as st

from urbankg.graphml.cypher import literal
from urbankg.store.paths import with_parameters
from urbankg.store.query import read_only_query


def test_values_are_plain(neo4j):
    neo4j.write("CREATE (:A {name: 'a'})<-[:TO]-(:B {name: 'b'})")
    columns, [[path, *rest]] = read_only_query(
        neo4j,
        "CALL db.labels() YIELD label WITH count(*) AS n MATCH p = (:A)--() RETURN p, $x AS x, "
        "date('2024-03-01') AS d, point({longitude: 1, latitude: 2}) AS at, 0.0 / 0 AS nan",
        {"x": "'text'"},
    )
    assert columns == ["p", "x", "d", "at", "nan"]
    assert path["text"] == "(a)<-[TO]-(b)"
    assert rest == ["'text'", "2024-03-01", {"type": "Point", "coordinates": [1, 2]}, None]


@given(st.lists(st.sampled_from(["'", '"', "\\", "u0027", "u005C", "`", "$x", "\n", "//", "é"])))
def test_text_stays_text_in_generated_cypher(scratch_database, parts):
    text = "".join(parts)
    assert scratch_database.read(f"RETURN {literal(text)}")[0][0] == text
    query, values = with_parameters(
        f"RETURN [{literal(text)}, 'b'], {literal(text)}, -1.5e-05 AS x1"
    )
    assert "'" not in query
    assert scratch_database.read(query, **values)[0].values() == [[text, "b"], text, -1.5e-05]
