"""Which call a streamed fragment belongs to, when neither its index nor its id can be trusted."""

import json

from lca_core.llm.parsing.draft import Draft, PartialCall
from lca_core.llm.parsing.offered import LONGEST_NAME
from lca_core.protocol.messages import Json


class Fragments:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._by_index: dict[str, PartialCall] = {}
        self._by_id: dict[str, PartialCall] = {}

    def add(self, fragment: Json, whole: bool) -> None:
        """`whole` says that the fragment is a call of its own."""
        function = fragment.get("function") or fragment
        index, call_id = str(fragment.get("index")), str(fragment.get("id") or "")
        name, given = str(function.get("name") or ""), function.get("arguments")
        text = "" if given is None else given if isinstance(given, str) else json.dumps(given)
        call = None if whole else self._owner(index, call_id, name, text)
        if call is None:
            if not (call_id or name or text.strip()):
                return
            call = self._by_index[index] = self._draft.call(PartialCall())
        elif text:
            self._draft.pieces += 1
        if call_id:
            call.id = call.id or call_id
            self._by_id[call_id] = call
        call.name = (name if name.startswith(call.name) else call.name + name)[:LONGEST_NAME]
        if text:
            call.arguments.append(text)
            call.parsed = not isinstance(given, str)
        if isinstance(extra := fragment.get("extra_content"), dict):
            call.extra |= extra

    def _owner(self, index: str, call_id: str, name: str, text: str) -> PartialCall | None:
        if not self._draft.calls:
            return None
        last, indexed = self._draft.calls[-1], self._by_index.get(index)
        known = indexed if indexed and indexed.id == call_id else self._by_id.get(call_id)
        call = known or indexed or last
        new_id = bool(call_id and call.id and not known)
        opens = text.lstrip().startswith("{")
        may_begin = opens or not text
        if name and call.name and name != call.name:
            return None if new_id or not (indexed or (known and call_id)) or self._is_named(call, name) else call
        if new_id and may_begin and (name or not indexed):
            return None
        if not indexed:
            if name and call.name and may_begin and (not known or _looks_closed(call)):
                return None
            return None if opens and not known and _looks_closed(call) else call
        if opens and not call_id and not last.arguments and _looks_closed(call):
            # Each call was announced under its own index, but all the arguments come under the first.
            call = self._by_index[index] = last
        return call

    def _is_named(self, call: PartialCall, more: str) -> bool:
        """Whether `more` is the name of another call, and not the next piece of this one's."""
        longer = more if more.startswith(call.name) else call.name + more
        offered = self._draft.offered
        if _looks_closed(call) and more in offered:
            return True
        if any(name.startswith(longer) for name in offered):
            return False
        return bool(call.arguments) or call.name in offered


def _looks_closed(call: PartialCall) -> bool:
    return "".join(call.arguments[-3:]).rstrip().endswith("}")
