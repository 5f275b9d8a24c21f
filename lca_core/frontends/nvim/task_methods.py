"""What Lua asks about the project's tasks. To watch one, it opens the task's chat as a saved one."""

from lca_core.frontends.nvim.chat_methods import parse_focus
from lca_core.protocol.events import TaskStatus
from lca_core.protocol.messages import Json
from lca_core.session.session import Session


async def start(session: Session, text: str, focus: Json) -> TaskStatus:
    return session.start_task(text, parse_focus(focus))


async def list_tasks(session: Session) -> list[TaskStatus]:
    return await session.tasks.list()


async def diff(session: Session, id: str) -> str:
    return await session.tasks.diff(id)


async def send(session: Session, id: str, text: str) -> None:
    session.reload_settings()
    session.tasks.send(id, text)


async def stop(session: Session, id: str) -> bool:
    return await session.tasks.stop(id)


async def discard(session: Session, id: str) -> None:
    await session.tasks.discard(id)


async def review(session: Session, focus: Json) -> None:
    session.review_task(parse_focus(focus))
