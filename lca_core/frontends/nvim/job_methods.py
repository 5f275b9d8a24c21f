"""What Lua asks about a chat's background jobs. Their list reaches it as an event."""

from lca_core.commands.jobs import latest_output
from lca_core.protocol.messages import Json
from lca_core.session.session import Session


async def output(session: Session, id: int, position: int, max_lines: int) -> Json:
    text, end = latest_output(session.jobs.get(id), position, max_lines)
    return {"text": text, "position": end}


async def stop(session: Session, id: int) -> str:
    job = session.jobs.get(id)
    await session.jobs.stop(id)
    return f"Job {id} {job.describe()}."


async def open_port(session: Session, id: int, port: int | None = None) -> str:
    return await session.jobs.get(id).open_port(port)
