"""Every kind of reference, in the order of the menu. A new kind is one definition, and one line here."""

from lca_core.commands.references import codebase, diagnostics, docs, files, github, history, remote, symbols, terminal

KINDS = {
    kind.name.lower(): kind
    for kind in (
        files.FILES,
        files.FOLDERS,
        files.CODE,
        codebase.CODEBASE,
        symbols.SYMBOLS,
        diagnostics.DIAGNOSTICS,
        history.GIT,
        history.BLAME,
        terminal.TERMINAL,
        symbols.TEST_FOR,
        docs.DOCS,
        github.PULL_REQUEST,
        github.ISSUE,
        remote.MCP,
        remote.WEB,
    )
}
