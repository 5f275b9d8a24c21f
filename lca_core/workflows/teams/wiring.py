"""From a team's agents to a graph, refusing what cannot work; and which way its routes send a run."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from graphlib import CycleError

from lca_core.workflows.graph import Graph, Node
from lca_core.workflows.teams import memory
from lca_core.workflows.teams.memory import Condition
from lca_core.workflows.teams.spec import FAIL, Member
from lca_core.workflows.validation import Place, SchemaError


def wire(members: Sequence[Member]) -> Graph:
    """A route that does not lead back makes its target wait for it. Raises SchemaError."""
    ids = [member.id for member in members]
    for at, member in enumerate(members):
        if member.id in (*ids[:at], FAIL):
            raise SchemaError(f'the id "{member.id}" is taken', "agents", at, "id")
        for number, need in enumerate(member.depends_on):
            check_known(need, ids, "agent", ("agents", at, "dependsOn", number))
        for number, route in enumerate(member.routes):
            check_known(route.to, [*ids, FAIL], "agent", ("agents", at, "routes", number, "to"))
    graph = _declared(members)
    try:
        graph.in_order()
    except CycleError as error:
        cycle = error.args[1]
        why = f"these agents depend on one another in a cycle: {' → '.join(cycle)}. To go back, use `routes`"
        raise SchemaError(why, "agents", ids.index(cycle[0]), "dependsOn") from None
    for member in members:
        for to in (route.to for route in member.routes):
            if to not in (FAIL, member.id, *graph.ancestors(member.id)) and member.id not in graph[to].needs:
                graph[to].needs.append(member.id)
    for at in range(len(members)):
        _check_memory(members, at, graph)
    return graph


def check_known(name: str, known: Collection[str], kind: str, place: Place) -> None:
    if name not in known:
        near = get_close_matches(name[:80], known, 1)
        hint = f'did you mean "{near[0]}"?' if near else f"there are {', '.join(list(known)[:20])}"
        raise SchemaError(f'there is no {kind} "{name[:80]}"; {hint}', *place)


def passed_by(name: str, members: Mapping[str, Member], went: Mapping[str, str], graph: Graph) -> str:
    """Why the routes leave this agent out, if they do. `went` has the onward route that each agent took."""
    if name in went.values():
        return ""
    before = graph.ancestors(name)
    routers = [each for each in members if each in before and any(route.to == name for route in members[each].routes)]
    for source, target in went.items():
        if source in before and (name in graph.ancestors(target) or (source in routers and target not in before)):
            return f"{source} went on to {target}"
    if routers and _declared(list(members.values())).ancestors(name).isdisjoint(routers):
        return "no route led to it"
    return ""


def _declared(members: Sequence[Member]) -> Graph:
    return Graph(Node(member.id, list(dict.fromkeys(member.depends_on))) for member in members)


def _check_memory(members: Sequence[Member], at: int, graph: Graph) -> None:
    """No agent may read or write a key in a race with another."""
    member, keys = members[at], {other.key for other in members}
    ordered = {member.id} | graph.ancestors(member.id) | graph.descendants(member.id)
    if member.key in memory.BUILT_IN:
        raise SchemaError(f'"{member.key}" is a key of LCA\'s own; give the agent another "outputKey"', "agents", at)
    optional = {route.to for each in members for route in each.routes} | {each.id for each in members if each.condition}
    for other in members[:at]:
        if other.key == member.key and other.id not in ordered and not {other.id, member.id} <= optional:
            raise SchemaError(f'{other.id} writes "{member.key}" too, at the same time', "agents", at, "outputKey")
    reads: list[tuple[str, Place]] = [(path, ("systemPrompt",)) for path in memory.slots(member.system_prompt)]
    reads += [(path, ("command",)) for path in memory.slots(member.command)]
    if member.command and "execute_command" not in member.tools:
        raise SchemaError('an agent with a "command" needs the tool execute_command', "agents", at, "command")
    conditions: list[tuple[str, Place]] = [(r.when, ("routes", n, "when")) for n, r in enumerate(member.routes)]
    for text, place in ((member.condition, ("condition",)), *conditions):
        try:
            reads += [(Condition.parse(text, keys).path, place)] if text else []
        except ValueError as error:
            raise SchemaError(f"the condition `{text[:80]}` is not valid: {error}", "agents", at, *place) from None
    for path, inside in reads:
        key, *rest = memory.parts(path)
        place = ("agents", at, *inside)
        try:
            check_known(key, [*sorted(keys), *memory.BUILT_IN], "key in memory", place)
        except SchemaError as misfit:
            raise SchemaError(
                "in the condition, " * (inside[0] in ("condition", "routes")) + str(misfit), *place
            ) from None
        if key == memory.COMMANDS and rest:
            check_known(rest[0], graph.nodes, "agent", place)
        writers = [other.id for other in members if other.key == key]
        if writers and ordered.isdisjoint(writers):
            raise SchemaError(
                f'"{key}" may not be there yet; add {writers[0]} to the "dependsOn" of {member.id}', *place
            )
