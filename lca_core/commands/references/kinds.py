"""Every kind of reference, in the order of the menu. A new kind is one definition, and one line here."""

from lca_core.commands.references import docs, editor, files, github, history, quickfix, remote, symbols

KINDS = {
    kind.name.lower(): kind
    for kind in (
        files.FILES,
        files.FOLDERS,
        files.CODE,
        files.CODEBASE,
        symbols.SYMBOLS,
        editor.DIAGNOSTICS,
        quickfix.QUICKFIX,
        editor.BUFFERS,
        history.GIT,
        history.BLAME,
        editor.TERMINAL,
        editor.MESSAGES,
        symbols.TEST_FOR,
        docs.DOCS,
        github.PULL_REQUEST,
        github.ISSUE,
        remote.MCP,
        remote.WEB,
    )
}
