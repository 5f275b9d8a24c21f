"""The lines by which an agent steers its run: SPAWN and BLOCKED."""

import re
from itertools import count

from lca_core.config.layer import normalize_key
from lca_core.llm.parsing import literals
from lca_core.protocol.fences import FenceRules, remove_code_blocks
from lca_core.protocol.messages import Json
from lca_core.workflows.graph import Graph, Node
from lca_core.workflows.teams import memory
from lca_core.workflows.teams.spec import FAIL, MOST_AGENTS, Member
from lca_core.workflows.teams.state import Run, Seat
from lca_core.workflows.validation import listed

_USUAL_SPAWNS = 5
_SPAWN = re.compile(r"^(?:[ \t]*\d+[.)])?[ \t*`_>-]*+SPAWN[*`_]*:(?:[*`_\s]|(?<=```)json)*", re.MULTILINE)
# An item of a list is part of a report.
_BLOCKED = re.compile(r"^[ \t]*[*`_]*BLOCKED[*`_]*:[*`_]*\s*(\S.*)", re.MULTILINE | re.DOTALL)
_CLOSING = re.compile(r"\s*```(?!\w)|`?")
_FENCE_RULES = FenceRules(opening_prefix="", closing_prefix="", allow_tildes=False, loose=True)
_NO_REASON = re.compile(r"(no|none|nothing|n/a|false)\W*(\n|$)", re.IGNORECASE)
_LONGEST_QUESTION = 2_000


def question(reply: str) -> str:
    """Not from quoted code, nor from a status line that says that nothing blocks it."""
    found = _BLOCKED.search(remove_code_blocks(reply, _FENCE_RULES, keep_unclosed=True))
    return found[1].strip()[:_LONGEST_QUESTION] if found and not _NO_REASON.match(found[1]) else ""


def spawns(reply: str) -> tuple[str, list[object]]:
    """The reply without those lines, and what each holds. That is None if it is not JSON."""
    kept, asked, at = "", list[object](), 0
    while len(asked) < MOST_AGENTS and (found := _SPAWN.search(reply, at)):
        try:
            value, end = literals.read(reply, found.end())
        except literals.Malformed:
            value, end = None, reply.find("\n", found.end()) + 1 or len(reply)
        kept, at = kept + reply[at : found.start()], closing.end() if (closing := _CLOSING.match(reply, end)) else end
        asked += value if isinstance(value, list) else [value]
    return (kept + reply[at:]).strip(), asked[:MOST_AGENTS]


def spawn(run: Run, graph: Graph, parent: Seat, given: object) -> Seat:
    """It follows its parent, and all that waits for the parent waits for it too. Raises ValueError."""
    if not isinstance(given, dict):
        raise ValueError("it is not a JSON object")
    fields = {normalize_key(key): value for key, value in given.items()}
    wanted = re.sub(r"[^\w-]+", "-", str(fields.get("id") or fields.get("name") or "")).strip("-")[:50] or "helper"
    for earlier in run.seats:
        # A parent that was sent back asks again for the same helper.
        if earlier.parent == parent.member.id and earlier.member.id == wanted and earlier.node.runs:
            again = _member(wanted, fields, parent.member, earlier.member.depends_on)
            earlier.member = again.model_copy(update={"output_key": earlier.member.output_key})
            return earlier
    most = _USUAL_SPAWNS if (stated := run.execution.max_dynamic_agents) is None else stated
    if sum(bool(seat.parent) for seat in run.seats) >= most:
        raise ValueError(f"the run may add only {most} (maxDynamicAgents)")
    taken = {FAIL, *memory.BUILT_IN, *graph.nodes, *(seat.member.key for seat in run.seats)}
    name = next(each for n in count(1) if (each := wanted if n == 1 else f"{wanted}-{n}") not in taken)
    needs = listed(fields.get("dependson"))
    siblings = [s.member.id for s in run.seats if s.parent == parent.member.id]
    needs = [parent.member.id, *(each for each in siblings if isinstance(needs, list) and each in needs)]
    seat = Seat(member=_member(name, fields, parent.member, needs), node=Node(name, [*needs]), parent=parent.member.id)
    if (key := seat.member.output_key) in taken and key != name:
        seat.member.output_key = None
    for waiting in run.seats:
        if parent.member.id in waiting.node.needs and waiting.parent != parent.member.id:
            waiting.node.needs.append(name)
    run.seats.append(seat)
    graph.nodes[name] = seat.node
    return seat


def _member(name: str, fields: Json, parent: Member, needs: list[str]) -> Member:
    """A model's word can widen nothing: the model and the output limit are the parent's, and so is every tool."""
    prompts = (fields.get(key) for key in ("systemprompt", "prompt", "task", "description"))
    own = {key: fields.get(key) for key in ("name", "role", "tools", "outputkey", "outputformat")}
    member = Member.of(
        own | {"id": name, "systemPrompt": "\n\n".join(str(each) for each in prompts if each), "dependsOn": needs}
    )
    member.tools = [tool for tool in member.tools if tool in parent.tools]
    member.model, member.max_tokens = parent.model, parent.max_tokens
    return member
