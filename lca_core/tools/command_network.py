"""The network's part in running one command: the questions before it starts, and those after it has failed."""

import asyncio
import re
from dataclasses import replace

from lca_core.environment.sandbox.network.loopback import MACHINE_LOOPBACK
from lca_core.environment.sandbox.network.ports import listening_ports, named_ports
from lca_core.environment.sandbox.policy import may_connect
from lca_core.environment.sandbox.sandbox import Access
from lca_core.tools.command_plan import CommandPlan
from lca_core.tools.network_gate import NetworkGate
from lca_core.tools.tool import ToolContext

_REFUSED = re.compile(r"refused|(failed|couldn't|could not|can't|cannot|unable) (to )?connect|EACCES", re.IGNORECASE)


class CommandNetwork:
    def __init__(self, plan: CommandPlan, context: ToolContext) -> None:
        self.gate = NetworkGate(context.approver.connections, context.call_id, plan.command)
        self._plan = plan
        self._context = context
        backend = plan.report.backend
        self._is_gated = bool(backend and backend.can_open_ports and not plan.access.network)

    async def open_access(self) -> Access:
        """Ask about the user's services that the command names, and return all that it may reach."""
        plan = self._plan
        if not self._is_gated:
            return plan.access
        named = named_ports(plan.command)
        if named and not await asyncio.to_thread(may_connect, plan.command):
            named.clear()
        job_ports = await self._context.jobs.ports()
        services = await self._ask_about_services(named - job_ports)
        own_ports = (named - services) | job_ports
        return replace(plan.access, hosts=self.gate, ports=tuple(self.gate.open_ports), own_ports=tuple(own_ports))

    async def offer_refused_ports(self, output: str) -> None:
        """Ask about the user's services that a failed command has tried to reach."""
        if self._is_gated and _REFUSED.search(output):
            await self._ask_about_services(named_ports(output) - await self._context.jobs.ports())

    async def _ask_about_services(self, ports: set[int]) -> set[int]:
        """Return those of the ports on which the user has a service, after asking about them."""
        if not ports:
            return set()
        services = ports & await asyncio.to_thread(listening_ports, MACHINE_LOOPBACK)
        await self.gate.ask_about_ports(services.difference(self._context.settings.sandbox.allow_ports))
        return services
