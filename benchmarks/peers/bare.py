"""A bare FastAPI route that looks one node up in the Neo4j of the city's file that it is given."""

import sys

import uvicorn
from fastapi import FastAPI
from neo4j import GraphDatabase

from urbankg import City

database = City(sys.argv[1]).database
driver = GraphDatabase.driver(
    database.address, auth=("neo4j", database.server.password_file.read_text())
)
app = FastAPI()


@app.get("/node")
def node(uid: str) -> dict[str, str | None]:
    with driver.session(database="neo4j") as session:
        found = session.run(
            "MATCH (n:UrbanKG {uid: $uid}) RETURN n.uid AS uid, n.name AS name", uid=uid
        )
        return found.single(strict=True).data()


uvicorn.run(app, port=0, access_log=False)
