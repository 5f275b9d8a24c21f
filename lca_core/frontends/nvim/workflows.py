"""What Lua asks about teams and plans."""

import asyncio
from collections.abc import Callable
from itertools import islice

from lca_core.frontends import export
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import to_json
from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates
from lca_core.session.session import Session

_RECENT = 20


class Workflows:
    def __init__(self, session: Callable[[Json], Session]) -> None:
        self._session = session
        self.methods = (
            *(self.teams, self.team_runs, self.team_state, self.team_pause, self.team_transcript),
            *(self.plan_text, self.plan_edit),
        )

    async def teams(self, chat: Json) -> list[Json]:
        from lca_core.workflows.teams import files

        return [
            {
                "name": fix_surrogates(file.name),
                "description": file.team.description if file.team else "",
                "source": file.source,
                "problem": fix_surrogates(str(file.problem or "")),
                "text": file.text,
            }
            for file in await asyncio.to_thread(files.available, self._session(chat).workspace.guard)
        ]

    async def team_runs(self, chat: Json) -> list[Json]:
        from lca_core.workflows.teams import state

        runs = islice(state.of_project(self._session(chat).workspace.root), _RECENT)
        return [
            {"run": run.id, "team": run.team, "task": run.task, "state": run.state, "updated": run.updated}
            for run in await asyncio.to_thread(lambda: list(runs))
        ]

    async def team_state(self, chat: Json, run: str) -> Json:
        from lca_core.workflows.teams import state

        return to_json(state.load(run).shown())

    async def team_pause(self, chat: Json) -> None:
        self._session(chat).pause_team()

    async def team_transcript(self, chat: Json, run: str, agent: str) -> str:
        from lca_core.workflows.teams import state

        saved = state.load(run)
        if not (seat := next((seat for seat in saved.seats if seat.member.id == agent), None)):
            raise UsageError(f'The run has no agent "{agent}".')
        shown = saved.journal(seat).contents.shown
        return await asyncio.to_thread(export.markdown, seat.member.title, map(to_json, shown)) if shown else ""

    async def plan_text(self, chat: Json) -> str:
        return self._session(chat).plan_text()

    async def plan_edit(self, chat: Json, text: str) -> None:
        self._session(chat).edit_plan(fix_surrogates(text))
