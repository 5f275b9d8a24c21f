"""The questions that wait for a client. One that nobody answers is denied."""

import asyncio
import time
from dataclasses import asdict, dataclass

from lca_core.frontends.feed import Question
from lca_core.frontends.http import bodies
from lca_core.protocol.editor import Decision
from lca_core.protocol.messages import Json, new_call_id

UNSEEN_SECONDS, SEEN_SECONDS = 10, 120
"""A client that knows nothing of approvals is not kept waiting, and a person who has been shown one has time."""


@dataclass(eq=False, slots=True)
class _Waiting:
    question: Question
    session: str
    timer: asyncio.TimerHandle
    expires: float
    seen: bool = False


class Pending:
    def __init__(self) -> None:
        self._waiting: dict[str, _Waiting] = {}

    def add(self, question: Question, session: str) -> str:
        """Gives its id, which no model has chosen."""
        name = new_call_id()
        self._waiting[name] = _Waiting(question, session, *_expiry(question, UNSEEN_SECONDS))
        question.decision.add_done_callback(lambda _: self._waiting.pop(name).timer.cancel())
        return name

    def shown(self, name: str) -> Json | None:
        if not (each := self._waiting.get(name)):
            return None
        if not each.seen:
            each.timer.cancel()
            each.seen, (each.timer, each.expires) = True, _expiry(each.question, SEEN_SECONDS)
        fields = asdict(each.question.approval) | {"id": name, "session": each.session, "expires": each.expires}
        return {key: fields[key] for key in bodies.Approval.model_fields}

    def all_shown(self) -> list[Json]:
        return list(filter(None, map(self.shown, list(self._waiting))))

    def answer(self, name: str, decision: Decision) -> bool:
        if not (each := self._waiting.get(name)) or each.question.decision.done():
            return False
        each.question.answer(decision)
        return True


def _expiry(question: Question, seconds: float) -> tuple[asyncio.TimerHandle, float]:
    denial = Decision(False, "nobody answered in time", by="nobody to ask")
    return asyncio.get_running_loop().call_later(seconds, question.answer, denial), time.time() + seconds
