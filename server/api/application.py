"""Puts the routes together. Middleware costs every request, so it is few and plain ASGI."""

import asyncio
import contextlib
import functools

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from server.api import actions, admin, agents, forecast, monitoring, openapi, preview
from server.api.anthropic import errors as anthropic
from server.api.anthropic import messages
from server.api.http import error_response
from server.api.openai import batches, chat, completions, embeddings, files, models
from server.api.responses import routes as responses
from server.api.shedding import Shedder
from server.api.shortcut import Shortcut
from server.batches.runner import Runner
from server.console import pages, signing_in, status
from server.console.guard import Guard
from server.coordinator import Coordinator
from server.errors import RequestError, our_fault
from server.forecast.forecaster import Forecaster
from server.keeping.custodian import Custodian
from server.watch.watch import Watch

_ROUTES = (
    chat,
    completions,
    responses,
    messages,
    embeddings,
    models,
    files,
    batches,
    openapi,
    agents,
    admin,
    forecast,
    preview,
    monitoring,
    actions,
    signing_in,
    pages,
    status,
)
_FOR_BATCHES = {
    "/v1/chat/completions": chat.chat_completions,
    "/v1/completions": completions.completions,
    "/v1/embeddings": embeddings.embeddings,
    "/v1/responses": responses.responses,
}
_FOR_MODELS = frozenset((*_FOR_BATCHES, "/v1/messages"))
_ROUTE_HINT = "The base URL ends in /v1, and the pool's /openapi.json lists its routes."
_LINGER_S = 30.0
_LINGER_IDLE_S = 1.0


class _Application(FastAPI):
    shedder: Shedder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] not in _FOR_MODELS:
            return await super().__call__(scope, receive, send)
        scope["app"] = self
        stack = self.middleware_stack = self.middleware_stack or self.build_middleware_stack()
        return await (self.shedder.refusal(scope, receive, send) or stack(scope, receive, send))

    def build_middleware_stack(self) -> ASGIApp:
        """Around all that can be added, so that the reply to a crash has its id too."""
        watch: Watch = self.state.watch
        usual, routers = super().build_middleware_stack(), [routes.router for routes in _ROUTES]
        shortcut = Shortcut(usual, routers, _FOR_MODELS, _explain)
        return functools.partial(watch.tracer.trace, shortcut)


def create_app(coordinator: Coordinator) -> FastAPI:
    app = _Application(title="Lendwatt", openapi_url=None, redirect_slashes=False)
    app.state.coordinator, app.shedder = coordinator, Shedder(coordinator)
    app.state.batches = Runner(coordinator, _FOR_BATCHES)  # whoever serves the app runs it
    app.state.custodian = Custodian(coordinator, app.state.batches)  # likewise
    app.state.watch = Watch(coordinator)  # likewise
    app.state.forecaster = Forecaster(coordinator)  # likewise
    for routes in _ROUTES:
        app.include_router(routes.router)
    for kind in (RequestError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard)
    return app


async def _explain(request: Request, error: Exception) -> Response:
    for_anthropic = anthropic.is_for_anthropic(request)
    if isinstance(error, HTTPException):
        route = f"{request.method} {request.url.path[:200]}"
        hint = anthropic.ROUTE_HINT if for_anthropic else _ROUTE_HINT
        message = f"There is no route {route}. {hint}"
        error = RequestError(error.status_code, message, code="unknown_url")
    elif not isinstance(error, RequestError):
        error = our_fault()
    error = error.on_route(request.scope["path"])
    response = (anthropic.error_response if for_anthropic else error_response)(error)
    closing = request.headers.get("connection", "").lower() == "close"
    return _Lingering(response) if closing else response


class _Lingering(Response):
    """Sends a reply, then reads on: closing over an unread body would reset the connection, and
    the client would lose the reply."""

    def __init__(self, reply: Response) -> None:
        super().__init__(reply.body, reply.status_code, reply.headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        head = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **head})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_S):
                while (await asyncio.wait_for(receive(), _LINGER_IDLE_S)).get("more_body"):
                    pass
        await send({"type": "http.response.body"})
