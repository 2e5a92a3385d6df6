"""The routes. Every URL in the page is relative, so it works under any prefix."""

from __future__ import annotations

import asyncio
import mimetypes
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from rollbook.board import answers, responses
from rollbook.board.catalog import Catalog
from rollbook.board.curves import Panel
from rollbook.board.guard import Access, Guard, refusal
from rollbook.board.question import Question
from rollbook.query.attachments import attached_file
from rollbook.query.watching import Watch, gathered_warnings
from rollbook.store.remote import BucketError

STATIC = Path(__file__).with_name("static")

Work = Callable[[Catalog, Question], dict[str, Any] | Response]
Endpoint = Callable[[Request], Awaitable[Response]]


class _Desk:
    """Does one request's work at a time, off the event loop: sources and warnings are not for two threads."""

    def __init__(self, watch: Watch) -> None:
        self.catalog = Catalog(watch)
        self._thread = ThreadPoolExecutor(1, "rollbook-board")
        self._turn = asyncio.Lock()

    async def do(self, request: Request, work: Work) -> Response:
        async with self._turn:
            if await request.is_disconnected():  # As most requests are while a slider is dragged.
                return Response(status_code=499)
            return await asyncio.wrap_future(
                self._thread.submit(self._do, Question(request.query_params), work)
            )

    def _do(self, question: Question, work: Work) -> Response:
        try:
            self.catalog.refresh(older_than=1)
            with gathered_warnings() as warnings:
                answer = work(self.catalog, question)
        except KeyError as error:
            return refusal(404, str(error.args[0]))
        except ValueError as error:
            return refusal(400, str(error))
        except BucketError as error:
            return refusal(502, str(error))
        except OSError as error:
            return refusal(403 if isinstance(error, PermissionError) else 404, str(error))
        return answer if isinstance(answer, Response) else responses.as_json({"warnings": warnings} | answer)

    def endpoint(self, work: Work) -> Endpoint:
        async def answer(request: Request) -> Response:
            return await self.do(request, work)

        return answer

    async def file(self, request: Request) -> Response:
        def work(catalog: Catalog, question: Question) -> Response:
            member = catalog.entry(question.text("run")).run.found
            return responses.as_file(
                attached_file(member, question.text("name")), request.headers.get("range")
            )

        return await self.do(request, work)


class _Revalidated(StaticFiles):
    """Otherwise a browser guesses how long to keep each module, and mixes two releases."""

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["cache-control"] = "no-cache"
        return response


_WORK: dict[str, Work] = {
    "runs": lambda catalog, question: catalog.changes(question.optional("since")),
    "run": answers.run_page,
    "legend": answers.legend,
    "curves": lambda catalog, question: Panel(catalog, question).answer(),
    "means.csv": lambda catalog, question: responses.as_csv(Panel(catalog, question).means_table()),
    "points.csv": lambda catalog, question: responses.as_csv(Panel(catalog, question).points_table()),
    "episodes": answers.episodes,
    "compare": answers.compare,
    "media": answers.media,
}


async def _page(request: Request) -> Response:
    return FileResponse(STATIC / "index.html", headers=responses.NOT_STORED)


async def _plotly(request: Request) -> Response:
    path = str(files("plotly") / "package_data" / "plotly.min.js")
    return FileResponse(path, headers={"cache-control": "private, max-age=86400"})


async def _with_reason(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return refusal(error.status_code, f"{error.detail}: {request.url.path[:200]}")


def create_app(watch: Watch, access: Access, prefix: str = "") -> Starlette:
    """With a `prefix`, such as /board, it answers there too, for a proxy that passes the whole path on."""
    mimetypes.add_type(
        "text/javascript", ".js"
    )  # Windows may say otherwise, and modules then refuse to load.
    desk = _Desk(watch)
    # Over an SSH tunnel, bytes cost more than the lightest compression does.
    packed = [Middleware(GZipMiddleware, minimum_size=2000, compresslevel=1)]
    routes: list[BaseRoute] = [
        Route("/", _page),
        Route("/plotly.js", _plotly, middleware=packed),
        Route("/api/file", desk.file),
        *(Route(f"/api/{name}", desk.endpoint(work), middleware=packed) for name, work in _WORK.items()),
        Mount("/static", _Revalidated(directory=STATIC)),
    ]
    if prefix:

        async def add_slash(request: Request) -> Response:
            return RedirectResponse(f"./{prefix.rpartition('/')[2]}/")

        routes = [*routes[:-1], Route(prefix, add_slash), Mount(prefix, routes=routes), routes[-1]]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, access)],
        exception_handlers={HTTPException: _with_reason},
    )
