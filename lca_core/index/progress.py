"""The state of an index, in words."""

from typing import TYPE_CHECKING

from lca_core.index.process import Process
from lca_core.index.protocol import MOST_BYTES
from lca_core.protocol.text import counted

if TYPE_CHECKING:
    from lca_core.index.embedder import Embedder

COLD = "The index is still being built, so this was a plain search of the text."
BEHIND = "The index is catching up, so the latest changes may be missing."
_WORTH_SHOWING = 20


def activity(process: Process | None, embedder: "Embedder | None") -> str:
    if not process or process.failure:
        return ""
    status = process.status
    if status.busy and status.total > _WORTH_SHOWING:
        return f"Indexing {status.done:,} of {status.total:,} files"
    if status.busy and not (status.whole or status.total):
        return "Indexing"
    return f"Embedding, {embedder.left:,} chunks left" if embedder and embedder.left > _WORTH_SHOWING else ""


def warnings(process: Process | None, embedder: "Embedder | None", at_home: bool) -> list[str]:
    if not process:
        return []
    if process.failure:
        return [str(process.failure)]
    found, most = [], f"{process.terms.most_files:,} files and folders"
    if process.status.cut and at_home:
        found.append(f"The index stops at {most} in a home folder. Start LCA in a project's folder.")
    elif process.status.cut:
        found.append(
            f"The index stops at {most} (indexing.maxFiles) or {MOST_BYTES // 2**30} GiB, so the deepest are missing. "
            "Leave folders out in .lcaignore."
        )
    if why := process.status.unwatched:
        found.append(f"Changes cannot be watched ({why.rstrip('.')}), so each search looks for them.")
    if embedder and embedder.problem:
        found.append(f"Searches go by words alone, since embedding failed: {embedder.problem}")
    return found


def summary(files: int, chunks: int, model: str, seconds: float) -> str:
    vectors = f", with vectors from {model}" * bool(model)
    return f"The index has {counted(files, 'file')} in {counted(chunks, 'chunk')}{vectors} ({seconds:.1f} s)."
