"""What becomes of the build output of one command: it lands, is asked about, or stays in the chat's private layer."""

from collections.abc import Mapping

from lca_core.environment.changes.change_set import ChangeSet, parent_name
from lca_core.environment.layers.sorting import Output
from lca_core.tools.review import Verdict
from lca_core.tools.tool import ToolContext


class OutputChoice:
    def __init__(self, context: ToolContext, outputs: Mapping[str, Output], runs_tests: bool) -> None:
        self._outputs = outputs
        self._decisions = context.layers.output_decisions
        self.landing: dict[str, Output] = {}
        """What lands, unless it is asked about and denied."""
        self.asked: set[str] = set()
        for name, output in outputs.items():
            is_outside = name.startswith("/")
            earlier = self._decisions.get(self._key(name))
            if context.approver.approves_by_rule and not is_outside:
                self.landing[name] = output
            elif earlier is not False and not (is_outside or runs_tests):
                self.landing[name] = output
                if earlier is None:
                    self.asked.add(name)

    @property
    def certain(self) -> set[str]:
        """What is known to be build output. Any other ignored folder may hold the user's data."""
        return {name for name, output in self._outputs.items() if output.is_certain}

    def remember(self, verdict: Verdict) -> None:
        """Keep the answers, so that no folder of build output is asked about twice."""
        for name in self.asked & _roots(verdict.denied) & self.certain:
            self._decisions[self._key(name)] = False
        for name in self.asked & _roots(verdict.approved):
            self._decisions[self._key(name)] = True

    def staying_private(self, built: ChangeSet, landed: ChangeSet, denied: ChangeSet) -> set[str]:
        """Return the output that later commands see, although the project does not have it."""
        unchanged = self.landing.keys() - _roots(built)
        return self._outputs.keys() - unchanged - _roots(landed) - (_roots(denied) - self.certain)

    def _key(self, name: str) -> str:
        """Return the folder that one answer covers."""
        return name if self._outputs[name].is_folder else parent_name(name) + "/*"


def _roots(changes: ChangeSet) -> set[str]:
    return {changes.generated_root(change.name) for change in changes}
