"""Bounds the bytes and the time that one transaction's answers may take to arrive.

The driver holds a whole row before it shows any of it, and `RETURN range(1, 2000000000)` is one
row. So the count is kept on its socket, which it has no public way to reach.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from neo4j import Transaction
from neo4j.exceptions import DriverError

from urbankg.errors import InputError

_GRACE_SECONDS = 2
"""Neo4j's own time limit comes first, where it is heeded."""


class _Metered:
    def __init__(self, socket: Any, size: int, seconds: float) -> None:
        self._socket, self.room, self.deadline = socket, size, time.monotonic() + seconds

    def recv_into(self, buffer: Any, count: int) -> int:
        if self.room < 0 or (left := self.deadline - time.monotonic()) <= 0:
            raise ConnectionAbortedError
        self._socket.set_read_timeout(left)
        self.room -= (received := self._socket.recv_into(buffer, count))
        return int(received)


@contextmanager
def metered(transaction: Transaction, size: int, seconds: float) -> Iterator[None]:
    inbox = transaction._connection.inbox
    socket, usual = inbox._socket, inbox._socket.get_read_timeout()
    meter = inbox._socket = _Metered(socket, size, seconds + _GRACE_SECONDS)
    try:
        yield
    except DriverError as error:
        if meter.room < 0:
            raise InputError(
                f"The query returns over {size // 1024**2:,} MB. Return less, or add a LIMIT."
            ) from error
        if time.monotonic() >= meter.deadline:
            raise InputError(
                f"The query ran for over {seconds:g} seconds, and was stopped."
            ) from error
        raise
    finally:
        inbox._socket = socket
        socket.set_read_timeout(usual)
