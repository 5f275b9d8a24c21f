"""The lines by which an agent controls its run: SPAWN and BLOCKED."""

import re
from itertools import count

from lca_core.config.layer import normalize_key
from lca_core.llm.parsing import literals
from lca_core.protocol.fences import FenceRules, remove_code_blocks
from lca_core.protocol.messages import Json
from lca_core.workflows.teams import memory
from lca_core.workflows.teams.graph import Graph, Node
from lca_core.workflows.teams.spec import FAIL, MAX_AGENTS, MemberSpec
from lca_core.workflows.teams.state import MemberState, TeamRun
from lca_core.workflows.validation import split_commas

_DEFAULT_MAX_SPAWNS = 5
_SPAWN = re.compile(r"^(?:[ \t]*\d+[.)])?[ \t*`_>-]*+SPAWN[*`_]*:(?:[*`_\s]|(?<=```)json)*", re.MULTILINE)
# An item of a list is part of a report.
_BLOCKED = re.compile(r"^[ \t]*[*`_]*BLOCKED[*`_]*:[*`_]*\s*(\S.*)", re.MULTILINE | re.DOTALL)
_CLOSING_BACKTICKS = re.compile(r"\s*```(?!\w)|`")
_FENCE_RULES = FenceRules(opening_prefix="", closing_prefix="", allow_tildes=False, loose=True)
_NOT_BLOCKED = re.compile(r"(no|none|nothing|n/a|false)\W*(\n|$)", re.IGNORECASE)
_MAX_QUESTION_LENGTH = 2_000


def find_question(reply: str) -> str:
    """Return what follows BLOCKED, unless that is in quoted code or says that nothing blocks the agent."""
    found = _BLOCKED.search(remove_code_blocks(reply, _FENCE_RULES, keep_unclosed=True))
    if not found or _NOT_BLOCKED.match(found[1]):
        return ""
    return found[1].strip()[:_MAX_QUESTION_LENGTH]


def split_spawns(reply: str) -> tuple[str, list[object]]:
    """Return the reply without its SPAWN lines, and what each holds. That is None if it is not JSON."""
    text = ""
    requests: list[object] = []
    position = 0
    while len(requests) < MAX_AGENTS:
        found = _SPAWN.search(reply, position)
        if not found:
            break
        text += reply[position : found.start()]
        value, position = _read_spawn(reply, found.end())
        requests += value if isinstance(value, list) else [value]
    return (text + reply[position:]).strip(), requests[:MAX_AGENTS]


def spawn(run: TeamRun, graph: Graph, parent: MemberState, request: object) -> MemberState:
    """Add an agent after its parent. All that waits for the parent waits for it too. Raises ValueError."""
    if not isinstance(request, dict):
        raise ValueError("it is not a JSON object")
    fields = {normalize_key(key): value for key, value in request.items()}
    wanted = re.sub(r"[^\w-]+", "-", str(fields.get("id") or fields.get("name") or "")).strip("-")[:50] or "helper"
    siblings = [member for member in run.members if member.parent == parent.spec.id]
    for sibling in siblings:
        # A parent that was sent back asks again for the same helper.
        if sibling.spec.id == wanted and sibling.node.runs:
            spec = _child_spec(wanted, fields, parent.spec, sibling.spec.depends_on)
            sibling.spec = spec.model_copy(update={"output_key": sibling.spec.output_key})
            return sibling
    _check_spawn_limit(run)

    taken = {FAIL, *memory.BUILT_IN, *graph.nodes, *(member.spec.key for member in run.members)}
    name = _unused_name(wanted, taken)
    needs = [parent.spec.id]
    depends_on = split_commas(fields.get("dependson"))
    if isinstance(depends_on, list):
        needs += [sibling.spec.id for sibling in siblings if sibling.spec.id in depends_on]
    spec = _child_spec(name, fields, parent.spec, needs)
    if spec.output_key in taken:
        spec.output_key = None
    child = MemberState(spec=spec, node=Node(name, list(needs)), parent=parent.spec.id)
    for member in run.members:
        if parent.spec.id in member.node.needs and member.parent != parent.spec.id:
            member.node.needs.append(name)
    run.members.append(child)
    graph.nodes[name] = child.node
    return child


def _read_spawn(reply: str, start: int) -> tuple[object, int]:
    """Return the JSON value at `start`, or None, and where the directive ends."""
    try:
        value, end = literals.read(reply, start)
    except literals.MalformedError:
        value = None
        line_end = reply.find("\n", start)
        end = len(reply) if line_end < 0 else line_end + 1
    closing = _CLOSING_BACKTICKS.match(reply, end)
    return value, closing.end() if closing else end


def _check_spawn_limit(run: TeamRun) -> None:
    limit = run.execution.max_dynamic_agents
    if limit is None:
        limit = _DEFAULT_MAX_SPAWNS
    spawned = [member for member in run.members if member.parent]
    if len(spawned) >= limit:
        raise ValueError(f"the run may add only {limit} (maxDynamicAgents)")


def _unused_name(wanted: str, taken: set[str]) -> str:
    if wanted not in taken:
        return wanted
    return next(f"{wanted}-{number}" for number in count(2) if f"{wanted}-{number}" not in taken)


def _child_spec(name: str, fields: Json, parent: MemberSpec, needs: list[str]) -> MemberSpec:
    """Describe a spawned agent. It has its parent's model and output limit, and no tool that the parent lacks."""
    prompts = [str(fields[key]) for key in ("systemprompt", "prompt", "task", "description") if fields.get(key)]
    chosen = {key: fields.get(key) for key in ("name", "role", "tools", "outputkey", "outputformat")}
    spec = MemberSpec.parse(chosen | {"id": name, "systemPrompt": "\n\n".join(prompts), "dependsOn": needs})
    spec.tools = [tool for tool in spec.tools if tool in parent.tools]
    spec.model = parent.model
    spec.max_tokens = parent.max_tokens
    return spec
