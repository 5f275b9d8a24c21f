"""The secrets in a project's files: learning them ahead of time, and noticing when a change would lose one."""
