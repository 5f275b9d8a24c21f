"""What becomes of the build output of one command: it lands, is asked about, or stays in the chat's private layer."""

from collections.abc import Mapping

from lca_core.environment.changes.change_set import parent_name
from lca_core.environment.layers.sorting import Output
from lca_core.tools.tool import ToolContext


class OutputChoice:
    def __init__(self, context: ToolContext, outputs: Mapping[str, Output], runs_tests: bool) -> None:
        self._outputs = outputs
        self._decisions = context.layers.output_decisions
        self.landing: set[str] = set()
        """What lands, unless it is asked about and denied."""
        self.asked: set[str] = set()
        for name in outputs:
            is_outside = name.startswith("/")
            earlier = self._decisions.get(self._key(name))
            if context.approver.approves_by_rule and not is_outside:
                self.landing.add(name)
            elif earlier is not False and not (is_outside or runs_tests):
                self.landing.add(name)
                if earlier is None:
                    self.asked.add(name)

    @property
    def certain(self) -> set[str]:
        """What is known to be build output. Any other new ignored folder may hold data."""
        return {name for name, output in self._outputs.items() if output.is_certain}

    def remember(self, approved: set[str], refused: set[str]) -> None:
        """Keep the answers, so that no folder of build output is asked about twice."""
        for name in refused & self.certain:
            self._decisions[self._key(name)] = False
        for name in approved:
            self._decisions[self._key(name)] = True

    def _key(self, name: str) -> str:
        """Return the folder that one answer covers."""
        return name if self._outputs[name].is_folder else parent_name(name) + "/*"
