"""Puts the routes together. There is no middleware: each layer would cost every request."""

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from server.api import admin, agents, openai
from server.api.http import error_response
from server.coordinator import Coordinator
from server.errors import RequestError


def create_app(coordinator: Coordinator) -> FastAPI:
    app = FastAPI(title="Lendwatt", openapi_url=None, redirect_slashes=False)
    app.state.coordinator = coordinator
    for router in (openai.router, agents.router, admin.router):
        app.include_router(router)
    for kind in (RequestError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        route = f"{request.method} {request.url.path[:200]}"
        message = f"There is no route {route}. Check that the base URL ends in /v1."
        error = RequestError(error.status_code, message, code="unknown_url")
    elif not isinstance(error, RequestError):
        error = RequestError(500, "The coordinator failed. Its log has the details.")
    return error_response(error)
