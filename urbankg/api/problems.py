"""Errors as problem+json (RFC 9457)."""

import errno
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException

from urbankg.errors import (
    BusyError,
    DiskFullError,
    NotFoundError,
    NotReadyError,
    UnavailableError,
    UrbanKGError,
)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    409: {"description": "A build or a training has to come first"},
    422: {"description": "Bad input"},
    503: {"description": "Neo4j is unreachable"},
    "default": {"description": "Any other refusal"},
}
_STATUS = {
    NotFoundError: 404,
    NotReadyError: 409,
    BusyError: 429,
    UnavailableError: 503,
    DiskFullError: 507,
}
UPLOAD = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""For a route whose body is a file."""
_MEDIA = "application/problem+json"


class Body(BaseModel):
    """A request's body, in which an unknown key is bad input."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_max_length=500)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail.encode(errors="replace").decode(),
    )
    return JSONResponse(body.model_dump(), status, headers, _MEDIA)


def describe_problems(openapi: dict[str, Any]) -> None:
    openapi["components"]["schemas"]["Problem"] = Problem.model_json_schema()
    for operation in (found for path in openapi["paths"].values() for found in path.values()):
        for status, response in operation["responses"].items():
            if not status.startswith("2"):
                response["content"] = {_MEDIA: {"schema": {"$ref": "#/components/schemas/Problem"}}}


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(UrbanKGError)
    def ours(_: Request, error: UrbanKGError) -> JSONResponse:
        return problem(
            next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 422),
            str(error),
        )

    @app.exception_handler(OSError)
    def disk(_: Request, error: OSError) -> JSONResponse:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise error
        return problem(507, "The server's disk is full. Free some space, and try again.")

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        if error.errors()[0]["loc"] == ("body",) and "json" not in request.headers.get(
            "content-type", ""
        ):
            return problem(422, "Send a JSON body, with `Content-Type: application/json`.")
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        return problem(422, "; ".join(faults))

    @app.exception_handler(HTTPException)
    def routing(_: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers)
