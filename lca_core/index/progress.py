"""Describe the state of an index to the user."""

from typing import TYPE_CHECKING

from lca_core.index.process import IndexProcess
from lca_core.index.protocol import MAX_TOTAL_BYTES
from lca_core.protocol.text import counted

if TYPE_CHECKING:
    from lca_core.index.embedder import Embedder

NOT_BUILT_NOTE = "The index is still being built, so this was a plain search of the text."
STALE_NOTE = "The index is catching up, so the latest changes may be missing."
_SHOW_ABOVE = 20
"""A backlog of up to this many files or chunks is done too soon to be worth showing."""


def activity(process: IndexProcess | None, embedder: "Embedder | None") -> str:
    if not process or process.failure:
        return ""
    status = process.status
    if status.busy and status.total > _SHOW_ABOVE:
        return f"Indexing {status.done:,} of {status.total:,} files"
    if status.busy and not status.complete and not status.total:
        return "Indexing"
    if embedder and embedder.remaining > _SHOW_ABOVE:
        return f"Embedding, {embedder.remaining:,} chunks left"
    return ""


def warnings(process: IndexProcess | None, embedder: "Embedder | None", in_home_folder: bool) -> list[str]:
    if not process:
        return []
    if process.failure:
        return [str(process.failure)]
    messages = []
    status = process.status
    limit = f"{process.options.max_files:,} files and folders"
    if status.truncated and in_home_folder:
        messages.append(f"The index stops at {limit} in a home folder. Start LCA in a project's folder.")
    elif status.truncated:
        messages.append(
            f"The index stops at {limit} (indexing.maxFiles) or {MAX_TOTAL_BYTES // 2**30} GiB, "
            "so the deepest are missing. Leave folders out in .lcaignore."
        )
    if status.watch_error:
        messages.append(f"Changes cannot be watched ({status.watch_error.rstrip('.')}), so each search looks for them.")
    if embedder and embedder.problem:
        messages.append(f"Searches go by words alone, since embedding failed: {embedder.problem}")
    return messages


def summary(files: int, chunks: int, model: str, seconds: float) -> str:
    vectors = f", with vectors from {model}" if model else ""
    return f"The index has {counted(files, 'file')} in {counted(chunks, 'chunk')}{vectors} ({seconds:.1f} s)."
