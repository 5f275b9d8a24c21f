"""The routes."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from itertools import islice
from typing import Any
from urllib.parse import quote

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

import lca_core
from lca_core.commands.workflows import team_command
from lca_core.frontends.crashes import logged
from lca_core.frontends.http import bodies
from lca_core.frontends.http.service import BusyError, NotFoundError, Service
from lca_core.protocol.editor import Decision
from lca_core.protocol.errors import LcaError, ProviderError, StorageError, UsageError
from lca_core.protocol.events import to_json
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.telemetry import metrics
from lca_core.workflows.teams import outcome, state

_STATUSES = {NotFoundError: 404, BusyError: 409, ProviderError: 502, StorageError: 500}
_STREAM = "text/event-stream"
_EVENTS: dict[int | str, Json] = {
    200: {"description": "Events, as `lca run --json` has them", "content": {_STREAM: {}}}
}
_MOST_RUNS = 100


def application(service: Service) -> FastAPI:
    app = FastAPI(
        title="LCA",
        version=lca_core.__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # The gate checks the token. This only describes it.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={group: {"model": bodies.Error, "description": "An error"} for group in ("4XX", "5XX")},
        exception_handlers=dict.fromkeys((LcaError, HTTPException, RequestValidationError, Exception), _error),
    )

    @app.get("/health")
    async def health() -> bodies.Health:
        return bodies.Health(status="ok", version=lca_core.__version__, root=fix_surrogates(str(service.root)))

    @app.get("/metrics", response_model=None, responses={200: {"content": {"text/plain": {}}}})
    async def get_metrics() -> Response:
        return Response(metrics.exposition(), media_type="text/plain; version=0.0.4; charset=utf-8")

    @app.post("/chat", response_model=bodies.Reply, responses=_EVENTS)
    async def chat(given: bodies.Message, request: Request) -> Any:
        """Run one turn. A client that leaves a stream stops its turn."""
        await service.let_stop(given.session)
        turn = service.send(given.message, given.session)
        if given.stream or _STREAM in request.headers.get("accept", ""):
            return _streamed(turn.events(), turn.stop)
        await asyncio.wait([turn.task])
        if turn.upshot.failure or not turn.ended:
            refusal = await _error(request, turn.upshot.failure or LcaError("The server is stopping."))
            refusal.headers["LCA-Session"] = quote(turn.session.id)
            return refusal
        notices = [bodies.Notice(level=each.level, text=each.text, hint=each.hint) for each in turn.upshot.notices]
        ended = turn.ended
        return bodies.Reply(
            response=turn.upshot.reply,
            session=turn.session.id,
            reason=ended.reason,
            denied=ended.denied,
            notices=notices,
        )

    @app.get("/approvals")
    async def list_approvals() -> list[bodies.Approval]:
        return list(map(bodies.Approval.model_validate, service.pending.all_shown()))

    @app.post("/approvals/{id}", status_code=204)
    async def answer_approval(id: str, given: bodies.Answer) -> None:
        if not service.pending.answer(id, Decision(given.approved, given.reason, given.always, by="HTTP client")):
            raise NotFoundError("No such approval is waiting.", "It may have been answered, or have expired.")

    _add_teams(app, service)
    return app


def _add_teams(app: FastAPI, service: Service) -> None:
    def saved(name: str) -> state.Run:
        try:
            run = state.load(name)
        except UsageError:
            run = None
        if not run or run.root != str(service.root):
            raise NotFoundError("This project has no such run.", "GET /runs lists them.")
        return run

    @app.post("/run-team", status_code=202)
    async def run_team(given: bodies.TeamTask) -> bodies.Started:
        turn = service.send(team_command(given.team_name, given.task))
        await turn.began.wait()
        if not turn.team:
            raise turn.upshot.failure or LcaError("The team was stopped before it began.")
        return bodies.Started(run_id=turn.team.run)

    @app.get("/runs")
    async def list_runs() -> list[bodies.Listed]:
        """The latest 100 of this project, newest first."""
        found = await asyncio.to_thread(lambda: list(islice(state.of_project(service.root), _MOST_RUNS)))
        return [bodies.Listed(**_listed(run)) for run in found]

    @app.get("/run/{id}")
    async def get_run(id: str) -> bodies.Run:
        stored, turn = saved(id), service.running(id)
        shown, results = (turn and turn.team) or stored.shown(), {seat.member.id: seat.result for seat in stored.seats}
        agents = [bodies.Agent.model_validate({**each, "result": results.get(each["id"])}) for each in shown.agents]
        fields: Json = _listed(stored) | {"state": shown.state}
        return bodies.Run(**fields, note=shown.note, tokens=shown.tokens, agents=agents, result=outcome.results(stored))

    @app.get("/run/{id}/stream", response_model=None, responses=_EVENTS)
    async def stream_run(id: str) -> Response:
        """Its events from the start, if this server is running it, and else only its state."""

        async def only(event: Json) -> AsyncIterator[Json]:
            yield event

        turn = service.running(id)
        return _streamed(turn.events() if turn else only(to_json(saved(id).shown())))

    @app.post("/run/{id}/stop", status_code=204)
    async def stop_run(id: str) -> None:
        """Cancel it. The message `/team-resume` goes on with it."""
        if not (turn := service.running(id)):
            raise NotFoundError("This server is not running that run.")
        turn.stop()
        await asyncio.wait([turn.task])


def _listed(run: state.Run) -> Json:
    return {"run_id": run.id, "team": run.team, "task": run.task, "state": run.state, "updated": run.updated}


def _streamed(events: AsyncIterator[Json], on_close: Callable[[], object] = lambda: None) -> Response:
    async def lines() -> AsyncIterator[str]:
        try:
            async for event in events:
                yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
        finally:
            on_close()

    return StreamingResponse(lines(), media_type=_STREAM, headers={"Cache-Control": "no-store"})


async def _error(_: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, LcaError):
        status, text = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400), str(error)
    elif isinstance(error, HTTPException):
        status, text, headers = error.status_code, f"{error.detail}.", error.headers
    elif isinstance(error, RequestValidationError):
        status, text = 400, _explained(error.errors()[0])
    else:
        status, text = 500, f"LCA ran into a fault of its own. {logged(error)}"
    return JSONResponse({"error": fix_surrogates(text)}, status, headers)


def _explained(problem: Json) -> str:
    if problem["type"] == "json_invalid" or len(problem["loc"]) < 2:
        return "The body should be a JSON object, sent with `Content-Type: application/json`."
    return f'"{str(problem["loc"][-1])[:80]}": {problem["msg"]}.'
