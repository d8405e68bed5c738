"""Errors as problem+json (RFC 9457)."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException

from urbankg.errors import NotReadyError, UnavailableError, UrbanKGError


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    409: {"model": Problem, "description": "No graph or no model yet"},
    422: {"model": Problem, "description": "Bad input"},
    503: {"model": Problem, "description": "Neo4j is unreachable"},
}


class Body(BaseModel):
    """A request's body, in which an unknown key is bad input."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_max_length=500)


def problem(status: int, detail: str) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, media_type="application/problem+json")


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(UrbanKGError)
    def ours(_: Request, error: UrbanKGError) -> JSONResponse:
        return problem(
            {NotReadyError: 409, UnavailableError: 503}.get(type(error), 422), str(error)
        )

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        return problem(422, "; ".join(faults).encode(errors="replace").decode())

    @app.exception_handler(HTTPException)
    def routing(_: Request, error: HTTPException) -> JSONResponse:
        response = problem(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
