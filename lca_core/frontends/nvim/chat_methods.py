"""What Lua asks of a chat: messages, its mode and model, its servers, teams and plan."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from itertools import islice

from lca_core.agent import instructions
from lca_core.frontends import export, server_checks
from lca_core.protocol.editor import Focus, Location, Selection
from lca_core.protocol.errors import SettingsError
from lca_core.protocol.events import Notice, to_json
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.session.session import Session

_MAX_LISTED_RUNS = 20


async def send(session: Session, text: str, focus: Json) -> None:
    session.send(text, parse_focus(focus))


async def describe_location(session: Session, location: Json) -> Json:
    """Tell what a message would say of the location, or why it would leave it out."""
    from lca_core.completion.files import WithheldError

    try:
        place = await session.find_place(_parse_location(location))
    except WithheldError as error:
        return {"withheld": error.message}
    return {"symbol": place.symbol}


async def stop(session: Session) -> None:
    session.stop()


async def attach_image(session: Session, path: str) -> None:
    names = ", ".join(session.attach_image(path))
    session.bus.emit(Notice("info", f"The next message has {names or 'no image'}."))


async def list_commands(session: Session, wait: bool = False) -> list[Json]:
    """List all that can follow a slash. With `wait`, first wait for the MCP servers' prompts."""
    with suppress(SettingsError):
        hub = session.mcp()
        if wait:
            await hub.wait_until_idle()
    fields = ("name", "description", "text", "problem", "source", "usage", "needs")
    skills = await asyncio.to_thread(session.list_commands)
    return [{field: getattr(skill, field) for field in fields} for skill in skills]


async def complete(session: Session, line: str) -> Json:
    session.reload_settings()
    return asdict(await session.completer.complete(line))


async def set_mode(session: Session, name: str) -> None:
    """Switch to a mode, or without a name to the next."""
    if name:
        session.set_mode(name)
    else:
        session.next_mode()


async def set_model(session: Session, name: str) -> None:
    await session.set_model(fix_surrogates(name))


async def test_servers(session: Session) -> list[Json]:
    model_in_use, *_ = await session.model_choices(ask_servers=False)
    return await server_checks.check_providers(session.config.providers, model_in_use)


async def rename(session: Session, title: str) -> None:
    session.rename(fix_surrogates(title))


async def memory_file(session: Session) -> Json:
    path, template = instructions.template(session.workspace.root)
    return {"path": str(path), "template": template}


async def mcp_status(session: Session, restart: str | None = None, wait: bool = False) -> Json:
    """Report on the servers. `restart` names one, or is empty for all. With `wait`, let them connect first."""
    hub = session.mcp()
    if restart is not None:
        hub.restart(restart)
    if wait:
        await hub.wait_until_idle(float("inf"))
    return {"lines": hub.report(), "connecting": bool(hub.connecting_servers), "names": list(hub.states)}


async def mcp_start_login(session: Session, name: str) -> None:
    await session.mcp().start_login(name)


async def mcp_finish_login(session: Session, name: str) -> str:
    return await session.mcp().finish_login(name)


async def mcp_logout(session: Session, name: str) -> str:
    return await session.mcp().logout(name)


async def list_teams(session: Session) -> list[Json]:
    from lca_core.workflows.teams import files

    return [
        {
            "name": fix_surrogates(file.name),
            "description": file.team.description if file.team else "",
            "source": file.source,
            "problem": fix_surrogates(str(file.problem or "")),
            "text": file.text,
        }
        for file in await asyncio.to_thread(files.list_teams, session.workspace.guard)
    ]


async def list_team_runs(session: Session) -> list[Json]:
    from lca_core.workflows.teams import state

    runs = islice(state.project_runs(session.workspace.root), _MAX_LISTED_RUNS)
    return [
        {"run": run.id, "team": run.team, "task": run.task, "state": run.state, "updated": run.updated}
        for run in await asyncio.to_thread(lambda: list(runs))
    ]


async def team_state(session: Session, run: str) -> Json:
    from lca_core.workflows.teams import state

    return to_json(state.load_run(run).as_event())


async def team_transcript(session: Session, run: str, agent: str) -> str:
    from lca_core.workflows.teams import state

    saved = state.load_run(run)
    member = saved.member(agent)
    history = saved.journal(member).contents.shown_events
    if not history:
        return ""
    return await asyncio.to_thread(export.markdown, member.spec.title, map(to_json, history))


async def start_team(session: Session, name: str, task: str, focus: Json) -> None:
    session.start_team(fix_surrogates(name), task, parse_focus(focus))


async def resume_team(session: Session, run: str, focus: Json) -> None:
    session.resume_team(run, "", parse_focus(focus))


async def pause_team(session: Session) -> None:
    session.pause_team()


async def plan_text(session: Session) -> Json:
    return session.plan_text()._asdict()


async def edit_plan(session: Session, text: str) -> None:
    session.edit_plan(fix_surrogates(text))


def parse_focus(focus: Json) -> Focus:
    fields = dict(focus or {})  # An empty Lua table arrives as a list.
    selection = Selection(**fields.pop("selection")) if "selection" in fields else None
    location = _parse_location(fields.pop("location")) if "location" in fields else None
    return Focus(**fields, selection=selection, location=location)


def _parse_location(location: Json) -> Location:
    selected = location.get("selected")
    return Location(location["path"], location["line"], selected=(selected[0], selected[1]) if selected else None)
