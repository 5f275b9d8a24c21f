"""What follows from an agent's result, and what a whole run has come to."""

from collections import Counter
from typing import Literal

from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import Emit, Notice
from lca_core.protocol.text import counted, shorten
from lca_core.workflows.graph import Graph
from lca_core.workflows.runner import Verdict
from lca_core.workflows.teams import directives, memory, wiring
from lca_core.workflows.teams.spec import FAIL
from lca_core.workflows.teams.state import Run, Seat
from lca_core.workflows.teams.teammate import Result

_MOST_CHANGES = 40_000
_MOST_LISTED = 20


def settle(run: Run, graph: Graph, seat: Seat, result: Result, tell: Emit) -> Verdict:
    """Store the result, add the agents that it asks for, and follow the first route that applies."""
    member, ran = seat.member, result.ran
    seat.result, seat.went, seat.trouble = result.text, "", result.trouble
    if seat.node.stale:
        return Verdict()
    run.memory[member.key] = result.value
    # A failure stands until a later command has passed.
    if ran or member.id not in run.memory[memory.COMMANDS]:
        run.memory[memory.COMMANDS][member.id] = {"failed": bool(ran and ran["status"] != 0), **(ran or {})}
    for asked in result.spawns:
        try:
            child = directives.spawn(run, graph, seat, asked).member
            tell(Notice("info", f"{member.title} added {child.title}, with {', '.join(child.tools) or 'no tools'}."))
        except ValueError as error:
            tell(Notice("warning", f"A SPAWN by {member.title} was refused: {error}."))
    for number, route in enumerate(member.routes):
        if route.when and not memory.Condition.parse(route.when).holds(run.memory):
            continue
        if route.to == FAIL:
            return Verdict("failed", f"its result fails the run{f' ({route.when})' * bool(route.when)}")
        if route.to != member.id and route.to not in graph.ancestors(member.id):
            seat.went = route.to
            return Verdict(note=f"on to {route.to}")
        if (times := seat.taken.get(number, 0)) >= route.max:
            tell(Notice("warning", f"{member.title} has sent the run back {counted(times, 'time')}, which is its max."))
            continue
        seat.taken[number] = times + 1
        target = next(each for each in run.seats if each.member.id == route.to)
        target.told += f"\n\n{member.title} has sent the work back to you, with this result:\n{result.text}"
        target.told += f"\n\n{result.output}" * bool(result.output)
        return Verdict(note=f"back to {route.to}, {times + 1} of {route.max}", back=route.to)
    return Verdict(note=result.trouble)


def excuse(run: Run, graph: Graph, seat: Seat) -> str:
    """Why the agent is skipped, if it is. A result of an earlier round then no longer counts."""
    seats, member = {each.node.id: each for each in run.seats}, seat.member
    went = {name: each.went for name, each in seats.items() if each.went and each.node.state == "done"}
    why = wiring.passed_by(member.id, {name: each.member for name, each in seats.items()}, went, graph)
    if member.id not in went.values() and seat.node.needs and all(seats[name].passed_by for name in seat.node.needs):
        why = why or f"the routes passed {', '.join(seat.node.needs)} by"
    seat.passed_by = bool(why)
    if not why and member.condition and not memory.Condition.parse(member.condition).holds(run.memory):
        why = f"not true: {member.condition}"
    if why and not any(each.member.key == member.key and each.node.state == "done" for each in run.seats):
        run.memory.pop(member.key, None)
    return why


def add_change(run: Run, diff: str) -> None:
    changes = "\n\n".join([run.memory[memory.CHANGES], diff]).strip()
    run.memory[memory.CHANGES] = shorten(changes, _MOST_CHANGES)


def standing(run: Run, limit: LcaError | None) -> tuple[Literal["paused", "finished", "failed"], str]:
    states = Counter(seat.node.state for seat in run.seats)
    if limit:
        return "failed", str(limit)
    if states["pending"]:
        return "paused", next((f"{s.member.title} waits for an answer." for s in run.seats if s.question), "")
    return ("failed", f"{counted(states['failed'], 'agent')} failed.") if states["failed"] else ("finished", "")


def results(run: Run) -> str:
    """Of the agents that had the last word: no other has built on theirs."""
    graph = run.graph()
    spoke = {seat.node.id: seat for seat in run.seats if seat.node.state in ("done", "failed") and seat.result}
    built_on = {earlier for name, seat in spoke.items() if not seat.parent for earlier in graph.ancestors(name)}
    last = [seat for name, seat in spoke.items() if name not in built_on]
    return "\n\n".join(f"## {seat.member.title}\n\n" * (len(last) > 1) + str(seat.result) for seat in last)


def troubled(run: Run) -> list[Seat]:
    return [seat for seat in run.seats if seat.node.state == "done" and seat.trouble]


def account(run: Run) -> Notice:
    """Every agent is in it."""
    states = Counter(agent["state"] for agent in run.shown().agents)
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    lines = [f"{s.member.title} failed: {s.node.note}" for s in run.seats if s.node.state == "failed"]
    lines += [f"{seat.member.title}: {seat.trouble}." for seat in troubled(run)]
    skipped = [f"{s.member.title} skipped: {s.node.note}" for s in run.seats if s.node.state in ("skipped", "stranded")]
    lines += skipped[:_MOST_LISTED] + [f"and {len(skipped) - _MOST_LISTED} more"] * (len(skipped) > _MOST_LISTED)
    if run.state != "finished":
        answer = " --answer TEXT" * any(seat.question for seat in run.seats)
        lines.append(f"To go on: /team-resume, or `lca team resume {run.id}{answer}`.")
    text = f"Run {run.id}: {counts}; {counted(run.tokens, 'token')}. {run.note}".strip()
    return Notice("error" if run.state == "failed" else "info", text, "\n".join(lines))
