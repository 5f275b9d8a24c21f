"""A failure that LCA did not expect. Its traceback goes to the log only."""

from lca_core.guards.secrets import Redactor
from lca_core.storage.log import LogFile, log_path


def log_crash(error: Exception) -> str:
    """Write the traceback to the log, and return a sentence that says where."""
    LogFile(Redactor().redact).write_exception(error)
    return f"The details are in {log_path()}."
