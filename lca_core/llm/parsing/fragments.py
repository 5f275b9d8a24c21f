"""Assign each streamed fragment to its tool call, when neither its index nor its id can be trusted."""

import json

from lca_core.llm.parsing.draft import PartialCall, PartialReply
from lca_core.llm.parsing.offered_tools import MAX_NAME_LENGTH
from lca_core.protocol.messages import Json


class CallAssembler:
    """Assembles the calls of a draft from fragments in OpenAI's format."""

    def __init__(self, draft: PartialReply) -> None:
        self._draft = draft
        self._by_index: dict[str, PartialCall] = {}
        self._by_id: dict[str, PartialCall] = {}

    def add(self, fragment: Json, whole: bool) -> None:
        """Add a fragment to its call, or start a call with it. `whole` is true if the fragment is a complete call."""
        function = fragment.get("function") or fragment
        index = str(fragment.get("index"))
        call_id = str(fragment.get("id") or "")
        name = str(function.get("name") or "")
        arguments = function.get("arguments")
        text = _arguments_as_text(arguments)

        call = None if whole else self._find_call(index, call_id, name, text)
        if call is None:
            if not (call_id or name or text.strip()):
                return
            call = self._draft.add_call(PartialCall())
            self._by_index[index] = call
        elif text:
            self._draft.pieces += 1

        if call_id:
            call.id = call.id or call_id
            self._by_id[call_id] = call
        call.name = _extend_name(call.name, name)[:MAX_NAME_LENGTH]
        if text:
            call.arguments.append(text)
            call.parsed = not isinstance(arguments, str)
        extra = fragment.get("extra_content")
        if isinstance(extra, dict):
            call.extra |= extra

    def _find_call(self, index: str, call_id: str, name: str, text: str) -> PartialCall | None:
        """Return the call that a fragment continues, or None if it starts a new one."""
        if not self._draft.calls:
            return None
        last_call = self._draft.calls[-1]
        call_at_index = self._by_index.get(index)
        call_with_id = call_at_index if call_at_index and call_at_index.id == call_id else self._by_id.get(call_id)
        call = call_with_id or call_at_index or last_call
        has_new_id = bool(call_id and call.id and not call_with_id)
        opens_object = text.lstrip().startswith("{")
        could_start_call = opens_object or not text

        if name and call.name and name != call.name:
            is_identified = call_at_index or (call_with_id and call_id)
            if has_new_id or not is_identified or self._is_name_of_another_call(call, name):
                return None
            return call
        if has_new_id and could_start_call and (name or not call_at_index):
            return None
        if not call_at_index:
            repeats_name = name and call.name
            if repeats_name and could_start_call and (not call_with_id or _looks_complete(call)):
                return None
            if opens_object and not call_with_id and _looks_complete(call):
                return None
            return call
        if opens_object and not call_id and not last_call.arguments and _looks_complete(call):
            # Each call was announced under its own index, but all the arguments come under the first.
            self._by_index[index] = last_call
            return last_call
        return call

    def _is_name_of_another_call(self, call: PartialCall, name: str) -> bool:
        """Return whether `name` starts another call, rather than being the next piece of the name of `call`."""
        tool_names = self._draft.tool_names
        if _looks_complete(call) and name in tool_names:
            return True
        extended = _extend_name(call.name, name)
        if any(tool_name.startswith(extended) for tool_name in tool_names):
            return False
        return bool(call.arguments) or call.name in tool_names


def _arguments_as_text(arguments: object) -> str:
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _extend_name(name: str, piece: str) -> str:
    """Add a piece to a name. Some servers send the whole name so far in each piece."""
    return piece if piece.startswith(name) else name + piece


def _looks_complete(call: PartialCall) -> bool:
    # Only the last few pieces are joined, since this runs for every fragment.
    return "".join(call.arguments[-3:]).rstrip().endswith("}")
