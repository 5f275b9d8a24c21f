import os
from dataclasses import replace

import pytest

from lca_core.commands import references
from lca_core.config.providers import Providers
from lca_core.config.schema import from_flat
from lca_core.environment.files.workspace import Workspace
from lca_core.environment.sandbox.sandbox import Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.guards.secrets import Redactor
from lca_core.index.indexes import Indexes
from lca_core.protocol.editor import Buffer, Editor, Focus
from lca_core.protocol.errors import UsageError
from lca_core.tools.mcp.hub import McpHub


class ReferenceRig(Editor):
    """References resolved in this process, with itself as the editor and as the record of what was seen."""

    def __init__(self, rig):
        self.unsaved = {}
        self.noted = {}
        self.audited = []
        workspace = Workspace(rig.root, self, self)
        redactor = Redactor()
        mcp = McpHub(
            workspace.guard,
            Sandbox(workspace.guard, find_shell(variables=os.environ), redactor, variables=os.environ),
            redactor,
            lambda _: None,
            variables=os.environ,
        )
        self.indexes = Indexes(variables=os.environ)
        self.scope = references.ReferenceScope(
            workspace, Focus(), from_flat({}), redactor, mcp, [], self.audit, 50_000, self.codebase, os.environ
        )

    def codebase(self):
        return self.indexes.get(self.scope.workspace.root, Providers(self.scope.settings, {}))

    def audit(self, kind, **facts):
        self.audited.append(kind)

    def mark_seen(self, path, digest):
        self.noted[os.path.basename(path)] = digest

    async def buffer(self, path):
        return Buffer(1, self.unsaved[path]) if path in self.unsaved else None

    async def unsaved_paths(self):
        return list(self.unsaved)

    def configure(self, settings):
        self.scope = replace(self.scope, settings=from_flat(settings))

    async def all(self, text, **changes):
        return await references.resolve(text, replace(self.scope, **changes))

    async def one(self, text, **changes):
        (attachment,) = await self.all(text, **changes)
        return attachment

    async def refusal(self, text, **changes):
        with pytest.raises(UsageError) as raised:
            await self.all(text, **changes)
        return str(raised.value)


@pytest.fixture
async def refs(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.home))
    for name in "LCA_HOME", "VIRTUAL_ENV", "XDG_CONFIG_HOME":
        monkeypatch.delenv(name, raising=False)
    created = ReferenceRig(rig)
    yield created
    await created.scope.mcp.close()
    await created.indexes.close()
