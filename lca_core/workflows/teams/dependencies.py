"""From a team's agents to a graph, refusing what cannot work; and which agents its routes leave out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from graphlib import CycleError

from lca_core.workflows.teams import memory
from lca_core.workflows.teams.graph import Graph, Node
from lca_core.workflows.teams.memory import Condition
from lca_core.workflows.teams.spec import FAIL, MemberSpec
from lca_core.workflows.validation import Location, SchemaError, UnknownNameError


def build_graph(members: Sequence[MemberSpec]) -> Graph:
    """Check a team and order its agents. A route that does not lead back makes its target wait. Raises SchemaError."""
    _check_ids(members)
    graph = _declared_graph(members)
    try:
        graph.in_order()
    except CycleError as error:
        cycle = error.args[1]
        reason = f"these agents depend on one another in a cycle: {' → '.join(cycle)}. To go back, use `routes`"
        raise SchemaError(reason, "agents", list(graph.nodes).index(cycle[0]), "dependsOn") from None
    for member in members:
        for route in member.routes:
            leads_onward = route.to not in (FAIL, member.id, *graph.ancestors(member.id))
            if leads_onward and member.id not in graph[route.to].needs:
                graph[route.to].needs.append(member.id)
    for index, member in enumerate(members):
        # The agents that never run at the same time as this one.
        ordered = {member.id} | graph.ancestors(member.id) | graph.descendants(member.id)
        _check_write(members, index, ordered)
        _check_reads(members, index, ordered)
    return graph


def check_known(name: str, known: Collection[str], kind: str, location: Location, prefix: str = "") -> None:
    """Raise UnknownNameError, with a suggestion, unless the name is known."""
    if name in known:
        return
    similar = get_close_matches(name[:80], known, 1)
    hint = f'did you mean "{similar[0]}"?' if similar else f"there are {', '.join(list(known)[:20])}"
    raise UnknownNameError(f'{prefix}there is no {kind} "{name[:80]}"; {hint}', *location)


def route_skip_reason(
    name: str, members: Mapping[str, MemberSpec], routes_taken: Mapping[str, str], graph: Graph
) -> str:
    """Say why the routes leave this agent out, if they do. `routes_taken` has each agent's onward route."""
    if name in routes_taken.values():
        return ""
    ancestors = graph.ancestors(name)
    routers = [other for other in ancestors if any(route.to == name for route in members[other].routes)]
    for source, target in routes_taken.items():
        jumped_over = name in graph.ancestors(target)
        chose_another = source in routers and target not in ancestors
        if source in ancestors and (jumped_over or chose_another):
            return f"{source} went on to {target}"
    if routers and _declared_graph(members.values()).ancestors(name).isdisjoint(routers):
        return "no route led to it"
    return ""


def _declared_graph(members: Iterable[MemberSpec]) -> Graph:
    return Graph(Node(member.id, list(dict.fromkeys(member.depends_on))) for member in members)


def _check_ids(members: Sequence[MemberSpec]) -> None:
    ids = [member.id for member in members]
    for index, member in enumerate(members):
        if member.id in (*ids[:index], FAIL):
            raise SchemaError(f'the id "{member.id}" is taken', "agents", index, "id")
        for position, need in enumerate(member.depends_on):
            check_known(need, ids, "agent", ("agents", index, "dependsOn", position))
        for position, route in enumerate(member.routes):
            check_known(route.to, [*ids, FAIL], "agent", ("agents", index, "routes", position, "to"))


def _check_write(members: Sequence[MemberSpec], index: int, ordered: set[str]) -> None:
    """Refuse an agent that would write its key in a race with another."""
    member = members[index]
    if member.key in memory.BUILT_IN:
        raise SchemaError(f'"{member.key}" is a key of LCA\'s own; give the agent another "outputKey"', "agents", index)
    optional = {route.to for other in members for route in other.routes}
    optional |= {other.id for other in members if other.condition}
    for other in members[:index]:
        are_alternatives = other.id in optional and member.id in optional
        if other.key == member.key and other.id not in ordered and not are_alternatives:
            raise SchemaError(f'{other.id} writes "{member.key}" too, at the same time', "agents", index, "outputKey")


def _check_reads(members: Sequence[MemberSpec], index: int, ordered: set[str]) -> None:
    """Refuse an agent that reads a key which is unknown, or which may not have been written yet."""
    member = members[index]
    if member.command and "execute_command" not in member.tools:
        raise SchemaError('an agent with a "command" needs the tool execute_command', "agents", index, "command")
    keys = {other.key for other in members}
    for path, field in _paths_read(member, index, keys):
        key, *rest = memory.split_path(path)
        location = ("agents", index, *field)
        prefix = "in the condition, " if field[0] in ("condition", "routes") else ""
        check_known(key, [*sorted(keys), *memory.BUILT_IN], "key in memory", location, prefix)
        if key == memory.COMMANDS and rest:
            check_known(rest[0], [other.id for other in members], "agent", location)
        writers = [other.id for other in members if other.key == key]
        if writers and ordered.isdisjoint(writers):
            reason = f'"{key}" may not be there yet; add {writers[0]} to the "dependsOn" of {member.id}'
            raise SchemaError(reason, *location)


def _paths_read(member: MemberSpec, index: int, keys: set[str]) -> list[tuple[str, Location]]:
    """List the paths in an agent's templates and conditions, each with the field that holds it."""
    paths: list[tuple[str, Location]] = []
    paths += [(path, ("systemPrompt",)) for path in memory.template_paths(member.system_prompt)]
    paths += [(path, ("command",)) for path in memory.template_paths(member.command)]
    conditions: list[tuple[str, Location]] = [(member.condition, ("condition",))]
    conditions += [(route.when, ("routes", position, "when")) for position, route in enumerate(member.routes)]
    for text, field in conditions:
        if not text:
            continue
        try:
            paths.append((Condition.parse(text, keys).path, field))
        except ValueError as error:
            raise SchemaError(f"the condition `{text[:80]}` is not valid: {error}", "agents", index, *field) from None
    return paths
