"""Who may ask, and how often."""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, Literal

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import Headers

from urbankg.errors import InputError

MIN_KEY_LENGTH = 16
BURST_SECONDS = 4
Right = Literal["none", "read", "write"]


@dataclass(frozen=True)
class Keys:
    """With neither, the server is for this machine alone, and all who reach it may write."""

    read: str = field(repr=False)
    write: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> "Keys":
        read, write = (os.environ.get(f"URBANKG_{right}_KEY", "") for right in ("READ", "WRITE"))
        if any(0 < len(key) < MIN_KEY_LENGTH for key in (read, write)) or read == write != "":
            raise InputError(
                f"URBANKG_READ_KEY and URBANKG_WRITE_KEY must differ, and have at least "
                f"{MIN_KEY_LENGTH} characters each. `openssl rand -hex 24` makes one."
            )
        return cls(read, write)

    def __bool__(self) -> bool:
        return bool(self.read or self.write)

    def right(self, headers: Headers) -> Right:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")

        def fits(key: str) -> bool:
            return bool(key) and secrets.compare_digest(given.encode("latin-1"), key.encode())

        return "write" if not self or fits(self.write) else "read" if fits(self.read) else "none"


async def _require_writer(request: Request) -> None:
    if request.state.right != "write":
        raise HTTPException(403, "This needs the write key.")


WRITES: dict[str, Any] = {"dependencies": [Depends(_require_writer)]}
"""For a route that starts or stops a job, or changes what is served."""
JOB: dict[str, Any] = WRITES | {"status_code": 202}


def in_turns(at_once: int) -> dict[str, Any]:
    """For a route whose further requests wait without a thread, so that it cannot hold up others.
    More threads would only fight over the interpreter."""
    free = asyncio.Semaphore(at_once)

    async def turn() -> AsyncIterator[None]:
        async with free:
            yield

    return {"dependencies": [Depends(turn, scope="function")]}


class RateLimit:
    """Each address may send `rate` requests a second, and `BURST_SECONDS` of them at once."""

    def __init__(self) -> None:
        stated = os.environ.get("URBANKG_RATE_LIMIT") or "500"
        if not stated.isdecimal() or not int(stated):
            raise InputError("URBANKG_RATE_LIMIT is a whole number of requests a second.")
        self.rate = int(stated)
        self._paid_until: dict[str, float] = {}

    def allows(self, address: str) -> bool:
        now = time.monotonic()
        if len(self._paid_until) > 10_000:
            self._paid_until = {a: until for a, until in self._paid_until.items() if until > now}
        until = max(self._paid_until.get(address, now), now) + 1 / self.rate
        if allowed := until - now <= BURST_SECONDS:
            self._paid_until[address] = until
        return allowed
