"""The connection to a city's Neo4j, ours or the user's."""

import logging
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from neo4j import READ_ACCESS, WRITE_ACCESS, Driver, GraphDatabase, Record, Session
from neo4j.exceptions import (
    AuthError,
    BrokenRecordError,
    ConfigurationError,
    DriverError,
    Neo4jError,
    TransientError,
)
from neo4j.exceptions import DatabaseError as ServerError

from urbankg.errors import DatabaseError, InputError, UnavailableError
from urbankg.progress import Progress, silent
from urbankg.store.server import LocalServer
from urbankg.workspace import Workspace

# The driver logs what it also raises.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class Database:
    """Connects on first use: to `NEO4J_URI`, or else to the workspace's server, starting it."""

    def __init__(self, workspace: Workspace, progress: Progress = silent) -> None:
        self._workspace, self._progress = workspace, progress
        self._external = os.environ.get("NEO4J_URI")
        self._driver: Driver | None = None
        self._connecting = threading.Lock()
        self._held = ExitStack()
        weakref.finalize(self, self._held.close)

    @property
    def server(self) -> LocalServer | None:
        return None if self._external else LocalServer(self._workspace.folder("neo4j"))

    @property
    def address(self) -> str:
        """Where Neo4j listens, without any login that the URI holds."""
        server = self.server
        if server is None:
            scheme, slashes, rest = str(self._external).rpartition("://")
            return scheme + slashes + rest.rpartition("@")[2]
        return server.uri() or "a stopped local server"

    @contextmanager
    def session(self, *, write: bool = False) -> Iterator[Session]:
        driver = self._connect()
        try:
            with driver.session(
                database=os.environ.get("NEO4J_DATABASE") if self._external else "neo4j",
                default_access_mode=WRITE_ACCESS if write else READ_ACCESS,
            ) as session:
                yield session
        except AuthError as error:
            raise UnavailableError(
                f"Neo4j at {self.address} refused the login. Check NEO4J_USERNAME and "
                "NEO4J_PASSWORD."
            ) from error
        except TransientError as error:
            raise DatabaseError(f"Neo4j could not do this just now: {error.message}") from error
        except ServerError as error:
            raise DatabaseError(f"Neo4j failed: {error.message}") from error
        except Neo4jError as error:
            raise InputError(f"Neo4j refused this: {error.message}") from error
        except BrokenRecordError as error:
            raise InputError("The result holds a time that is out of range.") from error
        except DriverError as error:
            self.close()  # The next call starts afresh, and restarts a local server that has died.
            advice = "Start it, correct NEO4J_URI, or unset NEO4J_URI to let urbankg run its own."
            raise DatabaseError(
                f"Cannot reach Neo4j at {self.address}. "
                f"{advice if self._external else 'Try again.'}"
            ) from error

    def read(self, query: str, **parameters: Any) -> list[Record]:
        with self.session() as session:
            return list(session.run(query, parameters))

    def write(self, query: str, **parameters: Any) -> list[Record]:
        with self.session(write=True) as session:
            return list(session.run(query, parameters))

    def close(self) -> None:
        with self._connecting:
            self._driver = None
            self._held.close()

    def _connect(self) -> Driver:
        with self._connecting:
            if self._driver is None:
                uri, login = self._locate()
                try:
                    self._driver = GraphDatabase.driver(
                        uri,
                        auth=login,
                        connection_timeout=10,
                        notifications_min_severity="OFF",
                        telemetry_disabled=True,
                    )
                except (ConfigurationError, ValueError) as error:
                    raise InputError(
                        f"NEO4J_URI ({self.address}) should look like bolt://localhost:7687, with "
                        "the login in NEO4J_USERNAME and NEO4J_PASSWORD."
                    ) from error
                self._held.callback(self._driver.close)
            return self._driver

    def _locate(self) -> tuple[str, tuple[str, str] | None]:
        server = self.server
        if server is None:
            user, password = os.environ.get("NEO4J_USERNAME", "neo4j"), os.getenv("NEO4J_PASSWORD")
            return str(self._external), (user, password) if password else None
        self._held.callback(server.lease().unlink, missing_ok=True)
        return server.start(self._progress), ("neo4j", server.password_file.read_text())
